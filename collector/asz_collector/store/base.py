"""What the two databases have in common, and the few things that each does its own way."""

import functools
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from enum import IntEnum
from itertools import chain
from typing import Any, Self

from sqlalchemy import Column, ColumnElement, Connection, Delete, Table, TableClause, bindparam, exc

from asz_collector.core.errors import StoreError, StoreUnavailable
from asz_collector.core.keys import Owned
from asz_collector.core.portions import portions
from asz_collector.core.supervisor import Faults
from asz_collector.store.index.base import SearchIndex
from asz_collector.store.sql import AnyRow, AnySelect, select_of_owner

# FTS5 writes a segment of its index for each statement.
VALUES_PER_STATEMENT = 4096


class Lock(IntEnum):
    """An owner's locks.

    There are two, so that landing and assembly can overlap. They are always taken in this order.
    """

    STRUCTURE = 0
    EVIDENCE = 1  # With the routes and the queue.


class Store(ABC):
    search: SearchIndex
    erases_unasked = True  # Whether `reclaim_space` does what `erase` does.
    lease_seconds = 0.0  # How long other processes leave alone the jobs that `lease` has returned.

    def __init__(self, name: str, read_only: bool, location: str = "") -> None:
        self.location = location or name  # What `open_store` takes to open it again. It may hold a password.
        self.name = name  # For messages, so with no password.
        self.read_only = read_only
        self.faults = Faults()  # Of the background work that this process does on the store.

    @abstractmethod
    def read(self) -> AbstractContextManager[Connection]:
        """Opens one consistent snapshot."""

    @abstractmethod
    def write(
        self, owners: Iterable[str] = (), *, durable: bool = True, locks: Iterable[Lock] = Lock
    ) -> AbstractContextManager[Connection]:
        """Opens a transaction during which no other one writes the data of `owners`.

        Derived data need not be `durable`: if power fails, the work is lost together with the note that it was done.
        """

    def write_promptly(
        self, owners: Iterable[str], *, durable: bool = True, locks: Iterable[Lock] = Lock
    ) -> AbstractContextManager[Connection]:
        """Works like `write`, for a caller that serves many owners.

        It raises `OwnersUnavailable` rather than wait long.
        """
        return self.write(owners, durable=durable, locks=locks)

    @abstractmethod
    def lock(self, connection: Connection, owners: Iterable[str], lock: Lock, /) -> None:
        """Acquires a lock that `write` skipped."""

    def read_latest(self) -> AbstractContextManager[Connection]:
        """Reads with no transaction, for queries that need not agree with each other."""
        return self.read()

    @abstractmethod
    def lease(self, waiting: AnySelect) -> Sequence[AnyRow]:
        """Takes the rows of `pending` that `waiting` selects, so that other collectors leave them alone for a while."""

    def with_evidence(self, queued: Sequence[AnyRow]) -> Sequence[AnyRow]:
        """Returns the rows of `pending` whose evidence a later read will see. `lease` returns only such rows."""
        return queued

    @abstractmethod
    def reclaim_space(self) -> None:
        """Gives back the space of what was removed, without stopping other collectors."""

    def erase(self) -> None:
        """Leaves no readable trace of what was removed in the database's files, or raises."""
        self.reclaim_space()

    @abstractmethod
    def close(self) -> None: ...

    @property
    def is_sharded(self) -> bool:
        return False

    @property
    def is_disk_full(self) -> bool:
        return False

    @abstractmethod
    def prepare(self) -> None:
        """Creates the tables, or migrates them."""

    def finish_creating(self, connection: Connection) -> None:  # noqa: B027
        """Runs as the last step of the transaction that makes a new store."""

    def finish_migrating(self, connection: Connection) -> None:  # noqa: B027
        """Runs as the last step of the transaction that migrates an older store."""

    def _check_writable(self) -> None:
        if self.read_only:
            raise StoreError(f"the store {self.name} is open for reading only")

    def put(self, connection: Connection, table: Table, rows: Sequence[Sequence[Any]], *, update: str = "") -> None:
        """Inserts rows, given in the table's column order, over any with the same key.

        `update` replaces the SET clause for those.
        """
        if rows:
            self.insert(connection, into(table), rows, on_conflict(table, update))

    def delete(self, connection: Connection, table: Table, keys: Sequence[Sequence[Any]]) -> None:
        """Deletes the rows with these primary keys."""
        names = table.primary_key.columns.keys()
        if keys:
            connection.execute(_deletion(table), [dict(zip(names, key, strict=True)) for key in keys])

    def select_owned(
        self, connection: Connection, query: AnySelect, column: Column[int], keys: Iterable[Owned]
    ) -> Iterator[AnyRow]:
        """Narrows a query to the rows whose owner and `column` are one of `keys`."""
        by_owner = defaultdict(set)
        for owner, value in keys:
            by_owner[owner].add(value)
        for owner, values in by_owner.items():
            yield from select_of_owner(connection, query, column, owner, values)

    def insert(self, connection: Connection, into: str, rows: Sequence[Sequence[Any]], suffix: str = "") -> None:
        """Inserts many rows in each statement, which SQLite runs without the GIL."""
        at_once = VALUES_PER_STATEMENT // len(rows[0]) if rows else 1
        for chunk in portions(rows, at_once):
            statement = f"INSERT INTO {into} VALUES {self._places(len(chunk), len(chunk[0]))} {suffix}"
            connection.exec_driver_sql(statement, tuple(chain.from_iterable(chunk)))

    def _places(self, rows: int, width: int) -> str:
        return ",".join([f"({','.join('?' * width)})"] * rows)

    @contextmanager
    def translating_errors(self) -> Iterator[None]:
        """Raises our own errors, since SQLAlchemy's messages quote statements and values, which can hold transcript
        text.
        """
        try:
            yield
        except (exc.OperationalError, exc.InterfaceError) as error:
            raise StoreUnavailable(f"the store {self.name} is unavailable: {_first_line(error.orig)}") from None
        except exc.TimeoutError:
            raise StoreUnavailable(f"the store {self.name} is busy") from None
        except exc.DBAPIError as error:
            raise StoreError(f"the store {self.name} cannot be used: {_first_line(error.orig)}") from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


@functools.cache
def into(table: TableClause) -> str:
    return f"{table.name} ({', '.join(map(_quoted, table.columns))})"


@functools.cache
def on_conflict(table: Table, update: str) -> str:
    others = (_quoted(column) for column in table.columns if not column.primary_key)
    update = update or ", ".join(f"{name} = excluded.{name}" for name in others)
    action = f"UPDATE SET {update}" if update else "NOTHING"
    return f"ON CONFLICT ({', '.join(map(_quoted, table.primary_key))}) DO {action}"


@functools.cache
def _deletion(table: Table) -> Delete:
    return table.delete().where(*(column == bindparam(column.name) for column in table.primary_key))


def _quoted(column: ColumnElement[Any]) -> str:
    return f'"{column.name}"'


def _first_line(error: BaseException | None) -> str:
    return str(error).partition("\n")[0]
