"""Applies today's masking to evidence that is already stored."""

from collections.abc import Callable, Iterator

import msgspec
from opentelemetry.proto.logs.v1.logs_pb2 import ResourceLogs
from opentelemetry.proto.trace.v1.trace_pb2 import ResourceSpans
from sqlalchemy import Connection, select

from asz_agent.privacy.redaction import Masker
from asz_collector.core import units
from asz_collector.core.sources import Source
from asz_collector.dialects.telemetry import LOGS
from asz_collector.evidence import reading
from asz_collector.ingest import otlp_masking
from asz_collector.pipeline import rebuilding
from asz_collector.pipeline.live import Rules
from asz_collector.store.base import Store
from asz_collector.store.schema.base import meta
from asz_collector.store.schema.evidence import blocks, sources
from asz_collector.store.sql import AnyRow
from asz_proto.session_data_pb2 import SHAPE_TELEMETRY

Ranges = list[tuple[int, int]]


def remask(store: Store, rules: Rules, masker: Masker, progress: Callable[[int, int], None] = lambda *_: None) -> int:
    """Returns how many secrets it masked. Then all is queued for assembly: titles and the index held them too."""
    with store.read() as connection:
        held = connection.execute(select(sources.c.owner, *reading.SOURCE_COLUMNS).where(~sources.c.forgotten)).all()
    count = 0
    for done, (owner, *fields) in enumerate(held):
        with store.write([owner]) as connection:
            found = sum(
                _mask(store, connection, it, Source(*fields), masker) for it in _records(connection, owner, fields[0])
            )
            if found:
                # If this process dies before the rebuild below, the next one to open the store does it.
                connection.execute(meta.delete().where(meta.c.name == "derivation"))
        count += found
        progress(done + 1, len(held))
    rebuilding.catch_up_with_version(store, rules)
    return count


def _records(connection: Connection, owner: str, source: int) -> Iterator[list[AnyRow]]:
    """Blocks, with the pieces of one long record together, since a secret can lie across two."""
    pieces: list[AnyRow] = []
    for block in reading.blocks_from(connection, owner, source):
        if pieces and (block.gap or block.generation != pieces[0].generation or not pieces[-1].partial):
            yield pieces
            pieces = []
        if block.length and not block.gap:
            pieces.append(block)
    if pieces:
        yield pieces


def _mask(store: Store, connection: Connection, pieces: list[AnyRow], source: Source, masker: Masker) -> int:
    before, origin = b"".join(map(reading.block_bytes, pieces)), pieces[0].start
    after, ranges = _mask_telemetry(source, before, masker) if source.shape == SHAPE_TELEMETRY else masker.mask(before)
    if after == before:
        return 0
    for block in pieces:
        start, end = block.start - origin, block.start - origin + block.length
        added = {(origin + offset, length) for offset, length in ranges if offset < end and start < offset + length}
        masked = msgspec.msgpack.encode(sorted(added.union(reading.masked_ranges(block))))
        row = {**block._mapping, "masked": masked, "data": reading.compress(after[start:end])}
        store.put(connection, blocks, [tuple(row.values())])
    return len(ranges)


def _mask_telemetry(source: Source, data: bytes, masker: Masker) -> tuple[bytes, Ranges]:
    messages, ranges = [], []
    for unit in units.split(source, 0, 0, data):
        message = ResourceLogs.FromString(unit.data) if source.kind == LOGS else ResourceSpans.FromString(unit.data)
        masked, found = otlp_masking.masked(message, masker)
        messages.append(masked)
        ranges += [(unit.location.offset + offset, length) for offset, length in found]
    return units.frame(messages), ranges
