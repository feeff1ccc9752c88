"""Holds batches, masked and compressed, from when they are read until they are acknowledged."""

import itertools
import sqlite3
import zlib
from collections.abc import Callable, Iterator
from typing import NamedTuple

from asz_agent.reading.cursor import Cursor, Name
from asz_agent.reading.ledger import Ledger
from asz_proto.session_data_pb2 import SessionData

# A source's name and the number of its copy.
Key = tuple[Name, int]

_OF_SOURCE = "name = ? AND copy = ?"


class Spooled(NamedTuple):
    id: int
    key: Key
    batch: SessionData


class Spool:
    def __init__(
        self, database: sqlite3.Connection, ledger: Ledger, label: Callable[[SessionData], None] | None = None
    ) -> None:
        """`label` may add attributes to each batch that is read."""
        self._label = label
        self._execute = database.execute
        self._ledger = ledger
        self.disk_bytes = 0
        self.source_bytes = 0
        self.lost_batches = False
        # The sources that have batches here, in the order of reading.
        self.waiting: dict[Key, None] = dict.fromkeys(
            self._execute("SELECT name, copy FROM batches GROUP BY name, copy ORDER BY min(rowid)")
        )
        self._count(+1, "1", ())

    def add(self, batch: SessionData) -> None:
        """Spools a batch that was just read, and moves its source's cursor past it."""
        if self._label:
            self._label(batch)
        self._ledger.put_cursor(self.insert(batch))

    def insert(self, batch: SessionData) -> Cursor:
        """Spools a batch and leaves its source's cursor alone. Returns the cursor that would follow the batch."""
        cursor, message = Cursor.after(batch), batch.SerializeToString()
        row = (cursor.name, cursor.copy, batch.generation, batch.offset, batch.length, zlib.crc32(message), message)
        self._execute("INSERT INTO batches VALUES (?, ?, ?, ?, ?, ?, ?)", row)
        self.waiting[cursor.name, cursor.copy] = None
        self.disk_bytes += len(message)
        self.source_bytes += batch.length
        return cursor

    def oldest_generation(self, key: Key) -> Iterator[Spooled]:
        """Yields the batches that a source has to deliver first."""
        for _, batches in itertools.groupby(self.batches(key), lambda spooled: spooled.batch.generation):
            yield from batches
            return

    def batches(self, key: Key) -> Iterator[Spooled]:
        """Yields a source's batches in order. A damaged batch is dropped, and sets `lost_batches`."""
        query = f"""SELECT rowid, generation, start, checksum, message FROM batches WHERE {_OF_SOURCE}
                    AND (generation, start) > (?, ?) ORDER BY generation, start LIMIT 1"""
        generation, start = -1, -1
        while row := self._execute(query, (*key, generation, start)).fetchone():
            rowid, generation, start, checksum, message = row
            if zlib.crc32(message) != checksum:
                self.remove(key, rowid)
                self.lost_batches = True
                continue
            batch = SessionData.FromString(message)
            batch.generation = generation
            yield Spooled(rowid, key, batch)

    def remove(self, key: Key, batch_id: int) -> None:
        self._delete(key, "rowid = ?", (batch_id,))

    def discard(self, key: Key) -> None:
        self._delete(key, _OF_SOURCE, key)

    def take_back(self, first: Spooled) -> None:
        """Drops a batch and those after it.

        If none is left, the next sync gets the source's position from the collector.
        """
        place = (first.batch.generation, first.batch.offset)
        self._delete(first.key, f"{_OF_SOURCE} AND (generation, start) >= (?, ?)", (*first.key, *place))
        self._ledger.drop_cursor(*first.key)
        for spooled in self.batches(first.key):
            self._ledger.put_cursor(Cursor.after(spooled.batch))

    def shift_generations(self, key: Key, by: int) -> None:
        for table in ("batches", "cursors"):
            self._execute(f"UPDATE {table} SET generation = generation + ? WHERE {_OF_SOURCE}", (by, *key))

    def _delete(self, key: Key, where: str, values: tuple[object, ...]) -> None:
        self._count(-1, where, values)
        self._execute(f"DELETE FROM batches WHERE {where}", values)
        if not self._execute(f"SELECT 1 FROM batches WHERE {_OF_SOURCE}", key).fetchone():
            self.waiting.pop(key, None)

    def _count(self, sign: int, where: str, values: tuple[object, ...]) -> None:
        """Adds the sizes of the matching batches to the totals, or subtracts them if `sign` is -1."""
        query = f"SELECT total(length(message)), total(length) FROM batches WHERE {where}"
        disk_bytes, source_bytes = self._execute(query, values).fetchone()
        self.disk_bytes += sign * int(disk_bytes)
        self.source_bytes += sign * int(source_bytes)
