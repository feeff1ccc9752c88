"""Turns a question's parameters into click's options and arguments."""

from collections.abc import Mapping
from typing import Any

import click
from msgspec import inspect

from asz_collector.queries.arguments import Parameter

_SHORT_FLAGS = {"limit": "-n"}


def option(parameter: Parameter, flag: str | None = None, default: Any = None, **attributes: Any) -> click.Option:
    """Builds the option for a parameter.

    It has no default of its own, so only values that were given reach the question.
    """
    flag = flag or f"--{parameter.name.replace('_', '-')}"
    default = parameter.default if default is None else default
    text = parameter.description + " Repeatable." * parameter.is_repeatable
    if isinstance(parameter.type, inspect.BoolType):
        flag += f"/--no-{flag[2:]}" * (default is not False)
        return click.Option([flag, parameter.name], is_flag=True, default=None, help=text, **attributes)
    if parameter.metavar and parameter.choices:
        text += f" One of: {', '.join(parameter.choices)}."
    return click.Option(
        [flag, *filter(None, [_SHORT_FLAGS.get(parameter.name)]), parameter.name],
        type=_click_type(parameter),
        multiple=parameter.is_repeatable,
        required=parameter.is_required,
        metavar=parameter.metavar,
        help=text + f" [default: {default}]" * (default not in (None, "", ())),
        **attributes,
    )


def argument(written: str, parameters: Mapping[str, Parameter]) -> click.Argument:
    """Builds a positional argument from `written`, which is one of `Command.arguments`."""
    parameter = parameters[written.strip("[].")]
    takes_the_rest, is_required = written.endswith("..."), written == parameter.name
    shown = written.upper().replace(parameter.name.upper(), parameter.metavar or parameter.name.upper())
    return click.Argument([parameter.name], nargs=-1 if takes_the_rest else 1, required=is_required, metavar=shown)


def _click_type(parameter: Parameter) -> click.ParamType[Any]:
    if parameter.choices:
        return click.Choice(parameter.choices, case_sensitive=False)
    if isinstance(parameter.type, inspect.IntType):
        return click.INT
    return click.FLOAT if isinstance(parameter.type, inspect.FloatType) else click.STRING
