"""Declares a question once, for every surface: its route, OpenAPI entry, command, `--json` and MCP tool.

A question is a function from structs of parameters to a typed result. Its module has to load without the store, so
that commands start quickly: the function imports its logic when it runs. docs/architecture.md has an example.
"""

import functools
import inspect
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, Generic, Literal, NamedTuple, TypeVar

from msgspec import Struct

from asz_collector.core.scopes import Scope
from asz_collector.queries.arguments import Parameter, about, parameters_of, parse, refuse_unknown

ResultT = TypeVar("ResultT", covariant=True)
T = TypeVar("T")

AuditAction = Literal["read", "search", "export"]


class SessionId(Struct, frozen=True, kw_only=True):
    """The parameter that a question takes implicitly if its route contains `{id}`."""

    id: Annotated[str, about("A session's id, or the start of it.", metavar="ID")]


class Download(NamedTuple):
    """A result that is a file. It is sent piece by piece, while the request's view is still open."""

    media_type: str
    name: str
    pieces: Iterable[bytes]


@dataclass(frozen=True)
class Command:
    """How a question is asked in a terminal. Every parameter becomes an option, unless it is named here."""

    name: str  # Such as "stats", or "token list" for a command in a group.
    # Prints the result. After the result, it can take the `Client` and structs of parameters, by their annotations.
    # A struct that the question does not take adds options that only affect the printing.
    show: Callable[..., None] | None = None
    # Positional parameters: "path" is required, "[path]" optional, and "q..." takes all the remaining words.
    arguments: tuple[str, ...] = ()
    flags: Mapping[str, str] = field(default_factory=dict)  # Options that are not named after their parameter.
    hidden: tuple[str, ...] = ()
    # Values in place of the route's defaults. A function gets the given arguments, and `json` among them.
    defaults: Mapping[str, Any] | Callable[[Mapping[str, Any]], Mapping[str, Any]] = field(default_factory=dict)
    exit_code: Callable[..., int] | None = None  # It takes what `show` can take.
    help: str | None = None  # In place of the question's docstring.


@dataclass(frozen=True)
class Tool:
    """How a model asks a question over MCP. The parameter `id` is called `session` there."""

    name: str
    # Shortens the result for a model. It takes what `Command.show` can take. Without it, all the result is quoted.
    describe: Callable[..., Mapping[str, Any]] | None = None
    names: Mapping[str, str] = field(default_factory=dict)  # Arguments that are not named after their parameter.
    hidden: tuple[str, ...] = ()
    defaults: Mapping[str, Any] = field(default_factory=dict)
    help: str | None = None


@dataclass(frozen=True, eq=False)
class Question(Generic[ResultT]):
    function: Callable[..., ResultT]
    path: str | None  # None for a question that runs on the caller's side.
    method: str = "GET"
    scope: Scope = Scope.READ
    audit: AuditAction | None = None
    command: Command | None = None
    tool: Tool | None = None
    reads_local_files: bool = False  # Such as the price list, which a running server may have read long ago.

    @property
    def name(self) -> str:
        return self.function.__name__

    @property
    def description(self) -> str:
        return inspect.getdoc(self.function) or ""

    @property
    def result(self) -> Any:
        return self.function.__annotations__["return"]

    @property
    def writes(self) -> bool:
        return self.method != "GET" and self.scope is not Scope.READ

    @property
    def can_be_delegated(self) -> bool:
        """Whether a server that has the same store open may answer it for a command."""
        return bool(self.path) and not (self.writes or self.reads_local_files or self.result is Download)

    @property
    def has_body(self) -> bool:
        return self.method in ("POST", "PATCH")

    @functools.cached_property
    def in_path(self) -> list[str]:
        return re.findall(r"{(\w+)}", self.path or "")

    @functools.cached_property
    def structs(self) -> tuple[type[Struct], ...]:
        own = structs_of(self.function)
        return (SessionId, *own) if "id" in self.in_path and SessionId not in own else own

    @functools.cached_property
    def parameters(self) -> dict[str, Parameter]:
        return {name: it for struct in self.structs for name, it in parameters_of(struct).items()}

    def check(self, arguments: Mapping[str, Any]) -> None:
        """Refuses an unknown argument or a bad value, before any work is done."""
        refuse_unknown(arguments, self.parameters)
        for struct in self.structs:
            parse(struct, arguments)


QUESTIONS: list[Question[Any]] = []


def question(
    path: str,
    *,
    method: str = "GET",
    scope: Scope = Scope.READ,
    audit: AuditAction | None = "read",
    command: Command | None = None,
    tool: Tool | None = None,
    reads_local_files: bool = False,
) -> Callable[[Callable[..., T]], Question[T]]:
    """Declares a question that the store answers. Its function takes a `Request`, then structs of parameters.

    Parameters come from the route's path, then from the JSON body of a POST or PATCH, or else from the query string.
    `audit` is what the audit log calls it when it shows another owner's sessions. A write records its own event.
    """
    audit = audit if scope is Scope.READ or method == "GET" else None
    return lambda function: _registered(
        Question(function, path, method, scope, audit, command, tool, reads_local_files)
    )


def client_question(
    *, command: Command | None = None, tool: Tool | None = None
) -> Callable[[Callable[..., T]], Question[T]]:
    """Declares a question that runs on the caller's side, to combine other questions or to look at local files.

    Its function takes a `Client`, then structs of parameters. It has no route.
    """
    return lambda function: _registered(Question(function, None, command=command, tool=tool))


def structs_of(function: Callable[..., Any] | None) -> tuple[type[Struct], ...]:
    """Returns the structs of parameters that a function takes after its first argument."""
    annotations = _later_annotations(function) if function else ()
    return tuple(it for it in annotations if isinstance(it, type) and issubclass(it, Struct))


def call(function: Callable[..., T], first: object, arguments: Mapping[str, Any], client: object) -> T:
    """Calls a function with `first`, then with what it takes: parsed structs, and the client for anything else."""
    structs = structs_of(function)
    return function(first, *(parse(it, arguments) if it in structs else client for it in _later_annotations(function)))


def _later_annotations(function: Callable[..., Any]) -> list[Any]:
    return [it.annotation for it in inspect.signature(function).parameters.values()][1:]


def _registered(declared: Question[T]) -> Question[T]:
    QUESTIONS.append(declared)
    return declared
