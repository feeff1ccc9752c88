"""What both indexes do."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from sqlalchemy import Connection

from asz_collector.store.search_text import Term
from asz_collector.store.sql import AnySelect

if TYPE_CHECKING:
    from asz_collector.store.base import Store


class Document(NamedTuple):
    """A row of `documents` without its id, and the text to index."""

    owner: str
    session: int
    step: str
    time: int
    ref: bytes
    text: str


class SearchIndex(ABC):
    def __init__(self, store: "Store") -> None:
        self._store = store

    @abstractmethod
    def create_index(self, connection: Connection) -> None: ...

    @abstractmethod
    def index(self, connection: Connection, new: Sequence[Document], /) -> None:
        """Adds rows to `documents`, and their text to the search index."""

    @abstractmethod
    def unindex(self, connection: Connection, old: Iterable[tuple[int, str]], /) -> None:
        """Removes documents from the search index, by id and with the very text that was indexed."""

    @abstractmethod
    def clear_index(self, connection: Connection) -> None: ...

    def erase(self) -> None:  # noqa: B027
        """Removes the words of dropped documents, where dropping them does not. It opens its own transactions."""

    def tidy(self) -> None:  # noqa: B027
        """For when no session waits: gives up what the index no longer needs."""

    @abstractmethod
    def documents_with(self, terms: Sequence[Term]) -> AnySelect:
        """Selects the documents that hold every term."""
