"""Cuts a source's bytes into masked, compressed batches of whole records."""

import hashlib
from collections.abc import Generator, Iterator
from typing import BinaryIO, NamedTuple

import zstandard

from asz_agent.privacy.redaction import Masker
from asz_agent.reading.cursor import Cursor
from asz_agent.reading.json_lines import is_whole_record
from asz_agent.runtimes import fields_of
from asz_proto.session_data_pb2 import GAP_TOO_LARGE, SHAPE_DOCUMENT, ByteRange, SessionData, Shape

# A page decompresses a whole batch to show one record of it.
BATCH_BYTES = 512 << 10
PIECE_BYTES = 1 << 20
MAX_RECORD_BYTES = 256 << 20


class Position:
    """A cursor, with the state of its digest so that more bytes can be added."""

    def __init__(self, cursor: Cursor, hashed: "hashlib._Hash | None" = None, record_start: int = 0) -> None:
        self.cursor = cursor
        self.hashed = hashed or hashlib.sha256()
        # Before the cursor where that is inside a record, which has to be masked as a whole.
        self.record_start = record_start


class Origin(NamedTuple):
    shape: Shape
    path: str
    modified_ms: int


def find_position(stream: BinaryIO, cursor: Cursor, shape: Shape) -> Generator[int, None, Position | None]:
    """Reads `stream` from its start, and returns the position if it continues what the cursor stands for."""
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
    def __init__(self, masker: Masker) -> None:
        self._masker = masker
        self._compressor = zstandard.ZstdCompressor(level=3, write_checksum=True)

    def cut(
        self, stream: BinaryIO, position: Position, origin: Origin, end: int | None = None
    ) -> Iterator[SessionData]:
        """Reads from the position's `record_start`, and moves the position past each batch. A half line is left.

        No record that begins at or after `end` is read.
        """
        is_document = origin.shape == SHAPE_DOCUMENT
        for run in _document(stream) if is_document else whole_lines(stream):
            records = run
            if end is not None and (room := end - position.record_start) < len(run):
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
                yield from self._pieces(records, position, origin)

    def _pieces(self, records: bytes, position: Position, origin: Origin) -> Iterator[SessionData]:
        source = position.cursor.key()
        masked, ranges = self._masker.mask(records, fields=fields_of(source.runtime, source.kind))
        base = position.record_start
        for start in range(position.cursor.size - base, len(records), PIECE_BYTES):
            end = min(start + PIECE_BYTES, len(records))
            batch = SessionData(
                length=end - start,
                data=self._compressor.compress(memoryview(masked)[start:end]),
                partial=end < len(records),
                masked=masked_between(ranges, start, end, base),
            )
            position.hashed.update(memoryview(records)[start:end])
            yield _advance(position, origin, position.hashed, batch)


def masked_between(ranges: list[tuple[int, int]], start: int, end: int, base: int) -> list[ByteRange]:
    """The part of the ranges that lies in one piece of a record, which itself begins at `base`."""
    clipped = ((max(offset, start), min(offset + length, end)) for offset, length in ranges)
    return [ByteRange(offset=base + low, length=high - low) for low, high in clipped if low < high]


def _advance(position: Position, origin: Origin, hashed: "hashlib._Hash", batch: SessionData) -> SessionData:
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


def whole_lines(stream: BinaryIO) -> Iterator[bytes]:
    """Yields runs of complete lines. A long line comes alone, and one that is too long only by its beginning."""
    rest = b""
    while more := stream.read(BATCH_BYTES - len(rest)):
        block = rest + more
        end = block.rfind(b"\n") + 1
        rest = block[end:]
        if end:
            yield block[:end]
        elif len(block) == BATCH_BYTES:
            line, rest = block + stream.readline(MAX_RECORD_BYTES + 1 - BATCH_BYTES), b""
            if not line.endswith(b"\n") and len(line) <= MAX_RECORD_BYTES:
                rest = line
                break
            yield line
    # Nothing but white space can follow a whole object on its line, and a blank line is no record.
    if is_whole_record(rest):
        yield rest


def _whole_record(beginning: bytes, stream: BinaryIO, is_document: bool) -> Iterator[bytes]:
    chunk = beginning
    while chunk:
        yield chunk
        if is_document:
            chunk = stream.read(PIECE_BYTES)
        else:
            chunk = b"" if chunk.endswith(b"\n") else stream.readline(PIECE_BYTES)
