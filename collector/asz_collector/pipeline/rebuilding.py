"""Drops what is derived and queues the evidence again."""

from collections.abc import Iterator

from sqlalchemy import Connection

from asz_collector.core import units
from asz_collector.core.clock import now_ms
from asz_collector.core.keys import SessionKey
from asz_collector.core.sources import SessionName, Source, Unit
from asz_collector.evidence import filed, reading
from asz_collector.ingest.filing import Arrival, Router, annotations_following
from asz_collector.pipeline.dropping import drop_derived, own_tables
from asz_collector.projections.registry import PROJECTIONS
from asz_collector.projections.rules import Rules, store_rules
from asz_collector.store import queue
from asz_collector.store.base import Store
from asz_collector.store.schema.base import delete_session, of_session
from asz_collector.store.schema.structure import aliases, pending, routes


def rebuild(store: Store, rules: Rules) -> None:
    """Drops all derived data and queues it again. Tombstones are evidence, so what was forgotten stays forgotten."""
    with store.read() as connection:
        owners = filed.owners(connection)
    with store.write(owners) as connection, annotations_following(store, connection):
        for projection in PROJECTIONS:
            projection.clear(store, connection)
        for table in (aliases, *own_tables()):
            connection.execute(table.delete())
        store_rules(store, connection, rules)
        Router(store, connection).file([arrival(connection, *it) for it in filed.readable(connection)])
        # Answers count a stale session as missing at once, and not as the ordinary lag of a live one.
        connection.execute(pending.update().values(stale=pending.c.stale + 1))


def derive_again(store: Store, connection: Connection, key: SessionKey, name: SessionName) -> None:
    """Drops and queues a session before its evidence changes. Nothing of it is served until it is assembled again."""
    drop_derived(store, connection, key, name.runtime)
    unread = routes.update().values(read_generation=0, read_offset=0, behind=routes.c.behind + 1)
    connection.execute(unread.where(of_session(routes, key)))
    # With a new ticket, a round that read the old evidence cannot commit.
    delete_session(connection, [pending], key)
    queue.enqueue(store, connection, [queue.Request(key.owner, name, now_ms(), stale=True)])


def arrival(connection: Connection, owner: str, source: Source, modified: int) -> Arrival:
    """Returns a whole source as if it had just landed."""
    return Arrival(owner, source, _units(connection, owner, source), modified)


def _units(connection: Connection, owner: str, source: Source) -> Iterator[Unit]:
    for chunk in reading.chunks(connection, owner, source.id):
        if not chunk.gap:
            yield from units.split(source, chunk.generation, chunk.start, chunk.data)
