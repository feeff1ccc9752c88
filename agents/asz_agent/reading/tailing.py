"""Reads what is new in a file. The content decides which source and generation it belongs to."""

import contextlib
import os
from collections.abc import Generator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from asz_agent.privacy.content import Limits
from asz_agent.reading.batches import Cutter, Origin, Position, find_position
from asz_agent.reading.cursor import Cursor
from asz_agent.reading.files import COMPRESSED, UNREADABLE, OpenFile, is_fresh, signature
from asz_agent.reading.json_lines import BATCH_BYTES, NoRecords, why_no_records
from asz_agent.reading.ledger import Ledger, Place
from asz_agent.shipping.spool import Spool
from asz_proto.session_data_pb2 import SHAPE_DOCUMENT, SHAPE_LINES, Shape

# A shorter file is hashed from its start at every change.
LONG_FILE_BYTES = 1 << 20
_BOOKMARKS = 128


class _Bookmark(NamedTuple):
    """Lets reading continue in a long file without hashing it again, while it only grows and keeps its edges."""

    position: Position
    stat: os.stat_result
    edges: int


class Tailer:
    def __init__(self, ledger: Ledger, spool: Spool, cutter: Cutter) -> None:
        self._ledger, self._spool, self._cutter = ledger, spool, cutter
        self._bookmarks: dict[str, _Bookmark] = {}

    def read(self, place: Place, file: OpenFile, others: Sequence[str], limits: Limits) -> Generator[int, None, bool]:
        """Spools the complete records that are new. `others` are the files that have the same name now.

        Returns whether the file needs no second look for as long as its signature stays.
        """
        stat = file.stat()
        cursors = self._ledger.cursors(place.name)
        own = [cursor for cursor in cursors if is_same_file(cursor.path, place.path)]
        if any(cursor.forgotten for cursor in own or cursors):
            return True
        shortcut = self._bookmarked(file, stat, own)
        if not shortcut and place.shape == SHAPE_LINES and (fault := why_no_records(file.at(0))):
            raise NoRecords(fault)
        position = shortcut or (yield from self._locate(place, file, others, cursors, own))
        if position:
            origin = Origin(place.shape, place.path, stat.st_mtime_ns // 1_000_000)
            for batch in self._cutter.cut(file.at(position.record_start), position, origin, limits):
                self._spool.add(batch)
                yield min(batch.length, BATCH_BYTES * 4)
            if place.shape == SHAPE_LINES:
                self._bookmark(file, stat, position)
        return not shortcut and not is_fresh(stat)

    def distrust(self, path: str) -> None:
        """Makes the next read check every byte."""
        self._bookmarks.pop(path, None)

    def _locate(
        self, place: Place, file: OpenFile, others: Sequence[str], cursors: list[Cursor], own: list[Cursor]
    ) -> Generator[int, None, Position | None]:
        """Finds where to continue reading. Returns None for a file that is only a prefix of another."""
        for cursor in sorted(cursors, key=lambda cursor: (cursor not in own, -cursor.size)):
            if position := (yield from find_position(file.at(0), cursor, place.shape)):
                if cursor not in own and not _file_of(cursor, others):
                    self._move(cursor, place.path, own)
                return position
        for cursor in cursors:
            other_path = _file_of(cursor, others)
            if other_path and place.shape == SHAPE_LINES and (yield from _is_prefix(file, other_path, cursor.size)):
                return None
        # A document always replaces its earlier version, so it also replaces one whose file is gone.
        orphans = [cursor for cursor in cursors if place.shape == SHAPE_DOCUMENT and not _file_of(cursor, others)]
        for cursor in own or orphans:
            unclaimed = [path for path in others if not any(is_same_file(path, other.path) for other in cursors)]
            if not (moved_to := (yield from find_holder(cursor, place.shape, unclaimed))):
                return Position(cursor.next_generation())
            self._move(cursor, moved_to, [])
        return Position(Cursor.next_copy(place.name, cursors))

    def _move(self, cursor: Cursor, path: str, displaced: list[Cursor]) -> None:
        self._ledger.put_cursor(replace(cursor, path=path))
        for other in displaced:
            self._ledger.put_cursor(replace(other, path=""))

    def _bookmark(self, file: OpenFile, stat: os.stat_result, position: Position) -> None:
        if position.cursor.size >= LONG_FILE_BYTES and not file.path.endswith(COMPRESSED):
            self._bookmarks[file.path] = _Bookmark(position, stat, file.edges(position.cursor.size))
            if len(self._bookmarks) > _BOOKMARKS:
                del self._bookmarks[min(self._bookmarks, key=lambda path: self._bookmarks[path].stat.st_mtime)]

    def _bookmarked(self, file: OpenFile, stat: os.stat_result, own: list[Cursor]) -> Position | None:
        if not (bookmark := self._bookmarks.pop(file.path, None)):
            return None
        position, before, edges = bookmark
        grew = os.path.samestat(stat, before) and stat.st_size > before.st_size
        is_current = any(cursor.copy == position.cursor.copy and cursor.agrees_with(position.cursor) for cursor in own)
        if is_current and (grew or signature(stat) == signature(before)):
            return position if edges == file.edges(position.cursor.size) else None
        return None


def is_same_file(path: str, other: str) -> bool:
    return path.removesuffix(COMPRESSED) == other.removesuffix(COMPRESSED)


def find_holder(cursor: Cursor, shape: Shape, paths: Sequence[str]) -> Generator[int, None, str | None]:
    """Returns the first of the files that still has all the bytes up to the cursor."""
    for path in paths:
        with contextlib.suppress(*UNREADABLE), contextlib.closing(OpenFile(path)) as file:
            if (yield from find_position(file.at(0), cursor, shape)):
                return path
    return None


def _file_of(cursor: Cursor, paths: Sequence[str]) -> str | None:
    """Returns the path that the cursor was last read from, if it is among `paths`."""
    return next((path for path in paths if is_same_file(path, cursor.path)), None)


def _is_prefix(file: OpenFile, other_path: str, within: int) -> Generator[int, None, bool]:
    """Says whether all of `file` is in the first `within` bytes of the other."""
    with contextlib.suppress(FileNotFoundError), contextlib.closing(OpenFile(other_path)) as other:
        mine, theirs = file.at(0), other.at(0)
        while chunk := mine.read(BATCH_BYTES):
            within -= len(chunk)
            if within < 0 or chunk != theirs.read(len(chunk)):
                return False
            yield len(chunk)
        return True
    return False
