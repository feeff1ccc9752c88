"""The sessions that wait for assembly. The queue is in the store, so a crash loses no work."""

import functools
import random
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from sqlalchemy import BigInteger, Connection, bindparam, func, select

from asz_collector.core.clock import now_ms
from asz_collector.core.keys import SessionKey
from asz_collector.core.sources import SessionName
from asz_collector.store.base import Store
from asz_collector.store.schema.base import of_session
from asz_collector.store.schema.structure import pending
from asz_collector.store.sql import AnyRow, AnySelect

# Each landing that finds its session waiting moves it up, so that under load the newest writers starve no one.
AGING_MS = 2000
QUIET_MS = 5000
_MERGE = (
    f"wanted = pending.wanted + 1, stale = pending.stale + excluded.stale, upgrade = false,"
    f" priority = {AGING_MS} +"
    " CASE WHEN excluded.priority > pending.priority THEN excluded.priority ELSE pending.priority END"
)

_TICKETS = select(*pending.c["owner", "session", "ticket"])
_PENDING = select(pending)
_LOCKED = _PENDING.with_for_update()
_random = random.SystemRandom()


class Request(NamedTuple):
    owner: str
    name: SessionName
    priority: int = 0  # The time of the newest evidence: the most recent sessions are assembled first.
    stale: bool = False


class Job(NamedTuple):
    key: SessionKey
    name: SessionName
    wanted: int = 0
    stale: int = 0
    priority: int = 0
    ticket: int = 0


def new_token() -> int:
    return _random.getrandbits(62)


def enqueue(store: Store, connection: Connection, requests: Iterable[Request]) -> None:
    merged: dict[tuple[str, SessionName], tuple[bool, int]] = {}
    for owner, name, priority, stale in requests:
        was_stale, highest = merged.get((owner, name), (False, 0))
        merged[owner, name] = (stale or was_stale, max(priority, highest))
    rows = [
        (*SessionKey.of(owner, *name), *name, 1, int(stale), priority, new_token(), 0, 0, False)
        for (owner, name), (stale, priority) in merged.items()
    ]
    store.put(connection, pending, rows, update=_MERGE)


def enqueue_upgrades(store: Store, connection: Connection, requests: Iterable[Request]) -> None:
    """Queues sessions for an upgrade. One that is already waiting keeps its place, and its round upgrades it."""
    rows = [
        (*SessionKey.of(it.owner, *it.name), *it.name, 1, 0, it.priority, new_token(), 0, 0, True) for it in requests
    ]
    store.put(connection, pending, rows, update="wanted = pending.wanted + 1")


def take(
    store: Store, limit: int, *, patient: bool = False, version: int | None = None, with_upgrades: bool = True
) -> list[Job]:
    """Takes jobs.

    With `patient`, a session that only waits for its checks is skipped until it has been idle a while.
    """
    return list(map(_job, store.lease(_waiting(limit, patient, version, with_upgrades))))


@functools.lru_cache(maxsize=32)
def _waiting(limit: int, patient: bool, version: int | None, with_upgrades: bool) -> AnySelect:
    """Building a statement costs more than running it."""
    waiting = _PENDING.order_by(pending.c.priority.desc()).limit(limit)
    if patient:
        quiet_since = bindparam("quiet_since", callable_=lambda: now_ms() - QUIET_MS, type_=BigInteger)
        waiting = waiting.where((pending.c.wanted > 0) | (pending.c.priority < quiet_since))
    if version is not None:
        waiting = waiting.where(pending.c.needs <= version)
    return waiting if with_upgrades else waiting.where(~pending.c.upgrade)


def leased(store: Store, version: int, *, with_upgrades: bool) -> list[Job]:
    """Returns the jobs that some process has taken and not finished, and that `take` could return later."""
    taken = _PENDING.where(pending.c.leased_until > 0, pending.c.needs <= version)
    with store.read() as connection:
        return list(map(_job, connection.execute(taken if with_upgrades else taken.where(~pending.c.upgrade))))


def _job(row: AnyRow) -> Job:
    owner, session, runtime, native_id, *progress = row[:8]
    return Job(SessionKey(owner, session), SessionName(runtime, native_id), *progress)


def refreshed(store: Store, jobs: Sequence[Job]) -> list[Job]:
    """Returns the jobs with the requests made since they were taken, without those that another worker finished."""
    with store.read() as connection:
        rows = list(store.select_owned(connection, _PENDING, pending.c.session, (job.key for job in jobs)))
    current = {(it.key, it.ticket): it for it in map(_job, store.with_evidence(rows))}
    return [current[job.key, job.ticket] for job in jobs if (job.key, job.ticket) in current]


def leave_to_newer(store: Store, versions: Mapping[SessionKey, int]) -> None:
    """Ensures that only a collector of that version or a later one takes each of these sessions."""
    with store.write({key.owner for key in versions}, durable=False) as connection:
        for key, version in versions.items():
            connection.execute(pending.update().where(of_session(pending, key)).values(needs=version, leased_until=0))


def still_due(store: Store, connection: Connection, jobs: Collection[Job]) -> set[Job]:
    """Returns the jobs that `finish` will accept. Only a holder of the owner's structure lock can change that."""
    tickets = set(map(tuple, store.select_owned(connection, _TICKETS, pending.c.session, (job.key for job in jobs))))
    return {job for job in jobs if (*job.key, job.ticket) in tickets}


def finish(
    store: Store, connection: Connection, caught_up: Mapping[Job, bool], unchecked: Collection[Job] = ()
) -> set[Job]:
    """Returns the jobs that may be committed. Another worker was first with the others, or their session is gone."""
    rows = store.select_owned(connection, _LOCKED, pending.c.session, (job.key for job in caught_up))
    current = {(row.owner, row.session): row for row in rows}
    won = {job for job in caught_up if job.key in current and current[job.key].ticket == job.ticket}
    remaining, done = [], []
    for job in won:
        row, served = current[job.key], job.wanted * caught_up[job]
        if wanted := row.wanted - served:
            priority = row.priority - served * AGING_MS
            remaining.append((*job.key, *job.name, wanted, row.stale - job.stale, priority, new_token(), 0, 0, False))
        elif job in unchecked:
            remaining.append((*job.key, *job.name, 0, 0, now_ms(), new_token(), 0, 0, False))
        else:
            done.append(job.key)
    store.put(connection, pending, remaining)
    store.delete(connection, pending, done)
    return won


def length(connection: Connection, owner: str | None = None, *, with_unchecked: bool = True) -> int:
    """Counts the queued sessions. `with_unchecked` includes those that only wait for checks or an upgrade."""
    counted = select(func.count()).select_from(pending)
    counted = counted if with_unchecked else counted.where(pending.c.wanted > 0, ~pending.c.upgrade)
    return connection.scalar(counted if owner is None else counted.where(pending.c.owner == owner)) or 0
