"""The sessions that were forgotten. No more data is accepted for them."""

from collections.abc import Iterable

from sqlalchemy import Connection, select

from asz_collector.core.keys import NO_OWNER, SessionKey
from asz_collector.store.base import Store
from asz_collector.store.distribution import may_hold_ownerless
from asz_collector.store.schema.base import same_session
from asz_collector.store.schema.evidence import tombstones
from asz_collector.store.schema.structure import pending
from asz_collector.store.sql import select_in

_KEYS = select(tombstones.c.owner, tombstones.c.session)
_EARLY = _KEYS.where(tombstones.c.is_early)


def add(store: Store, connection: Connection, sessions: Iterable[SessionKey], *, early: bool = False) -> None:
    store.put(connection, tombstones, [(*key, early) for key in sessions], update="is_early = tombstones.is_early")


def among(
    store: Store, connection: Connection, sessions: Iterable[SessionKey], *, only_early: bool = False
) -> set[SessionKey]:
    rows = store.select_owned(connection, _EARLY if only_early else _KEYS, tombstones.c.session, sessions)
    return {SessionKey(*row) for row in rows}


def early_under_another(connection: Connection, sessions: Iterable[SessionKey]) -> set[SessionKey]:
    """Returns the sessions that version 0.1.0 forgot before or after they had an owner, and so under another key."""
    wanted = set(sessions)
    if any(it.owner == NO_OWNER for it in wanted):
        query = _EARLY
    elif wanted and may_hold_ownerless(connection):
        query = _EARLY.where(tombstones.c.owner == NO_OWNER)
    else:
        return set()
    rows = select_in(
        connection, lambda some: query.where(tombstones.c.session.in_(some)), {it.session for it in wanted}
    )
    found = {SessionKey(*row) for row in rows}
    numbers = {it.session for it in found}
    return {it for it in wanted if (NO_OWNER, it.session) in found or (it.owner == NO_OWNER and it.session in numbers)}


def of_owner(connection: Connection, owner: str) -> dict[int, bool]:
    """Returns the number of each forgotten session, and whether version 0.1.0 forgot it."""
    rows = connection.execute(select(*tombstones.c["session", "is_early"]).where(tombstones.c.owner == owner))
    return {row.session: row.is_early for row in rows}


def every(connection: Connection) -> dict[SessionKey, bool]:
    """Returns each forgotten session, and whether its tombstone is an early one."""
    return {SessionKey.in_row(row): row.is_early for row in connection.execute(select(tombstones))}


def has_derived_rows(connection: Connection) -> bool:
    """Says whether a session that landing recognised as forgotten still waits for its derived rows to be deleted."""
    return connection.scalar(select(pending.c.session).join(tombstones, same_session(tombstones, pending))) is not None
