"""Gives an owner what was stored without one, so that history is not doubled when tokens come into use."""

from collections.abc import Iterable, Sequence

from sqlalchemy import Connection, select

from asz_collector.core.keys import NO_OWNER, SessionKey, source_id
from asz_collector.evidence import reading
from asz_collector.ingest import bundles
from asz_collector.ingest.landing import Checked
from asz_collector.pipeline.dropping import drop_derived
from asz_collector.store.base import Store
from asz_collector.store.schema.base import of_session
from asz_collector.store.schema.evidence import blocks, sources, telemetry_ids, tombstones
from asz_collector.store.schema.structure import aliases, pending, routes
from asz_collector.store.sql import select_in

# A claim must show this much of a source's start, or all of it: enough to hold ids that cannot be guessed.
PROOF_BYTES = 4096


def adopt(store: Store, owner: str, host: str | None = None) -> int:
    """Moves every session that has no owner, or those of one host. Returns how many."""
    query = select(sources).where(sources.c.owner == NO_OWNER, *([sources.c.host == host] if host else []))
    with store.read() as connection:
        held = connection.execute(query).all()
    with store.write([owner, NO_OWNER]) as connection:
        store.put(connection, sources, [(owner, *row[1:]) for row in held if row.forgotten], update="forgotten = true")
        forgotten = connection.scalars(select(tombstones.c.session).where(tombstones.c.owner == NO_OWNER))
        store.put(connection, tombstones, [(owner, session, False) for session in forgotten])
    return _move(store, owner, [row.id for row in held])


def adopt_resent(store: Store, owner: str, checked: Sequence[Checked]) -> None:
    """An agent that sends the first bytes of a source with no owner has that file, and gets the session."""
    starts = {_id_of(it): it.data for it in checked if it.data and not it.batch.offset}
    if owner == NO_OWNER or not starts:
        return
    ownerless = select(sources).where(sources.c.owner == NO_OWNER)
    with store.read() as connection:
        found = list(select_in(connection, lambda some: ownerless.where(sources.c.id.in_(some)), starts))
        proven = [row.id for row in found if _begins_with(connection, row.id, row.generation, starts[row.id])]
    if forgotten := [(owner, *row[1:]) for row in found if row.forgotten]:
        with store.write([owner]) as connection:
            store.put(connection, sources, forgotten, update="forgotten = sources.forgotten")
    _move(store, owner, proven)


def _id_of(checked: Checked) -> int:
    key = checked.batch.source
    return source_id(key.host, key.runtime, key.kind, key.name, key.copy)


def _begins_with(connection: Connection, source: int, generation: int, sent: bytes) -> bool:
    stored = b""
    for chunk in reading.chunks(connection, NO_OWNER, source, (generation, 0)):
        if len(stored := stored + chunk.data) >= PROOF_BYTES:
            break
    return bool(stored) and sent.startswith(stored[:PROOF_BYTES])


def _move(store: Store, owner: str, source_ids: Iterable[int]) -> int:
    moved = 0
    for source in source_ids:
        with store.write([owner, NO_OWNER]) as connection:
            moved += _move_sessions_of(store, connection, owner, source)
    return moved


def _move_sessions_of(store: Store, connection: Connection, owner: str, source: int) -> int:
    """Sessions that share a source move together."""
    filed = select(routes).where(routes.c.owner == NO_OWNER)
    held = {source}
    while True:
        sessions = filed.with_only_columns(routes.c.session).where(routes.c.source.in_(held))
        linked = connection.execute(filed.where(routes.c.session.in_(sessions))).all()
        if (reached := {row.source for row in linked}) <= held:
            break
        held |= reached
    names = {(SessionKey(NO_OWNER, row.session), row.runtime, row.native_id) for row in linked}
    for key, runtime, native_id in names:
        drop_derived(store, connection, key, runtime)
        for table in (routes, pending):
            connection.execute(table.delete().where(of_session(table, key)))
        target = aliases.c.runtime == runtime, aliases.c.native_id == native_id
        connection.execute(aliases.delete().where(aliases.c.owner == NO_OWNER, *target))
    these = sources.c.owner == NO_OWNER, sources.c.id.in_(held), ~sources.c.forgotten
    for row in connection.execute(select(sources).where(*these)).all():
        for some in bundles.in_commits(bundles.batches_of(connection, row)):
            bundles.land_in(store, connection, owner, some)
    for table in (blocks, telemetry_ids):
        connection.execute(table.delete().where(table.c.owner == NO_OWNER, table.c.source.in_(held)))
    connection.execute(sources.delete().where(*these))
    return len(names)
