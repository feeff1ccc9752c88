"""The search index, as far as it is the same in SQLite and PostgreSQL.

The index has generations. When the words that it keeps change, a migration sets the old tables aside under another
name. Each session moves to the new ones as it is derived again, search reads both meanwhile, and `tidy` drops a
generation that has become empty. A document's id is never used twice.
"""

import heapq
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, Protocol

from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Connection,
    Table,
    TableClause,
    Text,
    and_,
    bindparam,
    column,
    literal,
    table,
    tuple_,
)

from asz_collector.core.keys import SessionKey
from asz_collector.store.index.terms import ParsedQuery
from asz_collector.store.schema.base import of_session
from asz_collector.store.schema.search import documents
from asz_collector.store.sql import AnySelect

_FIRST_BATCH, _LARGEST_BATCH = 128, 20_000


class Generation(NamedTuple):
    number: int
    name: str  # Of the table of words.
    documents: TableClause


CURRENT = Generation(2, "search", documents)
_TYPES: dict[str, Any] = {"id": BigInteger, "owner": Text, "session": BigInteger, "step": Text, "time": BigInteger}
OLDER = (Generation(1, "search_1", table("search_1_documents", *(column(*it) for it in _TYPES.items()))),)
_IS_STEP = and_(*(documents.c[name] == bindparam(f"of_{name}") for name in ("owner", "session", "step")))

Parameters = Sequence[dict[str, Any]] | None


class Entry(NamedTuple):
    """A row of `documents` without its id, and what `searchable` gave for the step's texts."""

    owner: str
    session: int
    step: str
    time: int
    digest: bytes
    words: str


class Match(NamedTuple):
    """A step that matches a search. Matches sort by time, alike in both stores."""

    time: int
    owner: str
    session: int
    step: str


class SearchFilter(NamedTuple):
    """Limits the matches of a search. `conditions` takes a table with the columns of a Match."""

    conditions: Callable[[Any], Sequence[ColumnElement[bool]]]
    since: int | None = None
    until: int | None = None

    def apply(self, query: AnySelect, found: Any) -> AnySelect:
        query = query.with_only_columns(*found.c[Match._fields]).where(*self.conditions(found))
        query = query if self.since is None else query.where(found.c.time >= self.since)
        return query if self.until is None else query.where(found.c.time < self.until)


class Database(Protocol):
    """The part of a store that an index uses."""

    def read(self) -> AbstractContextManager[Connection]: ...

    def write(self, *, durable: bool = True) -> AbstractContextManager[Connection]: ...

    def put(self, connection: Connection, table: Table, rows: Sequence[Sequence[Any]]) -> None: ...

    def insert(self, connection: Connection, into: str, rows: Sequence[Sequence[Any]], suffix: str = "") -> None: ...


class SearchIndex(ABC):
    def __init__(self, store: Database) -> None:
        self._store = store

    @abstractmethod
    def create_index(self, connection: Connection) -> None: ...

    @abstractmethod
    def add(self, connection: Connection, entries: Sequence[Entry], /) -> None: ...

    def drop(self, connection: Connection, session: SessionKey) -> None:
        """Removes a session from the results. Its words stay on disk until `erase` has run."""
        for it in self._generations(connection):
            self._remove(connection, it, of_session(it.documents, session))

    def drop_steps(self, connection: Connection, steps: Sequence[tuple[str, int, str]]) -> None:
        """Takes the owner, the session and the id of each step."""
        if values := [{"of_owner": owner, "of_session": session, "of_step": step} for owner, session, step in steps]:
            self._remove(connection, CURRENT, _IS_STEP, values)

    def clear_index(self, connection: Connection) -> None:
        connection.execute(documents.delete())
        for it in self._generations(connection)[1:]:
            self._drop_generation(connection, it)

    def erase(self) -> None:  # noqa: B027
        """Removes the words of dropped documents, where dropping them does not. It opens its own transactions."""

    def tidy(self) -> None:
        """Drops the generations that have become empty. It runs when no session is waiting."""
        with self._store.read() as connection:
            older = self._generations(connection)[1:]
            emptied = [it for it in older if not connection.execute(it.documents.select().limit(1)).first()]
        for it in emptied:
            with self._store.write() as connection:
                self._drop_generation(connection, it)

    def newest(
        self, connection: Connection, wanted: ParsedQuery, within: SearchFilter, before: Match | None = None
    ) -> Iterator[Match]:
        """Yields the matches, newest first. An older generation can give a step twice in a row."""
        found = (self._newest(connection, it, wanted, within, before) for it in self._generations(connection))
        return heapq.merge(*found, reverse=True)

    def best(self, connection: Connection, wanted: ParsedQuery, within: SearchFilter) -> Iterator[Match]:
        """Yields the matches, most relevant first. What is still in an older generation comes last."""
        yield from self._best(connection, wanted, within)
        for it in self._generations(connection)[1:]:
            yield from self._newest(connection, it, wanted, within, None)

    def _newest(
        self,
        connection: Connection,
        generation: Generation,
        wanted: ParsedQuery,
        within: SearchFilter,
        before: Match | None,
    ) -> Iterator[Match]:
        matching = self._matching(generation, wanted if generation is CURRENT else wanted._replace(marks=()))
        return newest_first(connection, within.apply(matching, generation.documents), before)

    def _generations(self, connection: Connection) -> list[Generation]:
        return [CURRENT, *(it for it in OLDER if self._has_table(connection, it.name))]

    @abstractmethod
    def _has_table(self, connection: Connection, name: str) -> bool: ...

    @abstractmethod
    def _matching(self, generation: Generation, wanted: ParsedQuery) -> AnySelect:
        """Selects the matching documents of a generation."""

    @abstractmethod
    def _best(self, connection: Connection, wanted: ParsedQuery, within: SearchFilter) -> Iterator[Match]: ...

    @abstractmethod
    def _remove(
        self, connection: Connection, generation: Generation, which: ColumnElement[bool], values: Parameters = None
    ) -> None:
        """Removes the documents that match `which`, once for each set of `values`."""

    @abstractmethod
    def _drop_generation(self, connection: Connection, generation: Generation) -> None: ...


def newest_first(connection: Connection, query: AnySelect, before: Match | None) -> Iterator[Match]:
    """Takes a query that selects the columns of a Match, and has the database sort it, in growing batches."""
    order, size = list(query.selected_columns), _FIRST_BATCH
    while True:
        batch = query.where(tuple_(*order) < tuple_(*map(literal, before))) if before else query
        rows = connection.execute(batch.order_by(*(it.desc() for it in order)).limit(size)).all()
        yield from map(Match._make, rows)
        if len(rows) < size:
            return
        before, size = Match(*rows[-1]), min(size * 8, _LARGEST_BATCH)
