"""Lands evidence. Once the caller's transaction commits, the bytes are kept and their sessions are queued."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from hashlib import sha256
from itertools import chain
from typing import NamedTuple

from sqlalchemy import Connection

from asz_agent import attributes
from asz_collector.core import units
from asz_collector.core.clock import is_plausible, now_ms
from asz_collector.core.keys import NO_OWNER, Owned, source_id
from asz_collector.core.sources import Unit
from asz_collector.dialects.telemetry import LOGS
from asz_collector.evidence import adoptions, damage, fingerprints, heads, reading, writing
from asz_collector.evidence.fingerprints import Fingerprint
from asz_collector.evidence.heads import Head
from asz_collector.evidence.reading import Block, Position
from asz_collector.ingest import filing, removing, screening, shared_sources
from asz_collector.ingest.filing import Arrival, Router
from asz_collector.store import erasure
from asz_collector.store.base import Store
from asz_proto import session_data_pb2 as pb
from asz_proto.ingest_pb2 import Receipt

MAX_BATCH_BYTES = 4 << 20
MAX_RECORD_BYTES = (256 << 20) + MAX_BATCH_BYTES
MAX_OFFSET = 1 << 60
MAX_NAME_BYTES = 600
TELEMETRY_BLOCK_BYTES = 256 << 10
TELEMETRY_RUNTIME = "otlp"
PRUNED = "pruned"  # The reason in the receipt for bytes that were stored once, and are not taken again.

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
    id: bytes  # The same each time the message is sent.
    message: bytes
    masked: Sequence[tuple[int, int]] = ()  # Offsets within `message`.


@dataclass
class _Growth:
    """What a call adds to a source."""

    unread: Position  # Where its unread units begin.
    has_stored_pieces: bool  # The unread units begin with stored pieces of a long record.
    blocks: list[Block] = field(default_factory=list)
    decompressed: dict[bytes | None, bytes] = field(default_factory=dict)  # The decompressed bytes of each block.


def check(batch: pb.SessionData) -> Checked:
    """Validates and decompresses a batch. This needs no store, so it is done before the write lock is taken."""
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


def new_head(owner: str, batch: pb.SessionData) -> Head:
    key = batch.source
    names = key.host, key.runtime, key.kind, key.name, key.copy
    return Head(owner, source_id(*names), *names, batch.shape)


def block_of(source: Owned, batch: pb.SessionData) -> Block:
    masked = reading.encode_ranges((it.offset, it.length) for it in batch.masked) if batch.masked else None
    partial, data = batch.partial and not batch.gap, None if batch.gap else batch.data
    return Block(*source, batch.generation, batch.offset, batch.length, batch.gap, partial, batch.digest, masked, data)


def source_states(connection: Connection, owner: str, host: str) -> Iterator[pb.SourceState]:
    held = adoptions.heads_of_host(connection, host) if owner == NO_OWNER else []
    by_id = {head.id: head for head in (*held, *heads.of_owner(connection, owner, host))}
    return (_state_to_send_from(connection, head) for head in by_id.values())


class Landing:
    """One call of `batches` or `telemetry`, inside a transaction that holds the owners' locks."""

    def __init__(self, store: Store, connection: Connection) -> None:
        self._store, self._connection = store, connection
        self._now = now_ms()
        self._heads: dict[Owned, Head] = {}
        self._grown: dict[Owned, _Growth] = {}

    def batches(self, owned: Sequence[tuple[str, Checked]]) -> list[Receipt]:
        """Lands the batches. On PostgreSQL, the batches of many owners take no more statements than those of one."""
        new = [new_head(owner, it.batch) for owner, it in owned]
        self._load(
            [
                (head, units.split(head.source, 0, it.batch.offset, it.data))
                for head, (_, it) in zip(new, owned, strict=True)
            ]
        )
        stored = set(self._heads)
        receipts = [self._take(head, it) for head, (_, it) in zip(new, owned, strict=True)]
        for source, (_, it) in zip(new, owned, strict=True):
            if it.batch.attributes and (head := self._heads.get(source.key)):
                self._label(head, it.batch.attributes, is_stored=head.key in stored)
        self._flush()
        for source, receipt in zip(new, receipts, strict=True):
            if (head := self._heads.get(source.key)) and head.forgotten:
                receipt.CopyFrom(Receipt(outcome=Receipt.FORGOTTEN, state=_state(head)))
        return receipts

    def telemetry(self, owner: str, messages: Iterable[Telemetry]) -> set[tuple[str, str]]:
        """Lands spans and log records.

        Returns the kind and name of each forgotten source, whose messages were dropped.
        """
        grouped: dict[tuple[str, str], list[Telemetry]] = defaultdict(list)
        for message in messages:
            grouped[message.kind, message.name].append(message)
        # A trace can span hosts, so the key of its source names none.
        new = [
            Head(owner, source_id("", TELEMETRY_RUNTIME, *key), "", TELEMETRY_RUNTIME, *key, 0, pb.SHAPE_TELEMETRY)
            for key in grouped
        ]
        self._load([(head, _units_in(head, grouped[head.kind, head.name])) for head in new])
        coming = {head.id: [it.id for it in grouped[head.kind, head.name]] for head in new}
        seen = set()
        for holder in {head.owner for head in self._heads.values()}:
            held = [head for head in self._heads.values() if head.owner == holder]
            seen |= writing.ids_held(self._connection, holder, held, coming)
        fresh = []
        for head in [self._heads.setdefault(it.key, it) for it in new]:
            group = reversed(grouped[head.kind, head.name])
            unseen = {it.id: it for it in group if (head.id, it.id) not in seen and not head.forgotten}
            fresh += [(*head.key, message_id) for message_id in unseen]
            for block in _in_blocks(reversed(unseen.values())):
                self._append_telemetry(head, block)
        self._flush()
        writing.put_ids(self._store, self._connection, (it for it in fresh if not self._heads[it[:2]].forgotten))
        return {(head.kind, head.name) for head in self._heads.values() if head.forgotten}

    def _load(self, coming: Sequence[tuple[Head, Iterable[Unit]]]) -> None:
        """Loads the sources' heads. An ownerless source goes to the owner who adopted its session."""
        store, connection = self._store, self._connection
        self._heads = heads.load(store, connection, (head.key for head, _ in coming))
        unknown = [(head, found) for head, found in coming if head.owner == NO_OWNER and head.key not in self._heads]
        if unknown and adoptions.exist(connection):
            arrivals = [Arrival(NO_OWNER, head.source, found, 0) for head, found in unknown]
            adopters = filing.adopters_of(store, connection, arrivals)
            for head, _ in unknown:
                head.owner = adopters.get(head.id, NO_OWNER)
            self._heads |= heads.load(store, connection, ((owner, source) for source, owner in adopters.items()))

    def _take(self, new: Head, checked: Checked) -> Receipt:
        batch, head = checked.batch, self._heads.get(new.key)
        outcome, reason = Receipt.STORED, checked.refusal or _refusal_reason(head, batch)
        if reason:
            outcome = Receipt.REFUSED
        elif head and head.forgotten:
            outcome = Receipt.FORGOTTEN
        elif _continues(head, batch):
            head = self._heads.setdefault(new.key, new)
            self._append(head, batch, checked.data)
        elif head:
            return self._take_again(head, checked)
        else:
            outcome = Receipt.OUT_OF_STEP
        return Receipt(outcome=outcome, state=_state(head) if head else None, reason=reason)

    def _label(self, head: Head, pairs: Iterable[str], *, is_stored: bool) -> None:
        """Adds attributes to a source, even if the batch is already stored, since another agent on that machine may
        have been first.
        """
        held = dict.fromkeys(filter(attributes.is_valid, (*head.attributes.split("\n"), *pairs)))
        merged = "\n".join(sorted(list(held)[: attributes.MAX_ATTRIBUTES]))
        if merged != head.attributes and not head.forgotten:
            head.attributes = merged
            if is_stored:
                heads.put(self._store, self._connection, [head])
                filing.derive_again(self._store, self._connection, head)

    def _take_again(self, head: Head, checked: Checked) -> Receipt:
        """Handles a batch that adds nothing to the end of its source."""
        batch, growth = checked.batch, self._grown.get(head.key)
        if head.damaged:
            self._mend(head, checked)
        end = batch.offset + batch.length
        new = (it for it in (growth.blocks if growth else ()) if (it.generation, it.end) == (batch.generation, end))
        block = next(new, None) or reading.block_at(self._connection, head.key, batch.generation, max(end - 1, 0))
        if block is None and batch.generation < head.generation:
            block = next(reading.blocks_from(self._connection, *head.key, (batch.generation, 0)), None)
        is_pruned = (
            block is not None
            and block.gap == pb.GAP_PRUNED
            and (batch.generation, end) <= (block.generation, block.end)
        )
        is_held = block is not None and (block.generation, block.end, block.digest) == (
            batch.generation,
            end,
            batch.digest,
        )
        return Receipt(
            outcome=Receipt.STORED if is_held or is_pruned else Receipt.OUT_OF_STEP,
            state=_state_to_send_from(self._connection, head),
            reason=PRUNED if is_pruned else "",
        )

    def _mend(self, head: Head, checked: Checked) -> None:
        store, connection = self._store, self._connection
        if not (mended := damage.mend(store, connection, head, checked.batch, checked.data)):
            return
        # A sender whose file no longer has those bytes is not asked again.
        head.damaged = all(mended.values()) and any(damage.damaged_blocks(connection, head))
        heads.put(store, connection, [head])
        if any(mended.values()):
            filing.derive_again(store, connection, head)

    def _append(self, head: Head, batch: pb.SessionData, data: bytes) -> None:
        if batch.generation != head.generation:
            head.generation, head.size, head.readable, head.damaged = batch.generation, 0, 0, False
        growth = self._grown.get(head.key) or _Growth((head.generation, head.readable), head.readable < head.size)
        self._grown[head.key] = growth
        block = block_of(head.key, batch)
        if batch.length or not batch.offset:
            growth.blocks.append(block)
            growth.decompressed[block.data] = data
        head.size, head.digest = block.end, batch.digest
        head.readable = head.readable if block.partial else head.size
        head.damaged |= batch.gap == pb.GAP_DAMAGED
        head.path = batch.path.replace("\x00", "")
        head.modified = min(batch.modified_ms, self._now) if is_plausible(batch.modified_ms, self._now) else self._now

    def _append_telemetry(self, head: Head, messages: list[Telemetry]) -> None:
        data = units.frame(message.message for message in messages)
        batch = pb.SessionData(offset=head.size, length=len(data), data=reading.compress(data))
        offset = head.size
        for message in messages:
            offset += units.LENGTH_PREFIX
            batch.masked.extend(pb.ByteRange(offset=offset + start, length=length) for start, length in message.masked)
            offset += len(message.message)
        self._append(head, batch, data)

    def _flush(self) -> None:
        """Files the new records and writes them.

        Blocks are written last, so those of a forgotten session never reach the disk.
        """
        store, connection = self._store, self._connection
        grown = [self._heads[source] for source in self._grown]
        suspects = [
            it for it in grown if it.screened or it.pruned or screening.is_in_opening(self._grown[it.key].blocks)
        ]
        for source, known in fingerprints.bearing_on(connection, suspects).items():
            if known:
                self._screen(self._heads[source], known)
        arrivals = [
            Arrival(it.owner, it.source, self._new_units(it), it.modified) for it in grown if self._has_new_records(it)
        ]
        router = Router(store, connection)
        for source in router.file(arrivals, are_stored=False):
            self._heads[source].forgotten = True
        for head in (it for it in grown if it.forgotten):
            head.path, head.attributes, growth = "", "", self._grown.pop(head.key)
            if growth.has_stored_pieces and writing.delete(connection, head.key, growth.unread):
                erasure.schedule(connection)
        writing.put(store, connection, (block for growth in self._grown.values() for block in growth.blocks))
        heads.put(store, connection, grown)
        logs = [it for it in grown if it.shape == pb.SHAPE_TELEMETRY and it.kind == LOGS]
        mixed = [self._heads[it] for it in router.partly_forgotten] + shared_sources.logs_of_cut_traces(
            connection, logs
        )
        removing.remove_forgotten_spans(store, connection, mixed)

    def _screen(self, head: Head, known: list[Fingerprint]) -> None:
        store, connection, growth = self._store, self._connection, self._grown[head.key]
        head.forgotten = screening.is_forgotten(store, connection, head, growth.blocks, known)
        pruned = [it.key for it in known if not it.forgotten]
        # Bytes that follow a source's own pruned bytes are new, unless another copy of the file had got further.
        repeats = any(it != head.key for it in pruned) or any(not it.start for it in growth.blocks)
        head.screened |= bool(pruned) and repeats
        if head.screened and not head.forgotten and not all(it.partial for it in growth.blocks):
            blocks = list(self._unread_blocks(head))
            growth.blocks = list(screening.without(fingerprints.pruned_records(connection, pruned), head, blocks))
            if growth.has_stored_pieces:
                growth.has_stored_pieces = False
                writing.delete(connection, head.key, growth.unread)
                erasure.schedule(connection)

    def _has_new_records(self, head: Head) -> bool:
        """Says whether a source has new records.

        An empty file, the first piece of a long line and pruned bytes have none.
        """
        growth = self._grown[head.key]
        if growth.blocks and all(it.gap == pb.GAP_PRUNED for it in growth.blocks):
            head.pruned |= not any(not it.gap for it in reading.blocks_from(self._connection, *head.key))
        elif not all(it.partial or it.gap == pb.GAP_PRUNED for it in growth.blocks):
            head.pruned = False
        return head.has_records and bool((head.generation, head.readable) > growth.unread or head.generation)

    def _unread_blocks(self, head: Head) -> Iterator[Block]:
        growth = self._grown[head.key]
        stored = reading.blocks_from(self._connection, *head.key, growth.unread) if growth.has_stored_pieces else ()
        return chain(stored, growth.blocks)

    def _new_units(self, head: Head) -> Iterator[Unit]:
        decompressed = self._grown[head.key].decompressed
        chunks = reading.chunks_of(
            self._unread_blocks(head), lambda it: decompressed.get(it.data) or reading.block_bytes(it)
        )
        return reading.units_of(head.source, chunks)


