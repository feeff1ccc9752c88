"""Writes and imports bundles, which hold the evidence of sessions in one file.

A bundle has a magic line, then length-prefixed Session Data messages, then an empty message. Annotations follow in the
same framing, as JSON, where the first release does not look.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import IO

import msgspec
from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.logs.v1.logs_pb2 import ResourceLogs
from opentelemetry.proto.trace.v1.trace_pb2 import ResourceSpans
from sqlalchemy import Connection

from asz_agent.privacy.redaction import Masker
from asz_agent.shipping.bundle import MAGIC
from asz_assembler.records import Location
from asz_collector.access.visibility import Visibility
from asz_collector.annotations import bundle
from asz_collector.core import units
from asz_collector.core.errors import AszError
from asz_collector.core.keys import NO_OWNER, Owned, SessionKey
from asz_collector.core.sources import Source
from asz_collector.dialects.telemetry import LOGS
from asz_collector.evidence import adoptions, damage, filed, heads, reading
from asz_collector.evidence.heads import Head
from asz_collector.ingest import landing, masking, otlp_messages, shared_sources
from asz_collector.store.base import Store
from asz_proto import session_data_pb2 as pb
from asz_proto.ingest_pb2 import Receipt

MAX_MESSAGE_BYTES = 128 << 20
COMMIT_BYTES = 16 << 20
_END = units.frame([b""])
_CUT_SHORT = "the bundle is damaged or cut short; import a complete copy, which adds only what is missing"

Preparation = Callable[[Store, str, list[landing.Checked]], None]
"""A function that is called with the batches of files before they land."""


def export(connection: Connection, session: SessionKey | None) -> Iterator[bytes]:
    """Yields the bundle of one session, which holds no record of any other. With None, it yields the whole store."""
    if session is None:
        return _bundle(connection, ((head, ()) for head in heads.held(connection)), [None])
    return export_some(connection, [session])


def export_some(
    connection: Connection, sessions: Sequence[SessionKey], whole_files_for: Visibility | None = None
) -> Iterator[bytes]:
    """Yields the bundle of these sessions, without the records of other sessions that share their sources.

    Files stay as their client wrote them if `whole_files_for` is a reader who sees all of their owner's sessions.
    """
    return _bundle(connection, _sources_of(connection, sessions, whole_files_for), sessions)


def _sources_of(
    connection: Connection, sessions: Sequence[SessionKey], whole_files_for: Visibility | None
) -> Iterator[tuple[Head, Collection[Location]]]:
    """Yields each source once, with the records to leave out of it."""
    ids, done = filed.native_ids(connection, sessions), set[Owned]()
    for key in sessions:
        held = [it for it in heads.of_session(connection, key) if it.key not in done]
        done.update(it.key for it in held)
        if whole_files_for and whole_files_for.includes_owner(key.owner):
            foreign = shared_sources.foreign_telemetry(connection, held, ids[key.owner])
        else:
            foreign = shared_sources.foreign_records(connection, held, ids[key.owner])
        yield from ((head, foreign) for head in held)


def _bundle(
    connection: Connection, sources: Iterable[tuple[Head, Collection[Location]]], sessions: Sequence[SessionKey | None]
) -> Iterator[bytes]:
    yield MAGIC
    for head, left_out in sources:
        for batch in _batches_of(connection, head, left_out):
            yield units.frame([batch.SerializeToString()])
    yield _END  # This marker shows that the file was not truncated.
    if annotated := [it for session in sessions for it in bundle.pack(connection, session)]:
        yield units.frame(annotated) + _END


def _batches_of(connection: Connection, head: Head, left_out: Collection[Location]) -> Iterator[pb.SessionData]:
    """Yields the batches that would land the source again. A record with a damaged piece becomes a gap."""
    key = pb.SourceKey(host=head.host, runtime=head.runtime, kind=head.kind, name=head.name, copy=head.copy)
    digest = b""
    for pieces in reading.in_records(reading.blocks_from(connection, *head.key)):
        is_damaged = any(map(damage.is_damaged, pieces))
        for block in shared_sources.without(head.source, pieces, left_out):
            yield pb.SessionData(
                source=key,
                shape=head.shape,  # type: ignore[arg-type]
                path=head.path,
                attributes=head.attributes.split("\n") if head.attributes else (),
                modified_ms=head.modified,
                generation=block.generation,
                offset=block.start,
                length=block.length,
                gap=pb.GAP_DAMAGED if is_damaged else block.gap,  # type: ignore[arg-type]
                partial=block.partial,
                previous_digest=digest if block.start else b"",
                digest=block.digest,
                masked=_byte_ranges(block),
                data=b"" if is_damaged else block.data or b"",
            )
            digest = block.digest


def _byte_ranges(block: reading.Block) -> list[pb.ByteRange]:
    return [pb.ByteRange(offset=offset, length=length) for offset, length in reading.masked_ranges(block)]


def read(file: IO[bytes]) -> Iterator[pb.SessionData]:
    if file.read(len(MAGIC)) != MAGIC:
        raise AszError("this is not an asz bundle; make one with `asz export --format bundle`")
    try:
        yield from map(pb.SessionData.FromString, _messages(file))
    except DecodeError:
        raise AszError(_CUT_SHORT) from None


def _messages(file: IO[bytes], *, is_optional: bool = False) -> Iterator[bytes]:
    while len(prefix := file.read(units.LENGTH_PREFIX)) == units.LENGTH_PREFIX:
        if not (length := int.from_bytes(prefix, "big")):
            return
        if length > MAX_MESSAGE_BYTES or len(message := file.read(length)) < length:
            break
        is_optional = False
        yield message
    if prefix or not is_optional:
        raise AszError(_CUT_SHORT)


def land(
    store: Store, owner: str, batches: Iterable[pb.SessionData], prepare: Preparation, masker: Masker
) -> Counter[str]:
    """Lands a bundle's batches, and counts them by outcome. Landing the same ones again changes nothing."""
    outcomes: Counter[str] = Counter()
    for some in _in_commits(_masked(batches, masker)):
        files = [landing.check(it) for it in some if it.shape != pb.SHAPE_TELEMETRY]
        prepare(store, owner, files)
        with store.write([owner]) as connection:
            receipts = landing.Landing(store, connection).batches([(owner, it) for it in files])
            outcomes.update(map(_outcome, receipts))
            outcomes += _land_telemetry(store, connection, owner, some, masker)
    return outcomes


