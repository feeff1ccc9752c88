"""The sessions that wait for assembly. The queue is in the store, so a crash loses no work."""

import random
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from sqlalchemy import Connection, func, select, true

from asz_collector.core.clock import now_ms
from asz_collector.core.keys import SessionKey
from asz_collector.core.sources import SessionName
from asz_collector.store.base import Store
from asz_collector.store.schema.structure import pending

# Each landing that finds its session waiting moves it up, so that under load the newest writers starve no one.
AGING_MS = 2000
QUIET_MS = 5000
_MERGE = (
    f"wanted = pending.wanted + 1, stale = pending.stale + excluded.stale, priority = {AGING_MS} +"
    " CASE WHEN excluded.priority > pending.priority THEN excluded.priority ELSE pending.priority END"
)

_TICKETS = select(*pending.c["owner", "session", "ticket"])
_LOCKED = select(pending).with_for_update()
_random = random.SystemRandom()


class Request(NamedTuple):
    owner: str
    name: SessionName
    priority: int = 0  # The time of the newest evidence: the most recent sessions are assembled first.
    stale: bool = False


class Job(NamedTuple):
    key: SessionKey
    name: SessionName
    wanted: int
    stale: int
    priority: int
    ticket: int


def new_token() -> int:
    return _random.getrandbits(62)


def enqueue(store: Store, connection: Connection, requests: Iterable[Request]) -> None:
    merged: dict[tuple[str, SessionName], tuple[bool, int]] = {}
    for owner, name, priority, stale in requests:
        was_stale, highest = merged.get((owner, name), (False, 0))
        merged[owner, name] = (stale or was_stale, max(priority, highest))
    rows = [
        (*SessionKey.of(owner, *name), *name, 1, int(stale), priority, new_token(), 0)
        for (owner, name), (stale, priority) in merged.items()
    ]
    store.put(connection, pending, rows, update=_MERGE)


def take(store: Store, limit: int, *, patient: bool = False) -> list[Job]:
    """A `patient` taker leaves a session that only waits to be checked until it has been quiet for a while."""
    waiting = select(pending).order_by(pending.c.priority.desc()).limit(limit)
    if patient:
        waiting = waiting.where((pending.c.wanted > 0) | (pending.c.priority < now_ms() - QUIET_MS))
    return [
        Job(SessionKey(owner, session), SessionName(runtime, native_id), wanted, stale, priority, ticket)
        for owner, session, runtime, native_id, wanted, stale, priority, ticket, _ in store.lease(waiting)
    ]


def still_due(store: Store, connection: Connection, jobs: Collection[Job]) -> set[Job]:
    """The jobs that `finish` will accept. Only a holder of the owner's structure lock can change that."""
    tickets = set(map(tuple, store.select_owned(connection, _TICKETS, pending.c.session, (job.key for job in jobs))))
    return {job for job in jobs if (*job.key, job.ticket) in tickets}


def finish(
    store: Store, connection: Connection, caught_up: Mapping[Job, bool], unchecked: Collection[Job] = ()
) -> set[Job]:
    """Leaves out a job if another worker finished a round first or its session was removed: it must write nothing."""
    rows = store.select_owned(connection, _LOCKED, pending.c.session, (job.key for job in caught_up))
    standing = {(row.owner, row.session): row for row in rows}
    won = {job for job in caught_up if job.key in standing and standing[job.key].ticket == job.ticket}
    remaining, done = [], []
    for job in won:
        row, served = standing[job.key], job.wanted * caught_up[job]
        if wanted := row.wanted - served:
            priority = row.priority - served * AGING_MS
            remaining.append((*job.key, *job.name, wanted, row.stale - job.stale, priority, new_token(), 0))
        elif job in unchecked:
            remaining.append((*job.key, *job.name, 0, 0, now_ms(), new_token(), 0))
        else:
            done.append(job.ticket)
    store.put(connection, pending, remaining)
    if done:
        owners = {job.key.owner for job in won}
        this = (pending.c.owner.in_(owners), pending.c.session.in_({job.key.session for job in won}))
        connection.execute(pending.delete().where(*this, pending.c.ticket.in_(done)))
    return won


def length(connection: Connection, owner: str | None = None, *, with_unchecked: bool = True) -> int:
    counted = select(func.count()).select_from(pending).where(true() if with_unchecked else pending.c.wanted > 0)
    return connection.scalar(counted if owner is None else counted.where(pending.c.owner == owner)) or 0
