"""Applies today's masking to the evidence and the annotations that are already stored."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from msgspec.structs import replace
from sqlalchemy import Connection, select

from asz_agent.privacy.redaction import Masker
from asz_collector.annotations import storage
from asz_collector.evidence import heads, reading, writing
from asz_collector.evidence.heads import Head
from asz_collector.evidence.reading import Block
from asz_collector.ingest import filing, masking
from asz_collector.pipeline import rebuilding
from asz_collector.store import erasure
from asz_collector.store.base import Store
from asz_collector.store.schema.base import meta, of_session
from asz_collector.store.schema.structure import sessions

_CONTEXT_BYTES = 32
_SHOWN_BYTES = 4


@dataclass
class Found:
    secrets: int = 0
    example: str = ""


@dataclass
class Preview:
    secrets: int = 0  # A trace can belong to several sessions, so this can be less than the sum over them.
    sessions: defaultdict[str, Found] = field(default_factory=lambda: defaultdict(Found))

    def add(self, sessions: Iterable[str], secrets: int, example: str) -> None:
        self.secrets += secrets
        for session in sessions:
            found = self.sessions[session]
            found.secrets += secrets
            found.example = found.example or example


def preview(store: Store, masker: Masker, progress: Callable[[int, int], None]) -> Preview:
    """Returns what `remask` would change."""
    found = Preview()
    with store.read() as connection:
        held = heads.held(connection)
        for done, head in enumerate(held, 1):
            changes = [(secrets, _example(old, new)) for secrets, old, new in _changes(connection, head, masker)]
            if ranges := masker.mask(head.attributes.encode())[1]:
                changes.append((len(ranges), "in an attribute"))
            names = filing.sessions_of(store, connection, [head.key]).values() if changes else ()
            for secrets, example in changes:
                found.add((it.id for it in names), secrets, example)
            progress(done, len(held))
        for key in storage.annotated(connection):
            annotations = storage.of(connection, key, with_derived=False)
            if secrets := sum(storage.masked(it, masker) != it for it in annotations):
                name = connection.scalar(select(sessions.c.native_id).where(of_session(sessions, key)))
                found.add([name] if name else [], secrets, "in an annotation")
    return found


def _example(before: list[Block], after: list[Block]) -> str:
    """Returns the first new mask with the text before it. A long secret keeps its first bytes, to identify it."""
    old, new = (b"".join(map(reading.block_bytes, blocks)) for blocks in (before, after))
    ranges = sorted((offset - before[0].start, size) for it in after for offset, size in reading.masked_ranges(it))
    start, size = next(((at, size) for at, size in ranges if old[at : at + size] != new[at : at + size]), (0, 0))
    lead = new[max(start - _CONTEXT_BYTES, 0) : start].rpartition(b"\n")[2]
    shown = min(_SHOWN_BYTES, size // 4)
    return (lead + old[start : start + shown] + b"*" * min(size - shown, 8)).decode(errors="ignore")


def remask(store: Store, masker: Masker, progress: Callable[[int, int], None] = lambda *_: None) -> int:
    """Masks the stored secrets and counts them. Their sessions are derived again, as titles and the index held them."""
    with store.read() as connection:
        held, annotated = heads.held(connection), storage.annotated(connection)
    count = 0
    for done, head in enumerate(held):
        with store.write([head.owner]) as connection:
            changed = []
            for secrets, _, blocks in _changes(connection, head, masker):
                changed += blocks
                count += secrets
            overwrite(store, connection, head, changed)
            count += _mask_attributes(store, connection, head, masker)
        progress(done + 1, len(held))
    for key in annotated:
        with store.write([key.owner]) as connection:
            count += storage.remask(store, connection, key, masker)
    with store.write() as connection:
        connection.execute(meta.delete().filter_by(name="remask"))
    return count


def _mask_attributes(store: Store, connection: Connection, head: Head, masker: Masker) -> int:
    """Masks the attributes that an agent gave the source. The source may have grown since `head` was read."""
    current = heads.load(store, connection, [head.key])[head.key] if head.attributes else head
    masked, ranges = masker.mask(current.attributes.encode())
    if ranges:
        derive_again(store, connection, current)
        heads.put(store, connection, [replace(current, attributes=masked.decode(errors="replace"))])
    return len(ranges)


def _changes(connection: Connection, head: Head, masker: Masker) -> Iterator[tuple[int, list[Block], list[Block]]]:
    """Yields, for each run of blocks that holds secrets: their number, the blocks, and the masked blocks."""
    for pieces in reading.in_records(reading.blocks_from(connection, *head.key)):
        if pieces[0].gap:
            continue
        with suppress(reading.Damaged):
            secrets, blocks = masking.masked(head.source, pieces, masker)
            if secrets:
                yield secrets, list(pieces), blocks


def overwrite(store: Store, connection: Connection, head: Head, changed: list[Block]) -> None:
    if changed:
        derive_again(store, connection, head)
        writing.put(store, connection, changed)


def derive_again(store: Store, connection: Connection, head: Head) -> None:
    """Queues a source's sessions to be derived again. Call it before text is taken out of the source's blocks."""
    for key, name in filing.sessions_of(store, connection, [head.key]).items():
        rebuilding.derive_again(store, connection, key, name)
    erasure.schedule(connection)