def land_annotations(store: Store, owner: str, file: IO[bytes], masker: Masker) -> None:
    """Stores the annotations that follow the batches. Call it after `land`."""
    for message in _messages(file, is_optional=True):
        try:
            name, found = bundle.unpack(message, masker)
        except msgspec.DecodeError:
            raise AszError(_CUT_SHORT) from None
        number = SessionKey.of(owner, *name).session
        with store.read() as connection:
            holder = owner or adoptions.adopters(store, connection, [number]).get(number, NO_OWNER)
        with store.write([holder]) as connection:
            bundle.land(store, connection, SessionKey(holder, number), found)


def _outcome(receipt: Receipt) -> str:
    return landing.PRUNED if receipt.reason == landing.PRUNED else Receipt.Outcome.Name(receipt.outcome).lower()


def _masked(batches: Iterable[pb.SessionData], masker: Masker) -> Iterator[pb.SessionData]:
    """Masks the batches. A long record is masked as a whole, so its pieces are held until the last one arrives."""
    pieces: list[pb.SessionData] = []
    for batch in batches:
        batch.attributes[:] = [masker.mask(it.encode())[0].decode(errors="replace") for it in batch.attributes]
        is_other = pieces and (
            batch.gap or (batch.source, batch.generation) != (pieces[0].source, pieces[0].generation)
        )
        if is_other or sum(it.length for it in pieces) > landing.MAX_RECORD_BYTES:
            yield from _masked_record(pieces, masker)
            pieces = []
        pieces.append(batch)
        if batch.gap or not batch.partial:
            yield from _masked_record(pieces, masker)
            pieces = []
    yield from _masked_record(pieces, masker)


def _masked_record(pieces: list[pb.SessionData], masker: Masker) -> list[pb.SessionData]:
    """Masks the pieces of one record. What cannot be read is passed on, and landing refuses it."""
    if not pieces or any(
        it.gap or it.shape == pb.SHAPE_TELEMETRY or it.length > landing.MAX_BATCH_BYTES for it in pieces
    ):
        return pieces
    head = landing.new_head(NO_OWNER, pieces[0])
    with suppress(reading.Damaged):
        secrets, blocks = masking.masked(head.source, [landing.block_of(head.key, it) for it in pieces], masker)
        if secrets:
            for batch, block in zip(pieces, blocks, strict=True):
                batch.data = block.data or b""
                batch.ClearField("masked")
                batch.masked.extend(_byte_ranges(block))
    return pieces


def _land_telemetry(
    store: Store, connection: Connection, owner: str, batches: list[pb.SessionData], masker: Masker
) -> Counter[str]:
    messages, sources, outcomes = [], [], Counter[str]()
    for batch in (it for it in batches if it.shape == pb.SHAPE_TELEMETRY and not it.gap):
        try:
            messages += list(_telemetry(batch, masker))
            sources.append((batch.source.kind, batch.source.name))
        except (ValueError, DecodeError):
            outcomes["refused"] += 1
    forgotten = landing.Landing(store, connection).telemetry(owner, messages)
    return outcomes + Counter("forgotten" if it in forgotten else "stored" for it in sources)


def _in_commits(batches: Iterable[pb.SessionData]) -> Iterator[list[pb.SessionData]]:
    some, size = [], 0
    for batch in batches:
        some.append(batch)
        size += 1000 + (0 if batch.gap else batch.length)
        if size >= COMMIT_BYTES:
            yield some
            some, size = [], 0
    yield some


def _telemetry(batch: pb.SessionData, masker: Masker) -> Iterator[landing.Telemetry]:
    """Splits spans as the OTLP receiver does, which gives them the ids that show which are already stored."""
    source = Source(0, "", landing.TELEMETRY_RUNTIME, batch.source.kind, batch.source.name, 0, pb.SHAPE_TELEMETRY)
    data = reading.decompress(batch.data, min(batch.length, MAX_MESSAGE_BYTES))
    for unit in units.split(source, 0, batch.offset, data):
        if source.kind == LOGS:
            logs = ExportLogsServiceRequest(resource_logs=[ResourceLogs.FromString(unit.data)])
            taken = otlp_messages.log_records(logs, masker, MAX_MESSAGE_BYTES)
        else:
            spans = ExportTraceServiceRequest(resource_spans=[ResourceSpans.FromString(unit.data)])
            taken = otlp_messages.spans(spans, masker, MAX_MESSAGE_BYTES)
        start, end = unit.location.offset, unit.location.offset + unit.location.length
        masked = [(it.offset - start, it.length) for it in batch.masked if start <= it.offset < end]
        yield from (message._replace(masked=[*masked, *message.masked]) for message in taken.messages)
