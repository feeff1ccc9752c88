"""The queue of sources that wait to be read.

It is an in-memory SQLite table, because Python would never release the memory that a first scan of many files takes.
"""

import sqlite3
from collections.abc import Iterable, Iterator, MutableMapping
from typing import NamedTuple

from asz_agent.reading.cursor import Name


class Due(NamedTuple):
    modified: float
    session: str
    name: Name
    unread: int
    live: bool


class Backlog(MutableMapping[Name, int]):
    """Maps each source's name, in insertion order, to an estimate of the bytes left to read."""

    def __init__(self) -> None:
        self._database = sqlite3.connect(":memory:", isolation_level=None)
        self._execute = self._database.execute
        self._database.executescript(
            "PRAGMA auto_vacuum = FULL; PRAGMA temp_store = MEMORY; PRAGMA journal_mode = OFF;"
            "CREATE TABLE waiting (name TEXT UNIQUE, unread INTEGER);"
            "CREATE TABLE found (modified REAL, session TEXT, name TEXT, unread INTEGER, live INTEGER);"
        )
        self._length = 0

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[Name]:
        return (name for (name,) in self._execute("SELECT name FROM waiting ORDER BY rowid"))

    def __getitem__(self, name: Name) -> int:
        if not (row := self._execute("SELECT unread FROM waiting WHERE name = ?", (name,)).fetchone()):
            raise KeyError(name)
        return int(row[0])

    def __setitem__(self, name: Name, unread: int) -> None:
        if self._execute("INSERT OR IGNORE INTO waiting VALUES (?, ?)", (name, unread)).rowcount:
            self._length += 1
        else:
            self._execute("UPDATE waiting SET unread = ? WHERE name = ?", (unread, name))

    def __delitem__(self, name: Name) -> None:
        self._length -= self._execute("DELETE FROM waiting WHERE name = ?", (name,)).rowcount

    def newest_first(self, due: Iterable[Due]) -> Iterator[Due]:
        """Sorts the sources by their session's latest change, keeping the files of a session together."""
        try:
            if self._database.executemany("INSERT INTO found VALUES (?, ?, ?, ?, ?)", due).rowcount > 0:
                order = "max(modified) OVER (PARTITION BY session) DESC, session, rowid"
                yield from map(Due._make, self._execute(f"SELECT * FROM found ORDER BY {order}"))
        finally:
            self._execute("DELETE FROM found")

    def close(self) -> None:
        self._database.close()
