"""Cuts a source's bytes into masked, compressed batches of whole records."""

import hashlib
from collections.abc import Generator, Iterator
from typing import BinaryIO, NamedTuple

import zstandard

from asz_agent.privacy.content import ContentRule, Limits
from asz_agent.privacy.redaction import Masker
from asz_agent.reading.cursor import Cursor
from asz_agent.reading.json_lines import BATCH_BYTES, MAX_RECORD_BYTES, whole_lines
from asz_agent.runtimes import fields_of
from asz_proto.session_data_pb2 import GAP_TOO_LARGE, SHAPE_DOCUMENT, ByteRange, SessionData, Shape

PIECE_BYTES = 1 << 20


class Position:
    """A cursor, with the state of its digest so that more bytes can be added."""

    def __init__(self, cursor: Cursor, hashed: "hashlib._Hash | None" = None, record_start: int = 0) -> None:
        self.cursor = cursor
        self.hashed = hashed or hashlib.sha256()
        # This is before the cursor if the cursor is inside a record, which has to be masked as a whole.
        self.record_start = record_start


class Origin(NamedTuple):
    shape: Shape
    path: str
    modified_ms: int


def find_position(stream: BinaryIO, cursor: Cursor, shape: Shape) -> Generator[int, None, Position | None]:
    """Reads `stream` from its start, and returns the position if the bytes up to the cursor match its digest."""
    hashed, done, record_start = hashlib.sha256(), 0, 0
    while done < cursor.size:
        if not (chunk := stream.read(min(BATCH_BYTES, cursor.size - done))):
            return None
        hashed.update(chunk)
        if shape != SHAPE_DOCUMENT and (newline := chunk.rfind(b"\n")) >= 0:
            record_start = done + newline + 1
        done += len(chunk)
        yield len(chunk)
    if hashed.digest() != cursor.digest:
        return None
    if shape == SHAPE_DOCUMENT and bool(stream.read(1)) != cursor.partial:
        return None
    return Position(cursor, hashed, record_start if cursor.partial else done)


class Cutter:
    def __init__(self, masker: Masker, content: ContentRule) -> None:
        self._masker, self._content = masker, content
        self._compressor = zstandard.ZstdCompressor(level=3, write_checksum=True)

    def cut(self, stream: BinaryIO, position: Position, origin: Origin, limits: Limits) -> Iterator[SessionData]:
        """Yields batches from the position's `record_start`, and moves the position past each.

        An unfinished last line stays unread.
        """
        is_document = origin.shape == SHAPE_DOCUMENT
        for run in _document(stream) if is_document else whole_lines(stream):
            records = run
            if limits.end is not None and (room := limits.end - position.record_start) < len(run):
                if room <= 0:
                    return
                records = run[: run.find(b"\n", room - 1) + 1 or None]
            if len(records) > MAX_RECORD_BYTES:
                hashed, length = position.hashed.copy(), 0
                for chunk in _whole_record(records, stream, is_document):
                    hashed.update(chunk)
                    length += len(chunk)
                if not is_document and not chunk.endswith(b"\n"):
                    return
                yield _advance(position, origin, hashed, SessionData(length=length, gap=GAP_TOO_LARGE))
            else:
                yield from self._pieces(records, position, origin, limits.text_end)

    def _pieces(
        self, records: bytes, position: Position, origin: Origin, text_end: int | None
    ) -> Iterator[SessionData]:
        source, base = position.cursor.key(), position.record_start
        fields, kept = fields_of(source.runtime, source.kind), records
        if self._content.omits_all:  # A collector can demand `content: none` while a file is being read.
            text_end = 0
        text_bytes = None if text_end is None else max(text_end - base, 0)
        if text_bytes is not None:
            is_document = origin.shape == SHAPE_DOCUMENT
            stripped = self._content.stripper.records(records[text_bytes:], fields, is_document=is_document)
            kept = records[:text_bytes] + stripped
        masked, ranges = self._masker.mask(kept, fields=fields)
        for start in range(position.cursor.size - base, len(records), PIECE_BYTES):
            end = min(start + PIECE_BYTES, len(records))
            batch = SessionData(
                length=end - start,
                data=self._compressor.compress(memoryview(masked)[start:end]),
                partial=end < len(records),
                masked=masked_between(ranges, start, end, base),
                without_text=text_bytes == 0,
            )
            position.hashed.update(memoryview(records)[start:end])
            yield _advance(position, origin, position.hashed, batch)


def masked_between(ranges: list[tuple[int, int]], start: int, end: int, base: int) -> list[ByteRange]:
    """Returns the parts of the ranges that lie in one piece of a record that begins at `base`."""
    clipped = ((max(offset, start), min(offset + length, end)) for offset, length in ranges)
    return [ByteRange(offset=base + low, length=high - low) for low, high in clipped if low < high]


def _advance(position: Position, origin: Origin, hashed: "hashlib._Hash", batch: SessionData) -> SessionData:
    """Fills in where the batch belongs, and moves the position past it."""
    cursor = position.cursor
    batch.source.CopyFrom(cursor.key())
    batch.shape, batch.path, batch.modified_ms = origin
    batch.generation, batch.offset = cursor.generation, cursor.size
    batch.previous_digest, batch.digest = cursor.digest, hashed.digest()
    position.cursor, position.hashed = Cursor.after(batch), hashed
    if not batch.partial:
        position.record_start = position.cursor.size
    return batch


def _document(stream: BinaryIO) -> Iterator[bytes]:
    content = stream.read(BATCH_BYTES)
    if len(content) == BATCH_BYTES:
        content += stream.read(MAX_RECORD_BYTES + 1 - BATCH_BYTES)
    yield content


def _whole_record(beginning: bytes, stream: BinaryIO, is_document: bool) -> Iterator[bytes]:
    chunk = beginning
    while chunk:
        yield chunk
        if is_document:
            chunk = stream.read(PIECE_BYTES)
        else:
            chunk = b"" if chunk.endswith(b"\n") else stream.readline(PIECE_BYTES)
