"""Records who did what. An event holds names and ids, and never text from a transcript or a search."""

import secrets
import time
from collections.abc import Mapping
from typing import NamedTuple

from sqlalchemy import Connection, select

from asz_collector.core.clock import now_ms
from asz_collector.core.keys import NO_OWNER
from asz_collector.store.base import Store
from asz_collector.store.schema.access import audit

# No token or person can have this name.
COMMAND_LINE = "(command line)"


class Event(NamedTuple):
    action: str
    owner: str = NO_OWNER
    session_id: str | None = None
    detail: str | None = None


def record(
    connection: Connection,
    actor: str,
    action: str,
    owner: str = NO_OWNER,
    session_id: str | None = None,
    detail: str | None = None,
) -> None:
    """Records an event, which `owner` and the admins can see. Call it in the transaction that makes the change."""
    # The time within the millisecond keeps events in order, and the random bits keep collectors apart.
    moment, within = divmod(time.time_ns(), 1_000_000)
    event = {"actor": actor, "action": action, "session_id": session_id, "detail": detail}
    connection.execute(audit.insert().values(owner=owner, time=moment, id=within << 32 | secrets.randbits(32), **event))


def record_unless_recent(store: Store, actor: str, events: Mapping[Event, int]) -> None:
    """Records the events, except those that this actor already caused within the milliseconds given for each."""
    now = now_ms()
    recent = select(*audit.c["action", "owner", "session_id", "detail", "time"]).where(
        audit.c.owner.in_({it.owner for it in events}),
        audit.c.actor == actor,
        audit.c.time > now - max(events.values()),
    )
    with store.read_latest() as connection:
        last = {Event(*event): moment for *event, moment in connection.execute(recent.order_by(audit.c.time))}
    if due := [event for event, repeat_ms in events.items() if not repeat_ms or last.get(event, 0) <= now - repeat_ms]:
        with store.write() as connection:
            for event in due:
                record(connection, actor, *event)
