"""Removes sessions. `forget` also bans a session, while `prune` still accepts its new work."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

from msgspec import Struct
from sqlalchemy import ColumnElement, Connection, and_, exists, or_, select

from asz_collector.access import audit, sharing
from asz_collector.core.clock import CLOCK_SKEW_MS, EARLIEST_PLAUSIBLE_MS, now_ms
from asz_collector.core.keys import SessionKey
from asz_collector.core.portions import portions
from asz_collector.core.sources import SessionName
from asz_collector.evidence import fingerprints, heads
from asz_collector.ingest import filing, removing
from asz_collector.lineage import shared_history
from asz_collector.pipeline.dropping import drop_derived
from asz_collector.queries.lookup import is_project
from asz_collector.store import bodies
from asz_collector.store.base import Store
from asz_collector.store.schema.alerts import alerts
from asz_collector.store.schema.attributes import attributes
from asz_collector.store.schema.base import delete_session, same_session
from asz_collector.store.schema.structure import pending, routes, sessions
from asz_collector.store.sql import AnyRow, AnySelect, select_of_owner
from asz_collector.upkeep import foreign_titles

SESSIONS_PER_COMMIT = 50
BY_AGE = "(by age)"  # The actor in the audit log for what the retention does.
_NAMED = select(*sessions.c["owner", "session", "runtime", "native_id", "title"])


class _AlertSubject(Struct):
    """The part of a stored alert that says what it is about."""

    owners: tuple[str, ...] = ()
    details: dict[str, Any] = {}


def matching(connection: Connection, *conditions: ColumnElement[bool]) -> Sequence[AnyRow]:
    """Returns the sessions that meet the conditions, as the rows that `forget` and `prune` take."""
    return connection.execute(_NAMED.where(*conditions).order_by(sessions.c.owner, sessions.c.native_id)).all()


def is_older_than(moment_ms: int) -> ColumnElement[bool]:
    """Returns a condition on `sessions`.

    A session with no plausible time is as old as the last change to its sources.
    """
    is_timed = sessions.c.last_activity.between(EARLIEST_PLAUSIBLE_MS, now_ms() + CLOCK_SKEW_MS)
    is_old = or_(and_(is_timed, sessions.c.last_activity < moment_ms), and_(~is_timed, ~heads.changed_since(moment_ms)))
    return is_old & ~exists().where(same_session(routes, sessions), routes.c.behind > 0)


def forks_of(connection: Connection, selected: Sequence[AnyRow]) -> list[AnyRow]:
    """Returns the other sessions that hold a copy of these sessions' own history, and the forks of those."""
    found: list[AnyRow] = []
    for owner in sorted({row.owner for row in selected}):
        known = frontier = {row.session for row in selected if row.owner == owner}
        while frontier:
            own = (it for number in frontier for it in shared_history.own_keys(connection, SessionKey(owner, number)))
            frontier = shared_history.holders(connection, owner, own) - known
            known = known | frontier
            found += select_of_owner(connection, _NAMED, sessions.c.session, owner, frontier)
    return sorted(found, key=lambda row: (row.owner, row.native_id))


def forget(store: Store, selected: Sequence[AnyRow], *, actor: str = audit.COMMAND_LINE) -> int:
    """Forgets these rows of `sessions`. Returns how many shared sources stay, holding only other sessions' records."""
    stays: dict[tuple[str, int], bool] = {}
    for some in portions(selected, SESSIONS_PER_COMMIT):
        with store.write({row.owner for row in some}) as connection:
            for row in some:
                name = _drop(store, connection, row)
                sharing.note_removal(connection, row, "forget", actor)
                found = removing.forget(store, connection, row.owner, name)
                stays |= {(row.owner, source): is_shared for source, is_shared in found.items()}
            _delete_orphaned_alerts(connection)
    return sum(stays.values())


def prune(store: Store, selected: Sequence[AnyRow], moment_ms: int, *, actor: str = BY_AGE) -> int:
    """Prunes sessions and returns their number.

    A session stays if it has new work, or if it shares a source with a session that stays.
    """
    count, done, chosen = 0, set[SessionKey](), set(map(SessionKey.in_row, selected))
    for some in portions(selected, SESSIONS_PER_COMMIT):
        with store.write({row.owner for row in some}) as connection:
            for key in map(SessionKey.in_row, some):
                if key in done:
                    continue
                group = filing.sharing_sources(store, connection, [key])
                done |= group.keys()
                numbers = [it.session for it in group if it in chosen]
                in_group = sessions.c.owner == key.owner, sessions.c.session.in_(numbers)
                old = connection.execute(_NAMED.where(is_older_than(moment_ms), *in_group)).all()
                if len(old) != len(group):
                    continue
                for row in old:
                    removing.prune(store, connection, row.owner, _drop(store, connection, row))
                    sharing.note_removal(connection, row, "prune", actor)
                    count += 1
            _delete_orphaned_alerts(connection)
    return count


def removed_before(store: Store, session_id: str) -> list[AnyRow]:
    """Returns the pruned or forgotten sessions with this id, which is the runtime's or OWNER:RUNTIME:ID."""
    with store.read() as connection:
        rows = fingerprints.former_routes_named(connection, session_id)
        if len(parts := session_id.split(":", 2)) == 3:
            owner, runtime, native_id = parts
            named = fingerprints.former_routes_named(connection, native_id)
            rows += (row for row in named if (row.owner, row.runtime) == (owner, runtime))
    return list({(row.owner, row.session): row for row in rows}.values())


def _drop(store: Store, connection: Connection, row: AnyRow) -> SessionName:
    key = SessionKey.in_row(row)
    foreign_titles.remove(store, connection, key)
    drop_derived(store, connection, key, row.runtime)
    delete_session(connection, [pending], key)
    return SessionName(row.runtime, row.native_id)


def _delete_orphaned_alerts(connection: Connection) -> None:
    """Deletes the alerts about a project or an app whose last session is gone, since they hold its path or name."""
    about = defaultdict[tuple[tuple[str, ...], Callable[..., AnySelect], str], list[str]](list)
    for row in connection.execute(select(alerts.c.id, alerts.c.body).where(alerts.c.session == 0)):
        alert = bodies.decode(_AlertSubject, row.body)
        if alert.details.get("by") == "project":
            about[alert.owners, _sessions_of_project, str(alert.details.get("name"))].append(row.id)
        if app := alert.details.get("app"):
            about[alert.owners, _sessions_of_app, str(app)].append(row.id)
    for (owners, remaining, name), ids in about.items():
        if connection.scalar(remaining(owners, name).limit(1)) is None:
            connection.execute(alerts.delete().where(alerts.c.id.in_(ids)))


def _sessions_of_project(owners: Sequence[str], project: str) -> AnySelect:
    return select(sessions.c.session).where(sessions.c.owner.in_(owners), is_project(project))


def _sessions_of_app(owners: Sequence[str], app: str) -> AnySelect:
    return select(attributes.c.session).where(attributes.c.owner.in_(owners)).filter_by(name="service.name", value=app)
