"""Reads the evidence back: a source from some position on, or the one unit at a location."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator
from itertools import takewhile
from typing import NamedTuple

import msgspec
import zstandard
from sqlalchemy import Connection, bindparam, func, select, tuple_

from asz_assembler.records import Location
from asz_collector.core import units
from asz_collector.core.errors import NotFound
from asz_collector.core.keys import Owned
from asz_collector.core.sources import Source, Unit
from asz_collector.store.schema.evidence import blocks, sources
from asz_collector.store.sql import select_in
from asz_proto.session_data_pb2 import GAP_DAMAGED

BLOCKS_PER_QUERY = 32
CACHED_BLOCKS = 16

Position = tuple[int, int]
"""A generation, and an offset in it."""

Ranges = list[tuple[int, int]]
"""Offsets with their lengths."""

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

noticed_damage: set[Owned] = set()
"""The sources in which this process has found a damaged block.

A reader cannot write to the store, so upkeep records them.
"""


class Damaged(NotFound):
    def __init__(self) -> None:
        super().__init__("that part of the evidence is damaged; run `asz verify` to have the agent resend it")


class Block(NamedTuple):
    """A row of `blocks`."""

    owner: str
    source: int
    generation: int
    start: int
    length: int
    gap: int
    partial: bool
    digest: bytes
    masked: bytes | None
    data: bytes | None

    @property
    def end(self) -> int:
        return self.start + self.length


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
    """Decompresses one frame of exactly `length` bytes, or raises ValueError. It never allocates more than that."""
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


def block_bytes(block: Block) -> bytes:
    try:
        return decompress(block.data or b"", block.length) if block.length else b""
    except ValueError:
        noticed_damage.add((block.owner, block.source))
        raise Damaged from None


def masked_ranges(block: Block) -> Ranges:
    """Returns the masked ranges as offsets in the generation. If their list is damaged, no evidence is lost."""
    try:
        return msgspec.msgpack.decode(block.masked, type=Ranges) if block.masked else []
    except msgspec.DecodeError:
        return []


def encode_ranges(ranges: Iterable[tuple[int, int]]) -> bytes | None:
    return msgspec.msgpack.encode(ordered) if (ordered := sorted(set(ranges))) else None


def blocks_from(connection: Connection, owner: str, source: int, position: Position = (0, 0)) -> Iterator[Block]:
    while True:
        where = {"owner": owner, "source": source, "generation": position[0], "start": position[1]}
        page = connection.execute(_FROM_POSITION, where).all()
        yield from map(Block._make, page)
        if len(page) < BLOCKS_PER_QUERY:
            return
        position = (page[-1].generation, page[-1].start + 1)


def blocks_of_generation(connection: Connection, source: Owned, generation: int) -> Iterator[Block]:
    return takewhile(lambda it: it.generation == generation, blocks_from(connection, *source, (generation, 0)))


def block_at(connection: Connection, source: Owned, generation: int, offset: int) -> Block | None:
    """Returns the last block that begins at or before the offset."""
    where = {"owner": source[0], "source": source[1], "generation": generation, "start": offset}
    row = connection.execute(_HOLDING, where).first()
    return None if row is None else Block(*row)


def generations(connection: Connection, source: Owned) -> list[int]:
    numbers = select(blocks.c.generation).filter_by(owner=source[0], source=source[1]).distinct()
    return sorted(connection.scalars(numbers))


def recorded_gaps(connection: Connection, owner: str, held: Iterable[int]) -> Iterator[Block]:
    gaps = select(blocks).where(blocks.c.owner == owner, blocks.c.gap > 0).order_by(*blocks.primary_key)
    return map(Block._make, select_in(connection, lambda some: gaps.where(blocks.c.source.in_(some)), held))


def chunks(connection: Connection, owner: str, source: int, position: Position = (0, 0)) -> Iterator[Chunk]:
    return chunks_of(blocks_from(connection, owner, source, position))


def in_records(in_order: Iterable[Block]) -> Iterator[list[Block]]:
    """Groups the pieces of a long record; any other block stands alone. The last piece may still be `partial`."""
    pieces: list[Block] = []
    for block in in_order:
        if pieces and (block.gap or block.generation != pieces[0].generation):
            yield pieces
            pieces = []
        pieces.append(block)
        if not block.partial:
            yield pieces
            pieces = []
    if pieces:
        yield pieces


def chunks_of(in_order: Iterable[Block], read: Callable[[Block], bytes] = block_bytes) -> Iterator[Chunk]:
    """Yields whole records. An unfinished long record is left for later, and a damaged block becomes a gap."""
    for pieces in in_records(in_order):
        first, last = pieces[0], pieces[-1]
        place = first.generation, first.start, last.start + last.length
        if first.gap:
            yield Chunk(*place, b"", first.gap)
        elif not last.partial and place[2] > first.start:
            try:
                chunk = Chunk(*place, b"".join(map(read, pieces)))
            except Damaged:
                chunk = Chunk(*place, b"", GAP_DAMAGED)
            yield chunk


def units_of(source: Source, in_order: Iterable[Chunk]) -> Iterator[Unit]:
    for chunk in in_order:
        if not chunk.gap:
            yield from units.split(source, chunk.generation, chunk.start, chunk.data)


def unit_at(connection: Connection, key: Owned, source: Source, location: Location) -> Unit | None:
    """Returns the unit that is exactly at the location, or None."""
    first = block_at(connection, key, location.generation, location.offset)
    # A long record's pieces have to be read from the first.
    while first and (before := block_at(connection, key, first.generation, first.start - 1)) and before.partial:
        first = before
    chunk = next(chunks(connection, *key, (first.generation, first.start)), None) if first else None
    return next((it for it in units_of(source, [chunk] if chunk else []) if it.location == location), None)


class UnitReader:
    """Fetches units by location for one request or round.

    Neighbouring units share a block, so the last few are cached.
    """

    def __init__(self, connection: Connection, owner: str) -> None:
        self._connection, self._owner = connection, owner
        self._sources: dict[int, Source] = {}
        self._blocks: OrderedDict[tuple[int, int, int], tuple[Block, bytes]] = OrderedDict()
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
        """Returns the masked ranges within the unit, as offsets in its generation."""
        return [
            (offset, length)
            for block, _ in self._spanned(location)
            for offset, length in masked_ranges(block)
            if location.offset < offset + length and offset < location.offset + location.length
        ]

    def _spanned(self, location: Location) -> Iterator[tuple[Block, bytes]]:
        offset = location.offset
        while offset < location.offset + location.length:
            block, data = self._holding(location, offset)
            yield block, data
            offset = block.start + block.length

    def _holding(self, location: Location, offset: int) -> tuple[Block, bytes]:
        for (source, generation, start), held in reversed(self._blocks.items()):
            if source == location.source and generation == location.generation and 0 <= offset - start < len(held[1]):
                return held
        block = block_at(self._connection, (self._owner, location.source), location.generation, offset)
        if block is None or block.gap or offset >= block.start + block.length:
            raise NotFound("that evidence is not in the store")
        held = self._blocks[location.source, location.generation, block.start] = (block, block_bytes(block))
        if len(self._blocks) > CACHED_BLOCKS:
            self._blocks.popitem(last=False)
        return held
