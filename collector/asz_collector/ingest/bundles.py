"""A bundle is sessions' evidence in one file: a line of magic, then Session Data messages, each after its length."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import IO

from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.logs.v1.logs_pb2 import ResourceLogs
from opentelemetry.proto.trace.v1.trace_pb2 import ResourceSpans
from sqlalchemy import Connection, select

from asz_agent.privacy.redaction import Masker
from asz_collector.core import units
from asz_collector.core.errors import AszError
from asz_collector.core.keys import SessionKey
from asz_collector.core.sources import Source
from asz_collector.dialects.telemetry import LOGS
from asz_collector.evidence import reading
from asz_collector.ingest import landing, otlp_messages
from asz_collector.store.base import Store
from asz_collector.store.schema.base import of_session
from asz_collector.store.schema.evidence import sources
from asz_collector.store.schema.structure import routes
from asz_collector.store.sql import AnyRow
from asz_proto import session_data_pb2 as pb
from asz_proto.ingest_pb2 import Receipt

MAGIC = b"asz bundle 1\n"
MAX_MESSAGE_BYTES = 128 << 20
COMMIT_BYTES = 16 << 20
_AS_IT_IS = Masker(enabled=False)

Preparation = Callable[[Store, str, list[landing.Checked]], None]
"""Is given the first batches of sources, before they land."""


def export(connection: Connection, session: SessionKey | None) -> Iterator[bytes]:
    """The pieces of the bundle of one session or, for None, of everything."""
    query = select(sources).where(~sources.c.forgotten).order_by(*sources.primary_key)
    if session is not None:
        held = select(routes.c.source).where(of_session(routes, session))
        query = query.where(sources.c.owner == session.owner, sources.c.id.in_(held))
    yield MAGIC
    for source in connection.execute(query).all():
        for batch in batches_of(connection, source):
            yield units.frame([batch.SerializeToString()])
    yield units.frame([b""])  # So that a file which was cut short is not taken for a whole one.


def batches_of(connection: Connection, source: AnyRow) -> Iterator[pb.SessionData]:
    """The batches that would land a row of `sources` again."""
    key = pb.SourceKey(host=source.host, runtime=source.runtime, kind=source.kind, name=source.name, copy=source.copy)
    digest = b""
    for block in reading.blocks_from(connection, source.owner, source.id):
        yield pb.SessionData(
            source=key,
            shape=source.shape,
            path=source.path,
            modified_ms=source.modified,
            generation=block.generation,
            offset=block.start,
            length=block.length,
            gap=block.gap,
            partial=block.partial,
            previous_digest=digest if block.start else b"",
            digest=block.digest,
            masked=[pb.ByteRange(offset=offset, length=length) for offset, length in reading.masked_ranges(block)],
            data=block.data or b"",
        )
        digest = block.digest


def read(file: IO[bytes]) -> Iterator[pb.SessionData]:
    if file.read(len(MAGIC)) != MAGIC:
        raise AszError("this is no asz bundle; make one with `asz export --format bundle`")
    while len(prefix := file.read(units.LENGTH_PREFIX)) == units.LENGTH_PREFIX:
        if not (length := int.from_bytes(prefix, "big")):
            return
        if length > MAX_MESSAGE_BYTES or len(message := file.read(length)) < length:
            break
        try:
            yield pb.SessionData.FromString(message)
        except DecodeError:
            break
    raise AszError("the bundle is damaged or cut short; import a whole copy, which adds only what is missing")


def land(store: Store, owner: str, batches: Iterable[pb.SessionData], prepare: Preparation) -> Counter[str]:
    """Counts the batches by outcome. Landing the same ones again changes nothing."""
    outcomes: Counter[str] = Counter()
    for some in in_commits(batches):
        prepare(store, owner, [landing.check(it) for it in some if not it.offset])
        with store.write([owner]) as connection:
            outcomes += land_in(store, connection, owner, some)
    return outcomes


def land_in(store: Store, connection: Connection, owner: str, batches: list[pb.SessionData]) -> Counter[str]:
    files = [landing.check(it) for it in batches if it.shape != pb.SHAPE_TELEMETRY]
    receipts = landing.Landing(store, connection).batches([(owner, it) for it in files])
    outcomes = Counter(Receipt.Outcome.Name(it.outcome).lower() for it in receipts)
    messages = []
    for batch in (it for it in batches if it.shape == pb.SHAPE_TELEMETRY):
        try:
            messages += list(_telemetry(batch))
            outcomes["stored"] += 1
        except (ValueError, DecodeError):
            outcomes["refused"] += 1
    landing.Landing(store, connection).telemetry(owner, messages)
    return outcomes


def in_commits(batches: Iterable[pb.SessionData]) -> Iterator[list[pb.SessionData]]:
    some, size = [], 0
    for batch in batches:
        some.append(batch)
        size += 1000 + (0 if batch.gap else batch.length)
        if size >= COMMIT_BYTES:
            yield some
            some, size = [], 0
    yield some


def _telemetry(batch: pb.SessionData) -> Iterator[landing.Telemetry]:
    """Spans go through the receiver's own splitting, which tells those that the store has already."""
    source = Source(0, "", landing.TELEMETRY_RUNTIME, batch.source.kind, batch.source.name, 0, pb.SHAPE_TELEMETRY)
    data = reading.decompress(batch.data, min(batch.length, MAX_MESSAGE_BYTES))
    for unit in units.split(source, 0, batch.offset, data):
        if source.kind == LOGS:
            logs = ExportLogsServiceRequest(resource_logs=[ResourceLogs.FromString(unit.data)])
            taken = otlp_messages.log_records(logs, _AS_IT_IS, MAX_MESSAGE_BYTES)
        else:
            spans = ExportTraceServiceRequest(resource_spans=[ResourceSpans.FromString(unit.data)])
            taken = otlp_messages.spans(spans, _AS_IT_IS, MAX_MESSAGE_BYTES)
        start, end = unit.location.offset, unit.location.offset + unit.location.length
        masked = [(it.offset - start, it.length) for it in batch.masked if start <= it.offset < end]
        yield from (message._replace(masked=masked) for message in taken.messages)
