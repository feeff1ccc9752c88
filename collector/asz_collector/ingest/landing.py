"""Lands evidence. Once the caller's transaction commits, the bytes are kept and their sessions are queued."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import ColumnElement, Connection, select

from asz_collector.core import units
from asz_collector.core.clock import now_ms
from asz_collector.core.keys import Owned, source_id
from asz_collector.core.sources import Source, Unit
from asz_collector.evidence import reading
from asz_collector.evidence.reading import Position
from asz_collector.ingest.filing import Arrival, Router
from asz_collector.store.base import Store
from asz_collector.store.schema.evidence import blocks, sources, telemetry_ids
from asz_collector.store.sql import select_in
from asz_proto import session_data_pb2 as pb
from asz_proto.ingest_pb2 import Receipt

MAX_BATCH_BYTES = 4 << 20
MAX_RECORD_BYTES = (256 << 20) + MAX_BATCH_BYTES
MAX_OFFSET = 1 << 60
MAX_NAME_BYTES = 600
TELEMETRY_BLOCK_BYTES = 256 << 10
TELEMETRY_RUNTIME = "otlp"

_SOURCES = select(sources)
_AGENT_SHAPES = (pb.SHAPE_LINES, pb.SHAPE_DOCUMENT, pb.SHAPE_ROWS)


class Checked(NamedTuple):
    """A batch with its bytes, or with the reason why it can never be stored."""

    batch: pb.SessionData
    data: bytes = b""
    refusal: str = ""


class Telemetry(NamedTuple):
    """One span or log record, already masked."""

    kind: str  # "trace" or "logs".
    name: str  # The trace id in hex, or the session that the log record names.
    id: bytes  # Equal when it is sent again.
    message: bytes
    masked: Sequence[tuple[int, int]] = ()  # Offsets within `message`.


class _Head(msgspec.Struct):
    """A row of `sources`."""

    owner: str
    id: int
    host: str
    runtime: str
    kind: str
    name: str
    copy: int
    shape: int
    path: str = ""
    generation: int = 0
    size: int = 0
    readable: int = 0
    digest: bytes = b""
    forgotten: bool = False
    modified: int = 0
    pruned: bool = False
    screened: bool = False
    damaged: bool = False

    @property
    def key(self) -> Owned:
        return self.owner, self.id


def check(batch: pb.SessionData) -> Checked:
    """The part of landing that needs no store, to be done before its write lock is taken."""
    key = batch.source
    names = (key.host, key.runtime, key.kind, key.name)
    if not all(names) or any("\x00" in name or len(name.encode()) > MAX_NAME_BYTES for name in names):
        return Checked(batch, refusal=f"host, runtime, kind and name must be 1 to {MAX_NAME_BYTES} bytes, with no NUL")
    if batch.shape not in _AGENT_SHAPES or key.runtime == TELEMETRY_RUNTIME:
        return Checked(batch, refusal="the shape must be lines, document or rows; telemetry is sent as OTLP")
    if batch.offset + batch.length > MAX_OFFSET or len(batch.digest) > 64 or len(batch.path) > 32_768:
        return Checked(batch, refusal="the offset, digest or path is out of range")
    if batch.gap or not batch.length:
        return Checked(batch)
    if batch.length > MAX_BATCH_BYTES:
        return Checked(batch, refusal=f"a batch holds {MAX_BATCH_BYTES} bytes at most")
    try:
        return Checked(batch, reading.decompress(batch.data, batch.length))
    except ValueError as error:
        return Checked(batch, refusal=str(error))


def land(store: Store, owner: str, batches: Sequence[pb.SessionData]) -> list[Receipt]:
    """Lands batches in a durable transaction of their own."""
    checked = [check(batch) for batch in batches]
    with store.write([owner]) as connection:
        return Landing(store, connection).batches([(owner, it) for it in checked])


def source_states(connection: Connection, owner: str, host: str) -> Iterator[pb.SourceState]:
    rows = connection.execute(select(sources).where(sources.c.owner == owner, sources.c.host == host))
    return (_state(_Head(**row._mapping)) for row in rows)


class Landing:
    """One call of `batches` or `telemetry`, inside a transaction that holds the owners' locks."""

    def __init__(self, store: Store, connection: Connection) -> None:
        self._store, self._connection = store, connection
        self._now = now_ms()
        self._heads: dict[Owned, _Head] = {}
        self._blocks: dict[tuple[str, int, int, int], tuple[Any, ...]] = {}
        # For each source that grew: where its unread units begin, and those of its bytes that are at hand.
        self._grown: dict[Owned, tuple[Position, list[tuple[int, int, bytes]] | None]] = {}

    def batches(self, owned: Sequence[tuple[str, Checked]]) -> list[Receipt]:
        """On PostgreSQL, those of many owners take no more statements than those of one."""
        keys = [(owner, it.batch.source) for owner, it in owned]
        ids = [(owner, source_id(key.host, key.runtime, key.kind, key.name, key.copy)) for owner, key in keys]
        self._load(ids)
        receipts = [self._take(source, it) for source, (_, it) in zip(ids, owned, strict=True)]
        self._flush()
        for source, receipt in zip(ids, receipts, strict=True):
            if (head := self._heads.get(source)) and head.forgotten:
                receipt.CopyFrom(Receipt(outcome=Receipt.FORGOTTEN, state=_state(head)))
        return receipts

    def telemetry(self, owner: str, messages: Iterable[Telemetry]) -> set[tuple[str, str]]:
        """Returns the kind and name of each source that is forgotten, whose messages were dropped."""
        grouped: dict[tuple[str, str], list[Telemetry]] = defaultdict(list)
        for message in messages:
            grouped[message.kind, message.name].append(message)
        # A trace can span hosts, so the key of its source names none.
        by_source = {source_id("", TELEMETRY_RUNTIME, *key): group for key, group in grouped.items()}
        self._load((owner, source) for source in by_source)
        seen = self._telemetry_seen(owner, by_source)
        fresh = []
        for source, group in by_source.items():
            new = _Head(owner, source, "", TELEMETRY_RUNTIME, group[0].kind, group[0].name, 0, pb.SHAPE_TELEMETRY)
            head = self._heads.setdefault(new.key, new)
            unseen = {it.id: it for it in reversed(group) if (source, it.id) not in seen and not head.forgotten}
            fresh += [(owner, source, message_id) for message_id in unseen]
            for block in _in_blocks(reversed(unseen.values())):
                self._append_telemetry(head, block)
        self._store.put(self._connection, telemetry_ids, fresh)
        self._flush()
        return {(head.kind, head.name) for head in self._heads.values() if head.forgotten}

    def _load(self, ids: Iterable[Owned]) -> None:
        for row in self._store.select_owned(self._connection, _SOURCES, sources.c.id, ids):
            self._heads[row.owner, row.id] = _Head(*row)

    def _take(self, source: Owned, checked: Checked) -> Receipt:
        batch, key, head = checked.batch, checked.batch.source, self._heads.get(source)
        outcome, reason = Receipt.STORED, checked.refusal or _misfit(head, batch)
        if reason:
            outcome = Receipt.REFUSED
        elif head and head.forgotten:
            outcome = Receipt.FORGOTTEN
        elif _continues(head, batch):
            new = _Head(*source, key.host, key.runtime, key.kind, key.name, key.copy, batch.shape)
            head = self._heads.setdefault(source, new)
            self._append(head, batch, checked.data)
        elif not self._holds(source, batch):
            outcome = Receipt.OUT_OF_STEP
        return Receipt(outcome=outcome, state=_state(head) if head else None, reason=reason)

    def _holds(self, source: Owned, batch: pb.SessionData) -> bool:
        end = (batch.offset + batch.length, batch.digest)
        if row := self._blocks.get((*source, batch.generation, batch.offset)):
            return (row[3] + row[4], row[7]) == end
        stored = select(blocks.c.start + blocks.c.length, blocks.c.digest).where(
            *_blocks_of(source),
            blocks.c.generation == batch.generation,
            blocks.c.start < max(end[0], 1),
        )
        return self._connection.execute(stored.order_by(blocks.c.start.desc()).limit(1)).first() == end

    def _append(self, head: _Head, batch: pb.SessionData, data: bytes) -> None:
        if batch.generation != head.generation:
            head.generation, head.size, head.readable = batch.generation, 0, 0
        start, at_hand = self._grown.setdefault(head.key, ((head.generation, head.readable), []))
        if batch.partial or head.readable < head.size:
            self._grown[head.key] = (start, None)
        elif at_hand is not None and data:
            at_hand.append((batch.generation, batch.offset, data))
        masked = msgspec.msgpack.encode([(it.offset, it.length) for it in batch.masked]) if batch.masked else None
        partial = batch.partial and not batch.gap
        if batch.length or not batch.offset:
            place = (*head.key, batch.generation, batch.offset)
            stored = None if batch.gap else batch.data
            self._blocks[place] = (*place, batch.length, batch.gap, partial, batch.digest, masked, stored)
        head.size, head.digest = batch.offset + batch.length, batch.digest
        head.readable = head.readable if partial else head.size
        head.path = batch.path.replace("\x00", "")
        head.modified = min(batch.modified_ms, self._now) if batch.modified_ms > 0 else self._now

    def _telemetry_seen(self, owner: str, by_source: dict[int, list[Telemetry]]) -> set[tuple[int, bytes]]:
        held = [source for source in by_source if (owner, source) in self._heads]
        query = select(telemetry_ids.c.source, telemetry_ids.c.id).where(telemetry_ids.c.owner == owner)
        # A short source's ids are read whole; a long one is asked only about those that have come now.
        short = {source for source in held if self._heads[owner, source].size < 4 * TELEMETRY_BLOCK_BYTES}
        rows = list(select_in(self._connection, lambda some: query.where(telemetry_ids.c.source.in_(some)), short))
        long = query.where(telemetry_ids.c.source.in_(set(held) - short))
        ids = {message.id for source in set(held) - short for message in by_source[source]}
        rows += select_in(self._connection, lambda some: long.where(telemetry_ids.c.id.in_(some)), ids)
        return {(row.source, row.id) for row in rows}

    def _append_telemetry(self, head: _Head, messages: list[Telemetry]) -> None:
        data = units.frame(message.message for message in messages)
        batch = pb.SessionData(offset=head.size, length=len(data), data=reading.compress(data))
        offset = head.size
        for message in messages:
            offset += units.LENGTH_PREFIX
            batch.masked.extend(pb.ByteRange(offset=offset + start, length=length) for start, length in message.masked)
            offset += len(message.message)
        self._append(head, batch, data)

    def _flush(self) -> None:
        self._store.put(self._connection, blocks, list(self._blocks.values()))
        heads = [self._heads[source] for source in self._grown]
        # An empty file, or the first piece of a long line, says nothing of any session yet.
        ready = [
            head for head in heads if (head.generation, head.readable) > self._grown[head.key][0] or head.generation
        ]
        arrivals = [Arrival(head.owner, _source(head), self._new_units(head), head.modified) for head in ready]
        for forgotten in Router(self._store, self._connection).file(arrivals):
            self._heads[forgotten].forgotten = True
            generation, offset = self._grown[forgotten][0]
            self._connection.execute(
                blocks.delete().where(
                    *_blocks_of(forgotten), blocks.c.generation >= generation, blocks.c.start >= offset
                )
            )
        self._store.put(self._connection, sources, [msgspec.structs.astuple(head) for head in heads])

    def _new_units(self, head: _Head) -> Iterator[Unit]:
        source, (start, at_hand) = _source(head), self._grown[head.key]
        stored = reading.chunks(self._connection, *head.key, start)
        pieces = ((it.generation, it.start, it.data) for it in stored if not it.gap) if at_hand is None else at_hand
        for generation, offset, data in pieces:
            yield from units.split(source, generation, offset, data)


