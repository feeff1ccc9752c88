"""The sessions that wait for assembly. The queue is in the store, so a crash loses no work."""

import random
from collections.abc import Iterable
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, func, select

from asz_collector.dialects.base import SessionName
from asz_collector.keys import SessionKey
from asz_collector.store.base import Store
from asz_collector.store.schema.structure import pending

_MERGE = (
    "wanted = pending.wanted + 1, stale = pending.stale + excluded.stale,"
    " priority = CASE WHEN excluded.priority > pending.priority THEN excluded.priority ELSE pending.priority END"
)
_THIS = (pending.c.owner == bindparam("job_owner"), pending.c.session == bindparam("job_session"))
_FINISH = (
    pending.update()
    .where(*_THIS, pending.c.ticket == bindparam("job_ticket"))
    .values(
        wanted=pending.c.wanted - bindparam("done"),
        stale=pending.c.stale - bindparam("refreshed"),
        ticket=bindparam("next_ticket"),
        leased_until=0,
    )
)
_REMOVE = pending.delete().where(*_THIS, pending.c.wanted == 0)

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


def take(store: Store, limit: int) -> list[Job]:
    waiting = select(pending).order_by(pending.c.priority.desc()).limit(limit)
    return [
        Job(SessionKey(owner, session), SessionName(runtime, native_id), wanted, stale, priority, ticket)
        for owner, session, runtime, native_id, wanted, stale, priority, ticket, _ in store.lease(waiting)
    ]


def finish(connection: Connection, job: Job, *, caught_up: bool) -> bool:
    """False if another worker finished a round first or the session was removed: then nothing may be written."""
    this = {"job_owner": job.key.owner, "job_session": job.key.session}
    change = {"done": job.wanted * caught_up, "refreshed": job.stale, "next_ticket": new_token()}
    if not connection.execute(_FINISH, {**this, **change, "job_ticket": job.ticket}).rowcount:
        return False
    connection.execute(_REMOVE, this)
    return True


def length(connection: Connection, owner: str | None = None) -> int:
    counted = select(func.count()).select_from(pending)
    return connection.scalar(counted if owner is None else counted.where(pending.c.owner == owner)) or 0
