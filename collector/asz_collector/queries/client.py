"""Asks questions for a command or an MCP tool. The local store and a team's collector give the same answers."""

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, TypeVar, cast
from urllib.parse import quote

import msgspec
from msgspec import Struct

from asz_collector.core.settings import Settings
from asz_collector.queries import shortcut
from asz_collector.queries.declarations import Download, Question, call
from asz_collector.queries.parameters import PageT, pages

if TYPE_CHECKING:
    from asz_collector.store.base import Store

T = TypeVar("T")


class Client(ABC):
    is_remote: bool
    name: str  # Tells a person who is answering.
    site: str  # The address of the pages.

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.warnings: list[str] = []  # What the person should know about the answers so far, without repeats.
        self.incomplete: str | None = None  # Why an answer so far may be incomplete.
        self.closing = contextlib.ExitStack()

    def ask(self, question: Question[T], *structs: Struct, **arguments: Any) -> T:
        """Asks a question, with arguments as structs of parameters, by name, or both. Raises AszError."""
        given = {name: it for struct in structs for name, it in msgspec.to_builtins(struct).items()} | arguments
        given = {name: it for name, it in given.items() if it is not None}
        if question.path is None:
            question.check(given)
            return call(question.function, self, given, self)
        result = self._answer(question, given)
        if isinstance(result, dict):
            self.incomplete = result.pop("incomplete", None) or self.incomplete
        return cast(T, result)

    def pages(self, question: Question[PageT], *structs: Struct, **arguments: Any) -> Iterator[PageT]:
        """Yields every page of a list."""
        return pages(lambda paging: self.ask(question, *structs, paging, **arguments))

    def link(self, *parts: str) -> str:
        """`link("sessions", id)` is the address of that session's page."""
        return self.site + "".join(f"/{quote(it, safe='')}" for it in parts)

    @abstractmethod
    def _answer(self, question: Question[Any], arguments: Mapping[str, Any]) -> Any: ...


class LocalClient(Client):
    """Reads the local store with every right, through a running asz that has it open or else directly."""

    is_remote, name = False, "the local store"

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.site = settings.site
        self._stores: dict[bool, Store] = {}

    def _answer(self, question: Question[Any], arguments: Mapping[str, Any]) -> Any:
        if question.can_be_delegated and not self._stores:
            answered = shortcut.ask(self.settings, question.name, arguments)
            if answered:
                self.site = answered.site
                return answered.result
        from asz_collector.queries.request import Request

        request = Request(
            open_store=lambda: self._store(question.writes),
            settings=self.settings,
            arguments=arguments,
            writes=question.writes,
        )
        with request.closing:
            result = request.answer(question)
            if isinstance(result, Download):
                self.closing.push(request.closing.pop_all())
                return result
        # This gives the same plain values as HTTP does, so nothing can depend on which client answered.
        return msgspec.json.decode(msgspec.json.encode(result))

    def _store(self, writable: bool) -> "Store":
        from asz_collector.store import open_store

        if writable not in self._stores:
            self._stores[writable] = self.closing.enter_context(open_store(self.settings.store, read_only=not writable))
        return self._stores[writable]
