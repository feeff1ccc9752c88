"""A projection takes the changes of a session's structure, and gives rows.

Adding one takes its class, its tables with their migration, and a line in `registry.py`. Commit, reset, forget,
rebuild, verify and upgrades then cover it.
"""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

from sqlalchemy import Connection, Table, select

from asz_assembler.structure import Structure
from asz_collector.core.keys import SessionKey
from asz_collector.core.sources import SessionName
from asz_collector.projections.rules import Rules
from asz_collector.projections.tallies import Tallies
from asz_collector.projections.texts import Texts
from asz_collector.store.base import Store
from asz_collector.store.schema.base import delete_session, of_session

Row = tuple[Any, ...]
Rows = defaultdict[Table, dict[Row, Row | None]]
"""By table, then by the key after owner and session: the other columns in their order, or None to delete the row."""


@dataclass
class Subject:
    """The session that projections follow. The `before` of each collection of its structure tells what has changed."""

    key: SessionKey
    name: SessionName
    rules: Rules
    structure: Structure
    tallies: Tallies  # Current once the totals have run.
    columns: dict[str, Any] = field(default_factory=dict)  # What projections add to its row of `sessions`.


@dataclass
class Change:
    """The input and the output of one call of a projection."""

    connection: Connection
    texts: Texts
    rows: Rows
    items: list[Any] = field(default_factory=list)  # For a projection's own `write`.
    # The changes are a replay of what is stored already, to fill the memory. Whatever is given is dropped.
    is_stored: bool = False
    is_append: bool = False  # The session is being written, and the changes are its latest lines.
    put_off: bool = False  # Only if it `may_wait`: note the changes, and give their rows in a later call.


class Projection(ABC):
    """An instance follows one session while that is in memory. Its first call brings the whole structure."""

    name: ClassVar[str]
    version: ClassVar[int]  # Raise it when the same structure gives other rows. Stored sessions are then redone.
    tables: ClassVar[tuple[Table, ...]] = ()
    fills_structure: ClassVar[bool] = False  # It has columns in the structure's own rows.
    may_wait: ClassVar[bool] = False  # A busy collector may run it less often.
    only_adds: ClassVar[bool] = False  # Its rows stay when the structure is written afresh from the same text.

    def __init__(self, subject: Subject, connection: Connection, has_rows: bool) -> None:
        """`has_rows` says that the rows it has in the store will stay."""
        self.subject = subject

    @abstractmethod
    def project(self, change: Change) -> None: ...

    @classmethod
    def settings(cls, rules: Rules) -> object:
        """Returns all of the rules that its rows depend on, as a value that JSON can hold."""
        return None

    @classmethod  # noqa: B027
    def write(cls, store: Store, connection: Connection, items: Sequence[Any]) -> None:
        """Stores the `items` of the rounds of one commit."""

    @classmethod
    def drop(cls, store: Store, connection: Connection, key: SessionKey, runtime: str) -> None:
        """Removes a session's rows. Its evidence is still there."""
        delete_session(connection, cls.tables, key)

    @classmethod
    def clear(cls, store: Store, connection: Connection) -> None:
        for table in cls.tables:
            connection.execute(table.delete())

    @classmethod  # noqa: B027
    def tidy(cls, store: Store) -> None:
        """Runs when no session is behind any more."""

    @classmethod
    def differences(cls, connection: Connection, key: SessionKey, rows: Rows, items: Sequence[Any]) -> Iterator[str]:
        """Names what is stored differently from a fresh assembly."""
        return differing(connection, key, cls.tables, rows)


def whole_rows(key: SessionKey, rows: dict[Row, Row | None]) -> list[Row]:
    return [key + place + values for place, values in rows.items() if values is not None]


def differing(connection: Connection, key: SessionKey, tables: Iterable[Table], rows: Rows) -> Iterator[str]:
    for table in tables:
        stored = connection.execute(select(table).where(of_session(table, key)))
        if set(map(tuple, stored)) != set(whole_rows(key, rows[table])):
            yield table.name
