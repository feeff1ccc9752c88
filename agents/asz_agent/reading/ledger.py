"""Records each source's cursors, and the files or databases (places) that hold it.

Every lookup goes to SQLite, so that memory does not grow with the number of files.
"""

import ast
import sqlite3
from collections.abc import Iterator
from typing import NamedTuple

import msgspec

from asz_agent.reading.cursor import Cursor, Name
from asz_proto.session_data_pb2 import Shape


class Place(NamedTuple):
    """A file, or a database, that holds a source of this name."""

    name: Name
    path: str
    shape: Shape
    signature: int | None = None  # The signature when it was last read to its end. None means that it is due.
    doubtful: bool = False  # The signature is not reliable, so the next rescan reads it again.


class Scope(NamedTuple):
    """The settings that say what is read."""

    homes: list[tuple[str, str]]  # A runtime and a folder.
    include: tuple[str, ...]
    exclude: tuple[str, ...]


class Ledger:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database, self._execute = database, database.execute
        self._sources: int | None = None

    def begin(self) -> None:
        """Begins a transaction, so that many lookups share one lock on the file. The next commit ends it."""
        if not self._database.in_transaction:
            self._execute("BEGIN")

    def set_scope(self, scope: Scope) -> Scope:
        """Stores the scope and returns the previous one. After a change, all places have to be found again."""
        row = self._execute("SELECT description FROM scope").fetchone()
        if row != (description := repr(tuple(scope)),):
            self._execute("DELETE FROM places")
            self._sources = None
            self._execute("DELETE FROM scope")
            self._execute("INSERT INTO scope VALUES (?)", (description,))
        return Scope(*ast.literal_eval(row[0])) if row else scope

    def cursors(self, name: Name) -> list[Cursor]:
        return [Cursor(*row) for row in self._execute("SELECT * FROM cursors WHERE name = ? ORDER BY copy", (name,))]

    def cursor(self, name: Name, copy: int) -> Cursor | None:
        row = self._execute("SELECT * FROM cursors WHERE name = ? AND copy = ?", (name, copy)).fetchone()
        return Cursor(*row) if row else None

    def all_cursors(self) -> Iterator[Cursor]:
        return (Cursor(*row) for row in self._execute("SELECT * FROM cursors"))

    def put_cursor(self, cursor: Cursor) -> None:
        self._execute("REPLACE INTO cursors VALUES (?, ?, ?, ?, ?, ?, ?, ?)", msgspec.structs.astuple(cursor))

    def drop_cursor(self, name: Name, copy: int) -> None:
        self._execute("DELETE FROM cursors WHERE name = ? AND copy = ?", (name, copy))

    def places(self, name: Name) -> list[Place]:
        return [Place(*row) for row in self._execute("SELECT * FROM places WHERE name = ? ORDER BY path", (name,))]

    def place(self, name: Name, path: str) -> Place | None:
        row = self._execute("SELECT * FROM places WHERE name = ? AND path = ?", (name, path)).fetchone()
        return Place(*row) if row else None

    def all_places(self) -> Iterator[Place]:
        return (Place(*row) for row in self._execute("SELECT * FROM places"))

    def count_sources(self) -> int:
        """Returns the number of sources.

        It is cached until a place is dropped, since every call to the collector needs it.
        """
        if self._sources is None:
            self._sources = self._execute("SELECT count(DISTINCT name) FROM places").fetchone()[0]
        return self._sources

    def put_place(self, place: Place) -> None:
        if self._sources is not None and not self.places(place.name):
            self._sources += 1
        self._execute("REPLACE INTO places VALUES (?, ?, ?, ?, ?)", place)

    def drop_place(self, place: Place) -> None:
        self._execute("DELETE FROM places WHERE name = ? AND path = ?", (place.name, place.path))
        self._sources = None

    def mark_due(self, name: Name) -> None:
        self._execute("UPDATE places SET signature = NULL, doubtful = 1 WHERE name = ?", (name,))
