"""One request for an answer or a page: who asks, with which arguments, and the snapshot that it is answered from."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol, TypeVar, cast

from asz_collector.access.callers import Caller
from asz_collector.access.gate import Gate
from asz_collector.core.errors import NotFound
from asz_collector.core.settings import Settings
from asz_collector.queries import filter_values, store_status
from asz_collector.queries.arguments import StructT, parse
from asz_collector.queries.declarations import Question, structs_of
from asz_collector.queries.lookup import Session, find_session
from asz_collector.queries.parameters import Filters
from asz_collector.queries.view import View, viewing
from asz_collector.store.base import Store
from asz_collector.store.sql import AnyRow

T = TypeVar("T")


class LocalProgress(Protocol):
    """The progress of `asz view` in reading this machine's files."""

    @property
    def looked_in(self) -> Sequence[tuple[str, Path, bool]]: ...
    @property
    def is_reading(self) -> bool: ...
    @property
    def bytes_done(self) -> int: ...
    @property
    def bytes_total(self) -> int: ...


@dataclass(kw_only=True)
class Request:
    open_store: Callable[[], Store]
    settings: Settings
    arguments: Mapping[str, Any]
    caller: Caller = field(default_factory=Caller)
    writes: bool = False
    gate: Gate | None = None  # None where a command reads the store itself, with no server.
    local: LocalProgress | None = None  # None where no local files are being followed.
    closing: ExitStack = field(default_factory=ExitStack)
    opened: set[tuple[str, str]] = field(default_factory=set)  # As in `View`.

    @property
    def store(self) -> Store:
        return self.open_store()

    @cached_property
    def view(self) -> View:
        view = self.closing.enter_context(viewing(self.store, self.settings, self.caller.visibility))
        view.opened.update(self.opened)
        self.opened = view.opened
        return view

    @cached_property
    def session(self) -> Session:
        """The session in the route's path. A request that writes has to give its whole id."""
        try:
            return find_session(self.view, self.arguments["id"], by_prefix=not self.writes)
        except NotFound as error:
            raise NotFound(str(error), hint=filter_values.unknown_session(self.view, self.arguments["id"])) from None

    def renew_view(self) -> None:
        """Ends the snapshot, so that the next use of `view` sees what has been written since."""
        self.closing.close()
        for name in ("view", "session"):
            self.__dict__.pop(name, None)

    def step(self, step_id: str) -> AnyRow:
        session = self.session
        try:
            return session.step(step_id)
        except NotFound as error:
            raise NotFound(str(error), hint=filter_values.unknown_step(session, step_id)) from None

    def parameters(self, struct: type[StructT]) -> StructT:
        parsed = parse(struct, self.arguments)
        return cast(StructT, filter_values.resolved(self.view, parsed)) if isinstance(parsed, Filters) else parsed

    def ask(self, question: Question[T]) -> T:
        """Answers a question with this request's arguments, so that a page can show what a route returns."""
        return question.function(self, *map(self.parameters, structs_of(question.function)))

    def answer(self, question: Question[Any]) -> Any:
        """Returns the result for a caller, with the key `incomplete` while the store cannot give a complete answer."""
        question.check(self.arguments)
        result = self.ask(question)
        if isinstance(result, dict) and not question.writes and (why := store_status.incompleteness(self.view)):
            return {**result, "incomplete": why}
        return result