def _units_in(head: Head, messages: list[Telemetry]) -> Iterator[Unit]:
    yield from units.split(head.source, 0, 0, units.frame(it.message for it in messages))


def _continues(head: Head | None, batch: pb.SessionData) -> bool:
    if head is None or batch.generation > head.generation:
        return batch.offset == 0
    follows = batch.previous_digest == head.digest or not head.size
    return batch.generation == head.generation and batch.offset == head.size and follows


def _refusal_reason(head: Head | None, batch: pb.SessionData) -> str:
    if head is None or batch.gap:
        return ""
    if head.shape != batch.shape:
        return "the shape of a source cannot change"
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


def _state_to_send_from(connection: Connection, head: Head) -> pb.SourceState:
    """Returns the state to report. It ends before a damaged block, so that the sender resends the block if it can."""
    state = _state(head)
    if head.damaged and (block := next(damage.damaged_blocks(connection, head, head.generation), None)):
        before = reading.block_at(connection, head.key, head.generation, block.start - 1)
        state.size, state.digest = block.start, before.digest if before else sha256().digest()
        state.partial = before.partial if before else head.shape == pb.SHAPE_DOCUMENT
    return state


def _state(head: Head) -> pb.SourceState:
    return pb.SourceState(
        source=pb.SourceKey(host=head.host, runtime=head.runtime, kind=head.kind, name=head.name, copy=head.copy),
        generation=head.generation,
        size=head.size,
        digest=head.digest,
        path=head.path,
        forgotten=head.forgotten,
        partial=head.readable < head.size,
    )
