"""The digests and session ids that are kept of a forgotten or pruned source. They hold no text."""

from collections import defaultdict
from collections.abc import Collection, Container, Iterable, Iterator
from hashlib import blake2b
from typing import NamedTuple

import msgspec
from sqlalchemy import Connection, select

from asz_collector.core.keys import NO_OWNER, Owned, SessionKey, digest
from asz_collector.core.sources import SessionName
from asz_collector.evidence.heads import Head
from asz_collector.evidence.reading import Ranges
from asz_collector.store.base import Store
from asz_collector.store.distribution import may_hold_ownerless
from asz_collector.store.schema.evidence import fingerprints, former_routes
from asz_collector.store.sql import AnyRow, select_in

RECORD_DIGEST_BYTES = 8
_OUTLINE_BYTES = 128  # Enough to hold an id or a time.
_MASK = b"****"

_FORMER = select(former_routes)
_BRIEF = select(*fingerprints.c["owner", "source", "name", "forgotten", "marks"])


class Mark(msgspec.Struct, frozen=True, array_like=True):
    """A digest of the first bytes of a generation."""

    length: int
    masked: Ranges
    digest: bytes
    names_session: bool  # The bytes include conversation, so a source with the same start is the same session.
    proves_ownership: bool  # The bytes are also too many to guess.
    record: bytes = b""  # The digest of that first record of the conversation, which a rewritten file can hold too.


class Marks(msgspec.Struct, frozen=True):
    marks: list[Mark]
    spared: list[str] = []  # Other owners who had the session when it was forgotten, and keep it.


class Fingerprint(NamedTuple):
    key: Owned
    forgotten: bool
    marks: Marks


def name_of(head: Head) -> int:
    return digest(head.runtime, head.kind, head.name)


def record_digest(record: bytes) -> bytes:
    return blake2b(record, digest_size=RECORD_DIGEST_BYTES).digest()


def pruned_digests(record: bytes) -> set[bytes]:
    """Returns the digests that identify a pruned record, also if it is masked differently when it comes again."""
    return {record_digest(record), _outline(record, b"new"), *([_outline(record, b"old")] if _MASK in record else [])}


def is_pruned(record: bytes, digests: Container[bytes]) -> bool:
    known = (record_digest(record), _outline(record, b"old"), *([_outline(record, b"new")] if _MASK in record else []))
    return any(it in digests for it in known)


def _outline(record: bytes, which_is_masked: bytes) -> bytes:
    return record_digest(b"%s %d %s" % (which_is_masked, len(record), record[:_OUTLINE_BYTES]))


def add(
    store: Store, connection: Connection, head: Head, marks: Marks, records: Iterable[bytes], *, forgotten: bool
) -> None:
    """Stores a source's fingerprint, together with what an earlier pruning left."""
    row = connection.execute(select(fingerprints).filter_by(owner=head.owner, source=head.id)).first()
    earlier = msgspec.msgpack.decode(row.marks, type=Marks).marks if row else []
    packed = msgspec.msgpack.encode(Marks(earlier + [it for it in marks.marks if it not in earlier], marks.spared))
    digests = b"" if forgotten else b"".join(_split(row.records if row else b"").union(records))
    store.put(connection, fingerprints, [(*head.key, name_of(head), forgotten, packed, digests)])


def bearing_on(connection: Connection, heads: Collection[Head]) -> dict[Owned, list[Fingerprint]]:
    """Returns the fingerprints that have each source's name and either its owner or none. Ownerless sources get all."""
    owners = {head.owner for head in heads}
    holders = {NO_OWNER, *owners} if owners and may_hold_ownerless(connection) else owners
    query = _BRIEF if NO_OWNER in owners else _BRIEF.where(fingerprints.c.owner.in_(holders))
    named = defaultdict(list)
    for row in select_in(connection, lambda some: query.where(fingerprints.c.name.in_(some)), set(map(name_of, heads))):
        marks = msgspec.msgpack.decode(row.marks, type=Marks)
        named[row.name].append(Fingerprint((row.owner, row.source), row.forgotten, marks))
    return {
        head.key: [
            it for it in named.get(name_of(head), ()) if head.owner == NO_OWNER or it.key[0] in (NO_OWNER, head.owner)
        ]
        for head in heads
    }


def pruned_records(connection: Connection, sources: Iterable[Owned]) -> set[bytes]:
    queries = (select(fingerprints.c.records).filter_by(owner=owner, source=source) for owner, source in sources)
    return _split(b"".join(connection.scalar(query) or b"" for query in queries))


def hand_over(store: Store, connection: Connection, head: Head, owner: str) -> None:
    """Copies what is kept of a source to the owner who takes it."""
    for row in connection.execute(select(fingerprints).filter_by(owner=head.owner, source=head.id)).all():
        marks, theirs = msgspec.msgpack.decode(row.marks, type=Marks), msgspec.structs.replace(head, owner=owner)
        add(store, connection, theirs, marks, _split(row.records), forgotten=row.forgotten)
    store.put(connection, former_routes, [(owner, *row[1:]) for row in former_routes_of(store, connection, [head.key])])


def copy_forgotten(store: Store, old: Connection, new: Connection, owner: str) -> None:
    """Copies from another store what is kept of one owner's forgotten sources."""
    rows = old.execute(select(fingerprints).filter_by(owner=owner, forgotten=True)).all()
    store.put(new, fingerprints, list(map(tuple, rows)))
    forgotten = {row.source for row in rows}
    routed = old.execute(_FORMER.filter_by(owner=owner))
    store.put(new, former_routes, [tuple(row) for row in routed if row.source in forgotten])


def add_former_routes(store: Store, connection: Connection, held: Iterable[Owned], name: SessionName) -> None:
    rows = [(owner, source, SessionKey.of(owner, *name).session, *name) for owner, source in held]
    store.put(connection, former_routes, rows)


def former_routes_of(store: Store, connection: Connection, sources: Iterable[Owned]) -> Iterator[AnyRow]:
    return store.select_owned(connection, _FORMER, former_routes.c.source, sources)


def former_routes_named(connection: Connection, native_id: str) -> list[AnyRow]:
    return list(connection.execute(_FORMER.filter_by(native_id=native_id)))


def former_sources(connection: Connection, session: SessionKey, name: SessionName) -> list[Owned]:
    return [
        (it.owner, it.source) for it in former_routes_named(connection, name.id) if (it.owner, it.session) == session
    ]


def _split(digests: bytes) -> set[bytes]:
    return {digests[at : at + RECORD_DIGEST_BYTES] for at in range(0, len(digests), RECORD_DIGEST_BYTES)}