def _blocks_of(source: Owned) -> tuple[ColumnElement[bool], ...]:
    return blocks.c.owner == source[0], blocks.c.source == source[1]


def _continues(head: _Head | None, batch: pb.SessionData) -> bool:
    if head is None or batch.generation > head.generation:
        return batch.offset == 0
    follows = batch.previous_digest == head.digest or not head.size
    return batch.generation == head.generation and batch.offset == head.size and follows


def _misfit(head: _Head | None, batch: pb.SessionData) -> str:
    if head is None or batch.gap:
        return ""
    if head.shape != batch.shape:
        return "a source keeps its shape"
    if _continues(head, batch) and batch.offset and head.size + batch.length - head.readable > MAX_RECORD_BYTES:
        return "one record is longer than 256 MiB"
    return ""


def _in_blocks(messages: Iterable[Telemetry]) -> Iterator[list[Telemetry]]:
    block: list[Telemetry] = []
    size = 0
    for message in messages:
        block.append(message)
        size += len(message.message)
        if size >= TELEMETRY_BLOCK_BYTES:
            yield block
            block, size = [], 0
    if block:
        yield block


def _source(head: _Head) -> Source:
    return Source(head.id, head.host, head.runtime, head.kind, head.name, head.copy, head.shape, head.path)


def _state(head: _Head) -> pb.SourceState:
    return pb.SourceState(
        source=pb.SourceKey(host=head.host, runtime=head.runtime, kind=head.kind, name=head.name, copy=head.copy),
        generation=head.generation,
        size=head.size,
        digest=head.digest,
        path=head.path,
        forgotten=head.forgotten,
        partial=head.readable < head.size,
    )
