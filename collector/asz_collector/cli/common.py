"""What the commands share: settings, filters, the store, and how a failure is told."""

import contextlib
import functools
import io
import os
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from asz_agent.terminal import printable
from asz_collector.core.errors import AszError, BadRequest, NotFound

if TYPE_CHECKING:
    from datetime import tzinfo

    from asz_collector.core.settings import Settings
    from asz_collector.queries.lookup import Session
    from asz_collector.queries.parameters import Filters
    from asz_collector.queries.view import View
    from asz_collector.store.base import Store
    from asz_collector.store.sql import AnyRow

F = TypeVar("F", bound=Callable[..., Any])

_FILTERS = {
    "session": "Only this session.",
    "project": "Only this project: its path, or the last part of it.",
    "runtime": "Only this runtime, such as claude-code, codex, hermes or langgraph.",
    "owner": "Only this owner.",
    "host": "Only this host.",
    "branch": "Only this git branch.",
    "model": "Only this model.",
    "tool": "Only this tool.",
    "tag": "Only sessions with this tag.",
    "attr": "Only sessions with this attribute, given as KEY=VALUE.",
    "score": "Only sessions with this score: NAME, or a comparison such as NAME>=0.5.",
    "since": "From this date, time or age on, such as 2026-01-31, today, monday or 7d.",
    "until": "Up to this date, time or age, and without it.",
    "tz": "The time zone of dates, days and printed times. [default: this machine's]",
}
_SINGLE_FILTERS = ("since", "until", "tz")


class WrongCall(click.ClickException):
    exit_code = 2


class PlainErrors(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        # gRPC's own log would break up the structured one. Its errors come back as exceptions.
        os.environ.setdefault("GRPC_VERBOSITY", "NONE")
        for stream in (sys.stdout, sys.stderr):
            # A pipe on Windows has a code page that lacks most characters.
            if isinstance(stream, io.TextIOWrapper) and stream.errors in ("strict", "surrogateescape"):
                stream.reconfigure(errors="backslashreplace")
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except BadRequest as error:
            raise WrongCall(printable(str(error))) from None
        except AszError as error:
            raise click.ClickException(printable(str(error))) from None
        except OSError as error:
            raise click.ClickException(printable(f"{error.filename or 'asz'}: {error.strerror or error}")) from None


def gathered(group: str, *declarations: str, **attributes: Any) -> Callable[[F], F]:
    """An option that is no argument of its command, and may also come before the command's name."""

    def keep(context: click.Context, parameter: click.Parameter, value: Any) -> None:
        if value not in (None, ()):
            context.meta.setdefault(group, {})[parameter.name] = value

    return click.option(*declarations, expose_value=False, callback=keep, default=None, **attributes)


setting = functools.partial(gathered, "settings")
as_json = click.option("--json", "as_json", is_flag=True, help="Print what the API's route returns.")


def together(*decorators: Callable[[F], F]) -> Callable[[F], F]:
    return lambda function: functools.reduce(lambda done, decorate: decorate(done), reversed(decorators), function)


def settings_options(function: F) -> F:
    return together(
        setting("--store", metavar="FOLDER|URL", help="A folder or a postgresql:// URL. [default: your data folder]"),
        setting("--config", type=click.Path(path_type=Path), help="Settings file. [default: ./asz.yaml]"),
    )(function)


def filter_options(function: F) -> F:
    options: list[Callable[[F], F]] = [
        gathered("filters", f"--{name}", help=text, multiple=name not in _SINGLE_FILTERS)
        for name, text in _FILTERS.items()
    ]
    starred = gathered("filters", "--starred", is_flag=True, help="Only sessions with a star.")
    return together(*options, starred)(function)


def paging_options(limit: int) -> Callable[[F], F]:
    return together(
        click.option("--limit", "-n", type=click.IntRange(1, 1000), default=limit, show_default=True),
        click.option("--cursor", help="Go on where an earlier call stopped."),
    )


def zone_option(function: F) -> F:
    """For a command that prints times and has no filters."""
    return gathered("filters", "--tz", help=_FILTERS["tz"])(function)


def zone() -> "tzinfo | None":
    from asz_collector.queries.parameters import Filters

    return Filters(tz=click.get_current_context().meta.get("filters", {}).get("tz")).zone


def settings() -> "Settings":
    from asz_agent import config, logs
    from asz_agent.privacy.redaction import Masker
    from asz_collector.core.settings import Settings

    options = dict(click.get_current_context().meta.get("settings", {}))
    try:
        loaded = config.load(Settings, options.pop("config", None), options)
        logs.configure(loaded.log_level)
        Masker(loaded.mask_patterns)
    except config.SettingsError as error:
        raise WrongCall(printable(str(error))) from None
    return loaded


def filters(view: "View") -> "Filters":
    """Says on standard error why a value will find nothing."""
    from asz_collector.cli import output
    from asz_collector.queries import filter_values
    from asz_collector.queries.lookup import qualified_id
    from asz_collector.queries.parameters import Filters, parse

    given = dict(click.get_current_context().meta.get("filters", {}))
    given["session"] = [qualified_id(session(view, it).row) for it in given.get("session", ()) if it]
    asked = parse(Filters, given)
    for name, text in filter_values.notes(view, asked).items():
        output.note(f"--{name}: {text}")
    return filter_values.resolved(view, asked)


def session(view: "View", session_id: str) -> "Session":
    from asz_collector.queries.filter_values import unknown_session
    from asz_collector.queries.lookup import find_session

    try:
        return find_session(view, session_id, by_prefix=True)
    except NotFound as error:
        raise NotFound(f"{error}: {unknown_session(view, session_id)}") from None


def step(session: "Session", step_id: str) -> "AnyRow":
    from asz_collector.queries.filter_values import unknown_step

    try:
        return session.step(step_id)
    except NotFound as error:
        raise NotFound(f"{error}: {unknown_step(session, step_id)}") from None


@contextlib.contextmanager
def writing() -> Iterator[tuple["Store", "Settings"]]:
    from asz_collector.store import open_store

    with open_store((loaded := settings()).store) as store:
        yield store, loaded


@contextlib.contextmanager
def reading() -> Iterator["View"]:
    from asz_collector.queries.view import viewing
    from asz_collector.store import open_store

    with open_store((loaded := settings()).store, read_only=True) as store, viewing(store, loaded) as view:
        yield view
