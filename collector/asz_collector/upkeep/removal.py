"""Removes sessions for good. A tombstone keeps an agent from bringing one back."""

from collections.abc import Sequence

from sqlalchemy import Connection, exists, select

from asz_collector.core.keys import SessionKey
from asz_collector.pipeline.dropping import drop_derived
from asz_collector.store.base import Store
from asz_collector.store.schema.base import of_session
from asz_collector.store.schema.evidence import blocks, sources, telemetry_ids, tombstones
from asz_collector.store.schema.structure import aliases, pending, routes, sessions
from asz_collector.store.sql import AnyRow

SESSIONS_PER_COMMIT = 50


def older_than(store: Store, moment_ms: int) -> Sequence[AnyRow]:
    """Sessions with no activity since then. One with no recorded time goes by when its sources last changed."""
    changed_since = exists().where(
        routes.c.owner == sessions.c.owner,
        routes.c.session == sessions.c.session,
        sources.c.owner == routes.c.owner,
        sources.c.id == routes.c.source,
        (routes.c.behind > 0) | ((sessions.c.last_activity == 0) & (sources.c.modified >= moment_ms)),
    )
    old = select(*sessions.c["owner", "session", "runtime", "native_id"])
    with store.read() as connection:
        return connection.execute(old.where(sessions.c.last_activity < moment_ms, ~changed_since)).all()


def forget(store: Store, doomed: Sequence[AnyRow], *, reclaim: bool = True) -> int:
    """Takes rows of `sessions`. Returns how many sources stay, because another session is read from them too."""
    shared: set[tuple[str, int]] = set()
    for start in range(0, len(doomed), SESSIONS_PER_COMMIT):
        some = doomed[start : start + SESSIONS_PER_COMMIT]
        with store.write({row.owner for row in some}) as connection:
            for row in some:
                kept, removed = _forget_one(store, connection, row)
                shared = (shared | {(row.owner, it) for it in kept}) - {(row.owner, it) for it in removed}
    if doomed and reclaim:
        store.reclaim_space()
    return len(shared)


def _forget_one(store: Store, connection: Connection, row: AnyRow) -> tuple[set[int], set[int]]:
    key = SessionKey(row.owner, row.session)
    held = set(connection.scalars(select(routes.c.source).where(of_session(routes, key))))
    drop_derived(store, connection, key, row.runtime)
    for table in (routes, pending):
        connection.execute(table.delete().where(of_session(table, key)))
    is_target = aliases.c.owner == key.owner, aliases.c.runtime == row.runtime, aliases.c.native_id == row.native_id
    # Aliases are derived, so their names get tombstones of their own, which outlast a rebuild.
    names = {key.session, *connection.scalars(select(aliases.c.alias).where(*is_target))}
    store.put(connection, tombstones, [(key.owner, name, False) for name in names])
    connection.execute(aliases.delete().where(*is_target))
    kept = set(
        connection.scalars(select(routes.c.source).where(routes.c.owner == key.owner, routes.c.source.in_(held)))
    )
    removed = held - kept
    for table in (blocks, telemetry_ids):
        connection.execute(table.delete().where(table.c.owner == key.owner, table.c.source.in_(removed)))
    these = sources.update().where(sources.c.owner == key.owner, sources.c.id.in_(removed))
    connection.execute(these.values(forgotten=True, path=""))
    return kept, removed
