"""Removes the evidence of a session, and keeps fingerprints that recognise it if it is sent again."""

from collections.abc import Iterable

from msgspec.structs import replace
from sqlalchemy import ColumnElement, Connection, and_, select

from asz_collector.annotations import storage
from asz_collector.core.keys import NO_OWNER, SessionKey
from asz_collector.core.sources import SessionName
from asz_collector.evidence import fingerprints, heads, reading, tombstones, writing
from asz_collector.evidence.heads import Head
from asz_collector.evidence.reading import Block
from asz_collector.ingest import openings, shared_sources
from asz_collector.store import erasure, queue
from asz_collector.store.base import Store
from asz_collector.store.schema.base import delete_session, of_session
from asz_collector.store.schema.forwarding import forwarded
from asz_collector.store.schema.structure import aliases, routes, sessions
from asz_proto.session_data_pb2 import GAP_PRUNED, SHAPE_TELEMETRY


def is_alias_of(owner: str, name: SessionName) -> ColumnElement[bool]:
    return and_(aliases.c.owner == owner, aliases.c.runtime == name.runtime, aliases.c.native_id == name.id)


def forget(store: Store, connection: Connection, owner: str, name: SessionName) -> dict[int, bool]:
    """Forgets the session for good.

    For each of its sources, returns whether it stays because another session shares it.
    """
    key = SessionKey.of(owner, *name)
    # Aliases are derived, so their names get tombstones of their own, which outlast a rebuild.
    other_names = connection.scalars(select(aliases.c.alias).where(is_alias_of(owner, name)))
    tombstones.add(store, connection, [key, *(SessionKey(owner, it) for it in other_names)])
    connection.execute(aliases.delete().where(is_alias_of(owner, name)))
    pruned = fingerprints.former_sources(connection, key, name)
    held, shared = _unfile(store, connection, key, name, heads.load(store, connection, pruned).values())
    holders = select(sessions.c.owner).filter_by(native_id=name.id, runtime=name.runtime)
    spared = [it for it in connection.scalars(holders) if it != owner and NO_OWNER in (it, owner)]
    for head in (it for it in held if it.id not in shared):
        fingerprints.add(store, connection, head, _marks(connection, head, name, spared), (), forgotten=True)
        writing.delete(connection, head.key)
        writing.delete_ids(connection, head.key)
        heads.put(store, connection, [replace(head, forgotten=True, path="", attributes="", damaged=False)])
    remove_forgotten_spans(store, connection, (it for it in held if it.id in shared))
    return {head.id: head.id in shared for head in held}


def remove_forgotten_spans(store: Store, connection: Connection, held: Iterable[Head]) -> None:
    """Removes forgotten sessions from the traces that they share, and queues the sessions that remain in those."""
    for head in (it for it in held if it.shape == SHAPE_TELEMETRY):
        changed = [it.id for it in shared_sources.remove_forgotten(store, connection, head)]
        filed = select(routes.c.runtime, routes.c.native_id).filter_by(owner=head.owner).distinct()
        names = connection.execute(filed.where(routes.c.source.in_(changed))).all()
        requests = [queue.Request(head.owner, SessionName(*it), head.modified, stale=True) for it in names]
        queue.enqueue(store, connection, requests)


def forget_on_arrival(store: Store, connection: Connection, owner: str, name: SessionName) -> None:
    """Forgets a session that new data shows to be a forgotten one. The pipeline then deletes its derived rows."""
    key = SessionKey.of(owner, *name)
    if connection.scalar(select(routes.c.source).where(of_session(routes, key))) is None:
        tombstones.add(store, connection, [key])
    else:
        forget(store, connection, owner, name)
        queue.enqueue(store, connection, [queue.Request(owner, name, stale=True)])


def prune(store: Store, connection: Connection, owner: str, name: SessionName) -> None:
    """Replaces each source by one gap, after which its sender continues. Span ids stay, so no span is stored again."""
    held, shared = _unfile(store, connection, SessionKey.of(owner, *name), name)
    for head in (it for it in held if it.id not in shared):
        units = reading.units_of(head.source, reading.chunks(connection, *head.key))
        records = [it for unit in units for it in fingerprints.pruned_digests(unit.data)]
        fingerprints.add(store, connection, head, _marks(connection, head, name, []), records, forgotten=False)
        writing.delete(connection, head.key)
        gap = Block(*head.key, head.generation, 0, head.size, GAP_PRUNED, False, head.digest, None, None)
        writing.put(store, connection, [gap])
        heads.put(store, connection, [replace(head, readable=head.size, pruned=True, damaged=False, attributes="")])


def _unfile(
    store: Store, connection: Connection, key: SessionKey, name: SessionName, more: Iterable[Head] = ()
) -> tuple[list[Head], set[int]]:
    """Detaches the session from its sources. Returns them, and the ids of those that other sessions share."""
    held = {it.id: it for it in (*more, *heads.of_session(connection, key))}
    delete_session(connection, [routes, forwarded], key)
    storage.remove(connection, key)
    erasure.schedule(connection)
    still_filed = select(routes.c.source).where(routes.c.owner == key.owner, routes.c.source.in_(held))
    shared = set(connection.scalars(still_filed))
    fingerprints.add_former_routes(store, connection, (it.key for it in held.values() if it.id not in shared), name)
    return list(held.values()), shared


def _marks(connection: Connection, head: Head, name: SessionName, spared: list[str]) -> fingerprints.Marks:
    generations = reading.generations(connection, head.key)
    marks = [mark for generation in generations for mark in openings.marks_of(connection, head, name, generation)]
    return fingerprints.Marks(marks, spared)
