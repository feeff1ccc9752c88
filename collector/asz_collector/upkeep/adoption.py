"""Gives an owner what was stored without one, so that history is not doubled when tokens come into use."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import chain

from msgspec.structs import replace
from sqlalchemy import Connection, select

from asz_collector.annotations import storage
from asz_collector.core.keys import NO_OWNER, SessionKey
from asz_collector.core.sources import SessionName
from asz_collector.evidence import adoptions, fingerprints, heads, reading, tombstones, transfer
from asz_collector.evidence.heads import Head
from asz_collector.evidence.reading import Block
from asz_collector.ingest import filing, landing, openings, removing
from asz_collector.ingest.landing import Checked
from asz_collector.ingest.openings import OPENING_BYTES, Opening
from asz_collector.pipeline import rebuilding
from asz_collector.pipeline.dropping import drop_derived
from asz_collector.store.base import Store
from asz_collector.store.distribution import may_hold_ownerless
from asz_collector.store.schema.base import delete_session
from asz_collector.store.schema.structure import aliases, pending, routes
from asz_proto.session_data_pb2 import SHAPE_DOCUMENT


def adopt(store: Store, owner: str, host: str | None = None) -> int:
    """Moves every session that has no owner, or those of one host. Returns how many."""
    with store.write([owner, NO_OWNER]) as connection:
        held = list(heads.of_owner(connection, NO_OWNER, host))
        # An early tombstone does not record which host it is for.
        bans = tombstones.of_owner(connection, NO_OWNER).items()
        wanted = {session: is_early for session, is_early in bans if is_early or host is None}
        _hand_over_bans(store, connection, owner, [it for it in held if it.forgotten], wanted)
    return sum(_move(store, owner, it.id) for it in held if not it.forgotten)


def may_claim(owner: str, checked: Sequence[Checked]) -> bool:
    return owner != NO_OWNER and any(it.data and it.batch.offset < OPENING_BYTES for it in checked)


def adopt_resent(store: Store, owner: str, checked: Sequence[Checked]) -> None:
    """Gives a sender the ownerless sessions whose files it proves to have, by sending their first bytes."""
    sent: dict[tuple[int, int], list[Block]] = defaultdict(list)
    for batch in (it.batch for it in checked if may_claim(owner, [it])):
        key = landing.new_head(owner, batch).key
        sent[key[1], batch.generation].append(landing.block_of(key, batch))
    if not sent:
        return
    with store.read() as connection:
        if not may_hold_ownerless(connection):
            return
        held = heads.load(store, connection, ((NO_OWNER, source) for source, _ in sent))
        claims = [
            (source, *_claim(store, connection, head, owner, blocks))
            for (source, _), blocks in sent.items()
            if (head := held.get((NO_OWNER, source))) and not head.forgotten
        ]
    if forgotten := [it for it in held.values() if it.forgotten]:
        with store.write([owner]) as connection:
            _hand_over_bans(store, connection, owner, forgotten, {})
    for source, is_proved, shows_all in claims:
        if is_proved or shows_all:
            _move(store, owner, source, with_future=is_proved)


def _claim(store: Store, connection: Connection, head: Head, owner: str, new: list[Block]) -> tuple[bool, bool]:
    """Returns whether the blocks prove ownership, and whether they are all of a session that has no conversation."""
    earlier = reading.blocks_of_generation(connection, (owner, head.id), new[0].generation) if new[0].start else ()
    opening = Opening.of(chain((it for it in earlier if it.start < new[0].start), new))
    marks = [
        mark
        for it in fingerprints.bearing_on(connection, [head])[head.key]
        if it.key == head.key
        for mark in it.marks.marks
    ]
    filed = filing.sessions_of(store, connection, [head.key])
    if filed:
        marks += openings.marks_of(connection, head, min(filed.values()), head.generation)
    borne = [it for it in marks if opening.bears(it)]
    is_all = len(filed) == 1 == len(heads.of_session(connection, *filed)) and head.shape != SHAPE_DOCUMENT
    return any(it.proves_ownership for it in borne), is_all and not head.generation and head.size in (
        it.length for it in borne
    )


def _hand_over_bans(
    store: Store, connection: Connection, owner: str, forgotten: Sequence[Head], more: dict[int, bool]
) -> None:
    """Copies tombstones to the owner, except for sessions that the owner holds a separate copy of."""
    former = fingerprints.former_routes_of(store, connection, (it.key for it in forgotten))
    banned = {row.session: False for row in former} | more
    filed = store.select_owned(connection, select(routes.c.session), routes.c.session, ((owner, it) for it in banned))
    live = {row.session for row in filed}
    for early in (False, True):
        keys = (SessionKey(owner, it) for it, is_early in banned.items() if is_early == early and it not in live)
        tombstones.add(store, connection, keys, early=early)
    theirs = heads.load(store, connection, ((owner, it.id) for it in forgotten))
    heads.put(store, connection, (replace(it, owner=owner) for it in forgotten if (owner, it.id) not in theirs))


def _move(store: Store, owner: str, source: int, *, with_future: bool = True) -> int:
    """Moves the sessions that share this source together, unless the owner has forgotten one of them."""
    with store.write([owner, NO_OWNER]) as connection:
        filed, names, held = _family(store, connection, source)
        theirs = heads.load(store, connection, ((owner, it.id) for it in held))
        is_banned = tombstones.among(store, connection, (SessionKey(owner, key.session) for key in names))
        if is_banned or any(it.forgotten for it in theirs.values()):
            return 0
        numbers = [*(key.session for key in names), *(it.id for it in held)]
        for key, name in names.items():
            numbers += connection.scalars(select(aliases.c.alias).where(removing.is_alias_of(NO_OWNER, name)))
            _unfile(store, connection, key, name)
            storage.move(store, connection, key, SessionKey(owner, key.session))
        for key, name in filing.sessions_of(store, connection, theirs).items():
            rebuilding.derive_again(store, connection, key, name)
        moved = [transfer.move(store, connection, it, owner) for it in held]
        arrivals = [rebuilding.arrival(connection, owner, it.source, it.modified) for it in moved if it.has_records]
        filing.Router(store, connection).file(arrivals)
        adoptions.add(store, connection, numbers if with_future else (), owner)
    return filed


def _family(store: Store, connection: Connection, source: int) -> tuple[int, dict[SessionKey, SessionName], list[Head]]:
    """Returns how many sessions are tied to the source, their names with the pruned ones, and all their sources."""
    former = fingerprints.former_routes_of(store, connection, [(NO_OWNER, source)])
    names = {SessionKey(NO_OWNER, it.session): SessionName(it.runtime, it.native_id) for it in former}
    filed = filing.sharing_sources(
        store, connection, [*names, *filing.sessions_of(store, connection, [(NO_OWNER, source)])]
    )
    names |= filed
    keys = {(NO_OWNER, source), *(it.key for key in filed for it in heads.of_session(connection, key))}
    keys |= {it for key, name in names.items() for it in fingerprints.former_sources(connection, key, name)}
    return len(filed), names, [it for it in heads.load(store, connection, keys).values() if not it.forgotten]


def _unfile(store: Store, connection: Connection, key: SessionKey, name: SessionName) -> None:
    drop_derived(store, connection, key, name.runtime)
    delete_session(connection, (routes, pending), key)
    connection.execute(aliases.delete().where(removing.is_alias_of(key.owner, name)))
