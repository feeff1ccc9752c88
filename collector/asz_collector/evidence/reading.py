"""Reads the evidence back: a source from some position on, or the one unit at a location."""

import threading
from collections import OrderedDict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import msgspec
import zstandard
from sqlalchemy import Connection, bindparam, func, select, tuple_

from asz_assembler.records import Location
from asz_collector.core.errors import NotFound, StoreError
from asz_collector.core.sources import Source, Unit
from asz_collector.store.schema.evidence import blocks, sources
from asz_collector.store.sql import AnyRow

BLOCKS_PER_QUERY = 32
CACHED_BLOCKS = 16

Position = tuple[int, int]
"""A generation, and an offset in it."""

SOURCE_COLUMNS = tuple(sources.c[name] for name in Source.__struct_fields__)

_of_source = (blocks.c.owner == bindparam("owner"), blocks.c.source == bindparam("source"))
_FROM_POSITION = (
    select(blocks)
    .where(
        *_of_source, tuple_(blocks.c.generation, blocks.c.start) >= tuple_(bindparam("generation"), bindparam("start"))
    )
    .order_by(blocks.c.generation, blocks.c.start)
    .limit(BLOCKS_PER_QUERY)
)
_of_generation = (*_of_source, blocks.c.generation == bindparam("generation"))
_HOLDING = select(blocks).where(
    *_of_generation,
    blocks.c.start
    == select(func.max(blocks.c.start))
    .where(*_of_generation, blocks.c.start <= bindparam("start"))
    .correlate(None)
    .scalar_subquery(),
)
_SOURCE = select(*SOURCE_COLUMNS).where(sources.c.owner == bindparam("owner"), sources.c.id == bindparam("source"))

_codecs = threading.local()


class Chunk(NamedTuple):
    """Whole units of one generation, or a gap."""

    generation: int
    start: int
    end: int
    data: bytes
    gap: int = 0


def compress(data: bytes) -> bytes:
    if not hasattr(_codecs, "compressor"):
        _codecs.compressor = zstandard.ZstdCompressor(write_checksum=True)
    compressed: bytes = _codecs.compressor.compress(data)
    return compressed


def decompress(data: bytes, length: int) -> bytes:
    """Raises ValueError unless `data` is one frame of `length` bytes, and never allocates more than that."""
    if not hasattr(_codecs, "decompressor"):
        _codecs.decompressor = zstandard.ZstdDecompressor()
    try:
        if zstandard.frame_content_size(data) in (length, -1):
            plain: bytes = _codecs.decompressor.decompress(data, max_output_size=length + 1, allow_extra_data=False)
            if len(plain) == length:
                return plain
    except zstandard.ZstdError:
        pass
    raise ValueError(f"the data is not one zstd frame of {length} bytes")


def block_bytes(block: AnyRow) -> bytes:
    try:
        return decompress(block.data, block.length) if block.length else b""
    except ValueError:
        raise StoreError(f"a block of source {block.source:x} is damaged; `asz verify` tells which") from None


def masked_ranges(block: AnyRow) -> list[tuple[int, int]]:
    return msgspec.msgpack.decode(block.masked, type=list[tuple[int, int]]) if block.masked else []


def blocks_from(connection: Connection, owner: str, source: int, position: Position = (0, 0)) -> Iterator[AnyRow]:
    while True:
        where = {"owner": owner, "source": source, "generation": position[0], "start": position[1]}
        page = connection.execute(_FROM_POSITION, where).all()
        yield from page
        if len(page) < BLOCKS_PER_QUERY:
            return
        position = (page[-1].generation, page[-1].start + 1)


def chunks(connection: Connection, owner: str, source: int, position: Position = (0, 0)) -> Iterator[Chunk]:
    return chunks_of(blocks_from(connection, owner, source, position))


def chunks_of(in_order: Iterable[AnyRow]) -> Iterator[Chunk]:
    """Pieces of a record whose end has not landed are left for later."""
    pieces: list[AnyRow] = []
    for block in in_order:
        if pieces and (block.gap or block.generation != pieces[0].generation):
            pieces = []
        end = block.start + block.length
        if block.gap:
            yield Chunk(block.generation, block.start, end, b"", block.gap)
            continue
        pieces.append(block)
        if not block.partial and end > pieces[0].start:
            yield Chunk(block.generation, pieces[0].start, end, b"".join(map(block_bytes, pieces)))
        if not block.partial:
            pieces = []


class UnitReader:
    """Fetches units by location for one request or round. Neighbours share a block, so the last few are kept."""

    def __init__(self, connection: Connection, owner: str) -> None:
        self._connection, self._owner = connection, owner
        self._sources: dict[int, Source] = {}
        self._blocks: OrderedDict[tuple[int, int, int], tuple[AnyRow, bytes]] = OrderedDict()
        self._last: Unit | None = None

    def source(self, source: int) -> Source:
        if source not in self._sources:
            row = self._connection.execute(_SOURCE, {"owner": self._owner, "source": source}).first()
            if row is None:
                raise NotFound("that evidence is not in the store")
            self._sources[source] = Source(*row)
        return self._sources[source]

    def unit(self, location: Location) -> Unit:
        if self._last is None or self._last.location != location:
            end = location.offset + location.length
            pieces = (
                data[max(location.offset - block.start, 0) : end - block.start]
                for block, data in self._spanned(location)
            )
            self._last = Unit(location, b"".join(pieces))
        return self._last

    def masked(self, location: Location) -> list[tuple[int, int]]:
        """The ranges within the unit that were masked, as offsets in its generation."""
        return [
            (offset, length)
            for block, _ in self._spanned(location)
            for offset, length in masked_ranges(block)
            if location.offset < offset + length and offset < location.offset + location.length
        ]

    def _spanned(self, location: Location) -> Iterator[tuple[AnyRow, bytes]]:
        offset = location.offset
        while offset < location.offset + location.length:
            block, data = self._holding(location, offset)
            yield block, data
            offset = block.start + block.length

    def _holding(self, location: Location, offset: int) -> tuple[AnyRow, bytes]:
        for (source, generation, start), held in reversed(self._blocks.items()):
            if source == location.source and generation == location.generation and 0 <= offset - start < len(held[1]):
                return held
        where = {"owner": self._owner, "source": location.source, "generation": location.generation, "start": offset}
        block = self._connection.execute(_HOLDING, where).first()
        if block is None or block.gap or offset >= block.start + block.length:
            raise NotFound("that evidence is not in the store")
        held = self._blocks[location.source, location.generation, block.start] = (block, block_bytes(block))
        if len(self._blocks) > CACHED_BLOCKS:
            self._blocks.popitem(last=False)
        return held
