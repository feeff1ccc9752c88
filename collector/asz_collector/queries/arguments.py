"""Turns the arguments of a query string, a request body, a command or an MCP call into typed parameters."""

import functools
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, TypeVar

import msgspec
from msgspec import Meta, Struct, inspect

from asz_collector.core.errors import BadRequest

StructT = TypeVar("StructT", bound=Struct)

MAX_VALUES = 100  # How often one parameter can be repeated.


def about(description: str, *, metavar: str | None = None, **limits: Any) -> Meta:
    """Describes a parameter for OpenAPI, `--help` and MCP alike: `limit: Annotated[int, about("...", ge=1)]`."""
    return Meta(description=description, extra={"metavar": metavar}, **limits)


class Parameter(NamedTuple):
    """One field of a struct of parameters."""

    name: str
    description: str
    metavar: str | None
    type: inspect.Type  # The type of one value, without None.
    other_types: tuple[inspect.Type, ...]  # The rest of a union.
    annotation: Any
    is_required: bool
    default: Any

    @property
    def is_repeatable(self) -> bool:
        """A parameter that takes one value or a tuple of them can be given several times."""
        return any(isinstance(it, inspect.VarTupleType) for it in self.other_types)

    @property
    def choices(self) -> list[str]:
        if isinstance(self.type, inspect.EnumType):
            return [str(member.value) for member in self.type.cls]
        return list(map(str, self.type.values)) if isinstance(self.type, inspect.LiteralType) else []


@functools.cache
def parameters_of(struct: type[Struct]) -> dict[str, Parameter]:
    found = {}
    for field in msgspec.structs.fields(struct):
        whole = inspect.type_info(field.type)
        schema, extra = getattr(whole, "extra_json_schema", None) or {}, getattr(whole, "extra", None) or {}
        whole = whole.type if isinstance(whole, inspect.Metadata) else whole
        first, *others = (it for it in getattr(whole, "types", [whole]) if not isinstance(it, inspect.NoneType))
        found[field.name] = Parameter(
            field.name,
            schema.get("description", ""),
            extra.get("metavar"),
            first,
            tuple(others),
            field.type,
            is_required=field.required,
            default=None if field.default is msgspec.NODEFAULT else field.default,
        )
    return found


def parse(struct: type[StructT], arguments: Mapping[str, Any]) -> StructT:
    """Builds `struct` from the arguments that it has fields for. An empty argument counts as not given.

    A tuple stands for an argument that was repeated, and a list for a JSON array.
    """
    values: dict[str, Any] = {}
    parameters = parameters_of(struct)
    for name, value in arguments.items():
        if name not in parameters or value in (None, "", (), []):
            continue
        _check_texts(name, value)
        if parameters[name].is_repeatable:
            listed = tuple(filter(None, value if isinstance(value, tuple | list) else [value]))
            if len(listed) > MAX_VALUES:
                raise BadRequest(f"{name}: it can be given {MAX_VALUES} times at most")
            value = listed[0] if len(listed) == 1 else listed or None
        elif isinstance(value, tuple) and not isinstance(parameters[name].type, inspect.CollectionType):
            if len(set(value)) > 1:
                raise BadRequest(f"{name}: it can be given only once")
            value = value[0]
        values[name] = value
    try:
        return msgspec.convert(values, struct, strict=False)
    except msgspec.ValidationError as error:
        problem, _, place = str(error).partition(" - at `$.")
        name = place.rstrip("`").partition("[")[0]
        if name in parameters and (choices := parameters[name].choices):
            problem = f"expected one of {', '.join(choices)}"
        raise BadRequest(f"{name}: {problem}" if name else problem) from None


def grouped(pairs: Iterable[tuple[str, str]]) -> dict[str, str | tuple[str, ...]]:
    """Turns the pairs of a query string into arguments for `parse`."""
    found: dict[str, list[str]] = {}
    for name, value in pairs:
        found.setdefault(name, []).append(value)
    return {name: values[0] if len(values) == 1 else tuple(values) for name, values in found.items()}


def refuse_unknown(given: Iterable[str], known: Iterable[str]) -> None:
    """Refuses unknown arguments, because ignoring one would answer a different question."""
    names = sorted(known)
    for name in sorted(set(given).difference(names)):
        import difflib

        nearest = difflib.get_close_matches(name[:100], names, n=1)
        advice = f"did you mean {nearest[0]}?" if nearest else f"the known ones are: {', '.join(names) or 'none'}"
        raise BadRequest(f"unknown argument {name[:100]!a}; {advice}")


def check_text(name: str, text: str) -> None:
    """Refuses a NUL or a lone surrogate. No stored name holds one, and the databases refuse them as parameters."""
    if "\x00" in text or (not text.isascii() and any("\ud800" <= character <= "\udfff" for character in text)):
        raise BadRequest(f"{name}: not valid text")


def _check_texts(name: str, value: object) -> None:
    waiting = [value]
    while waiting:
        if isinstance(it := waiting.pop(), str):
            check_text(name, it)
        elif isinstance(it, dict | list | tuple):
            waiting.extend(it.values() if isinstance(it, dict) else it)
