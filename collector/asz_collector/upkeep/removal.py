"""Removes sessions: `forget` bans one, and `prune` leaves room for its new work."""

from collections.abc import Sequence

from sqlalchemy import Connection, and_, exists, or_, select

from asz_collector.access import audit, sharing
from asz_collector.core.clock import CLOCK_SKEW_MS, EARLIEST_PLAUSIBLE_MS, now_ms
from asz_collector.core.keys import SessionKey
from asz_collector.core.portions import portions
from asz_collector.core.sources import SessionName
from asz_collector.evidence import fingerprints, heads
from asz_collector.ingest import filing, removing
from asz_collector.pipeline.dropping import drop_derived
from asz_collector.store.base import Store
from asz_collector.store.schema.base import delete_session, same_session
from asz_collector.store.schema.structure import pending, routes, sessions
from asz_collector.store.sql import AnyRow, AnySelect
from asz_collector.upkeep import foreign_titles

SESSIONS_PER_COMMIT = 50


def older_than(store: Store, moment_ms: int) -> Sequence[AnyRow]:
    """Sessions with no activity since then."""
    with store.read() as connection:
        return connection.execute(_older_than(moment_ms)).all()


def _older_than(moment_ms: int) -> AnySelect:
    """One with no time that could be true goes by when its sources last changed."""
    is_timed = sessions.c.last_activity.between(EARLIEST_PLAUSIBLE_MS, now_ms() + CLOCK_SKEW_MS)
    is_old = or_(and_(is_timed, sessions.c.last_activity < moment_ms), and_(~is_timed, ~heads.changed_since(moment_ms)))
    has_unread = exists().where(same_session(routes, sessions), routes.c.behind > 0)
    return select(*sessions.c["owner", "session", "runtime", "native_id"]).where(is_old, ~has_unread)


def forget(store: Store, doomed: Sequence[AnyRow], *, actor: str = audit.COMMAND_LINE, **_: bool) -> int:
    """Takes rows of `sessions`. Returns how many sources stay, because another session is read from them too."""
    stays: dict[tuple[str, int], bool] = {}
    for some in portions(doomed, SESSIONS_PER_COMMIT):
        with store.write({row.owner for row in some}) as connection:
            for row in some:
                name = _drop(store, connection, row)
                sharing.note_removal(connection, row, "forget", actor)
                found = removing.forget(store, connection, row.owner, name)
                stays |= {(row.owner, source): is_shared for source, is_shared in found.items()}
    return sum(stays.values())


def prune(store: Store, doomed: Sequence[AnyRow], moment_ms: int) -> int:
    """Returns how many went. One that has new work by now stays, and so does one that shares a source with such."""
    count, done = 0, set[SessionKey]()
    for some in portions(doomed, SESSIONS_PER_COMMIT):
        with store.write({row.owner for row in some}) as connection:
            for key in (key for row in some if (key := SessionKey.in_row(row)) not in done):
                group = filing.sharing_sources(store, connection, [key])
                done |= group.keys()
                chosen = sessions.c.owner == key.owner, sessions.c.session.in_([it.session for it in group])
                old = connection.execute(_older_than(moment_ms).where(*chosen)).all()
                for row in old if len(old) == len(group) else ():
                    removing.prune(store, connection, row.owner, _drop(store, connection, row))
                    sharing.note_removal(connection, row, "prune", "(by age)")
                    count += 1
    return count


def removed_before(store: Store, session_id: str) -> list[AnyRow]:
    """The sessions that were pruned or forgotten, by the runtime's id or by OWNER:RUNTIME:ID."""
    with store.read() as connection:
        rows = fingerprints.former_routes_named(connection, session_id)
        if len(parts := session_id.split(":", 2)) == 3:
            rows += (
                it
                for it in fingerprints.former_routes_named(connection, parts[2])
                if [it.owner, it.runtime] == parts[:2]
            )
    return list({(row.owner, row.session): row for row in rows}.values())


def _drop(store: Store, connection: Connection, row: AnyRow) -> SessionName:
    key = SessionKey.in_row(row)
    foreign_titles.remove(store, connection, key)
    drop_derived(store, connection, key, row.runtime)
    delete_session(connection, [pending], key)
    return SessionName(row.runtime, row.native_id)
