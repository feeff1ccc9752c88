"""Reads the sessions of a runtime's SQLite database, or its notes, as sources of keyed rows."""

import contextlib
import hashlib
import io
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from asz_agent.privacy.content import Limits
from asz_agent.reading.batches import Cutter, Origin, Position, find_position
from asz_agent.reading.cursor import Cursor, Job, Name, name_of
from asz_agent.reading.files import explain, file_stat, is_fresh, signature
from asz_agent.reading.ledger import Ledger, Place
from asz_agent.runtimes import notes
from asz_agent.runtimes.base import Row, RowSource, Runtime
from asz_agent.runtimes.rows import RowsFromFiles, read_only
from asz_agent.shipping.spool import Spool
from asz_proto.session_data_pb2 import SHAPE_ROWS

_REMEMBERED_SOURCES = 32


class DatabaseUnreadable(Exception):
    """The runtime's database cannot be read. The agent's own database raises other errors."""


class Database(NamedTuple):
    runtime: Runtime
    path: str

    def signature(self) -> tuple[int, bool] | None:
        """Returns the signature of the database's files and whether they are fresh, or None if they are gone.

        A commit can become visible after its last write, so the end of freshness counts as one more change.
        """
        if not (main := file_stat(self.path)):
            return None
        stats = [stat for stat in (main, file_stat(f"{self.path}-wal")) if stat]
        return hash(tuple(map(signature, stats))), any(map(is_fresh, stats))

    @property
    def holds_notes(self) -> bool:
        return isinstance(self.runtime, notes.WithNotes) and self.runtime.holds_notes(Path(self.path))

    def source_named(self, name: Name) -> RowSource | None:
        return next((it for it in self.sources() if name_of(self.runtime.name, it.kind, it.name) == name), None)

    def sources(self) -> list[RowSource]:
        if isinstance(self.runtime, RowsFromFiles):
            return [self.runtime.source_of(Path(self.path))]
        if isinstance(self.runtime, notes.WithNotes) and self.holds_notes:
            return list(self.runtime.notes(Path(self.path)))
        with self._reading() as connection:
            return list(self.runtime.row_sources(connection))

    def rows(self, source: RowSource) -> list[Row]:
        if source.kind == notes.NOTE:
            return notes.rows_of(source)
        with self._reading() as connection:
            return list(self.runtime.rows(connection, source))

    @contextlib.contextmanager
    def _reading(self) -> Iterator[sqlite3.Connection]:
        try:
            with read_only(self.path) as connection:
                yield connection
        except (sqlite3.Error, OSError) as error:
            raise DatabaseUnreadable(explain(error)) from None


def version_signature(source: RowSource) -> int:
    return int.from_bytes(hashlib.blake2b(repr(source.version).encode(), digest_size=7).digest())


class _Sent(NamedTuple):
    position: Position
    lines: dict[str, int]  # The hash of each key's newest line.
    modified_ms: int


class RowReader:
    def __init__(self, ledger: Ledger, spool: Spool, cutter: Cutter) -> None:
        self._ledger, self._spool, self._cutter = ledger, spool, cutter
        self._sent: dict[tuple[str, str], _Sent] = {}

    def read(self, place: Place, source: RowSource, rows: list[Row], limits: Limits) -> Job:
        cursors = self._ledger.cursors(place.name)
        own = next((cursor for cursor in cursors if cursor.path == place.path), None)
        if not rows or any(cursor.forgotten for cursor in cursors):
            return
        lines = {row.key: hash(row.line) for row in rows}
        sent = self._sent.pop((place.name, place.path), None)
        if own and sent and own.agrees_with(sent.position.cursor) and sent.lines.keys() <= lines.keys():
            position = sent.position
            stream = _joined([row for row in rows if sent.lines.get(row.key) != lines[row.key]])
        else:
            stream = _joined(rows)
            own = own or next((cursor for cursor in cursors if not file_stat(cursor.path)), None)
            found = own and (yield from find_position(stream, own, SHAPE_ROWS))
            position = found or Position(own.next_generation() if own else Cursor.next_copy(place.name, cursors))
            if own and own.path != place.path:
                self._ledger.put_cursor(replace(own, path=place.path))
            stream.seek(position.record_start)
        for batch in self._cutter.cut(stream, position, Origin(SHAPE_ROWS, place.path, source.modified_ms), limits):
            self._spool.add(batch)
            yield batch.length
        self._sent[place.name, place.path] = _Sent(position, lines, source.modified_ms)
        if len(self._sent) > _REMEMBERED_SOURCES:
            del self._sent[min(self._sent, key=lambda key: self._sent[key].modified_ms)]


def _joined(rows: list[Row]) -> io.BytesIO:
    return io.BytesIO(b"".join(row.line + b"\n" for row in rows))
