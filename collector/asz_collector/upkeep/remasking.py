"""Applies today's masking to evidence that is already stored."""

from collections.abc import Callable, Iterator

import msgspec
from opentelemetry.proto.logs.v1.logs_pb2 import ResourceLogs
from opentelemetry.proto.trace.v1.trace_pb2 import ResourceSpans
from sqlalchemy import Connection, select

from asz_agent.privacy.redaction import Masker
from asz_collector.core import units
from asz_collector.core.keys import SessionKey
from asz_collector.core.sources import SessionName, Source
from asz_collector.dialects.telemetry import LOGS
from asz_collector.evidence import reading
from asz_collector.ingest import otlp_masking
from asz_collector.pipeline import rebuilding
from asz_collector.projections.rules import Rules
from asz_collector.store.base import Store
from asz_collector.store.schema.evidence import blocks, sources
from asz_collector.store.schema.structure import routes
from asz_collector.store.sql import AnyRow
from asz_proto.session_data_pb2 import SHAPE_TELEMETRY

Ranges = list[tuple[int, int]]


def remask(store: Store, rules: Rules, masker: Masker, progress: Callable[[int, int], None] = lambda *_: None) -> int:
    """Returns how many secrets it masked. Their sessions are derived again: titles and the index held them too."""
    with store.read() as connection:
        held = connection.execute(select(sources.c.owner, *reading.SOURCE_COLUMNS).where(~sources.c.forgotten)).all()
    count = 0
    for done, (owner, *fields) in enumerate(held):
        with store.write([owner]) as connection:
            masked = [_masked(it, Source(*fields), masker) for it in _records(connection, owner, fields[0])]
            if found := sum(secrets for secrets, _ in masked):
                filed = select(*routes.c["session", "runtime", "native_id"]).where(routes.c.source == fields[0])
                for session, *name in connection.execute(filed.where(routes.c.owner == owner)).all():
                    rebuilding.derive_again(store, connection, SessionKey(owner, session), SessionName(*name))
                store.put(connection, blocks, [row for _, rows in masked for row in rows])
        count += found
        progress(done + 1, len(held))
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


def _masked(pieces: list[AnyRow], source: Source, masker: Masker) -> tuple[int, list[tuple[object, ...]]]:
    """How many secrets they hold, and their rows without them."""
    before, origin = b"".join(map(reading.block_bytes, pieces)), pieces[0].start
    after, ranges = _mask_telemetry(source, before, masker) if source.shape == SHAPE_TELEMETRY else masker.mask(before)
    if after == before:
        return 0, []
    rows = []
    for block in pieces:
        start, end = block.start - origin, block.start - origin + block.length
        added = {(origin + offset, length) for offset, length in ranges if offset < end and start < offset + length}
        masked = msgspec.msgpack.encode(sorted(added.union(reading.masked_ranges(block))))
        row = {**block._mapping, "masked": masked, "data": reading.compress(after[start:end])}
        rows.append(tuple(row.values()))
    return len(ranges), rows


def _mask_telemetry(source: Source, data: bytes, masker: Masker) -> tuple[bytes, Ranges]:
    messages, ranges = [], []
    for unit in units.split(source, 0, 0, data):
        message = ResourceLogs.FromString(unit.data) if source.kind == LOGS else ResourceSpans.FromString(unit.data)
        masked, found = otlp_masking.masked(message, masker)
        messages.append(masked)
        ranges += [(unit.location.offset + offset, length) for offset, length in found]
    return units.frame(messages), ranges
