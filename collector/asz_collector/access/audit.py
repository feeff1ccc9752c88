"""Records who did what. An event holds names and ids, and never text from a transcript or a search."""

import secrets
import time

from sqlalchemy import Connection, select

from asz_collector.core.clock import now_ms
from asz_collector.core.keys import NO_OWNER
from asz_collector.store.base import Store
from asz_collector.store.schema.access import audit

# No token or person can have this name.
COMMAND_LINE = "(command line)"

Event = tuple[str, str, str | None]
"""An action, an owner and a session's id."""


def record(
    connection: Connection,
    actor: str,
    action: str,
    owner: str = NO_OWNER,
    session_id: str | None = None,
    detail: str | None = None,
) -> None:
    """Within the transaction of what it records. `owner` sees the event, as admins do."""
    # The time within the millisecond keeps events in order, and the random bits keep collectors apart.
    moment, within = divmod(time.time_ns(), 1_000_000)
    event = {"actor": actor, "action": action, "session_id": session_id, "detail": detail}
    connection.execute(audit.insert().values(owner=owner, time=moment, id=within << 32 | secrets.randbits(32), **event))


def record_unless_recent(store: Store, actor: str, event: Event, within_ms: int) -> None:
    action, owner, session_id = event
    same = select(audit.c.id).filter_by(owner=owner, actor=actor, action=action, session_id=session_id)
    with store.read_latest() as connection:
        if within_ms and connection.scalar(same.where(audit.c.time > now_ms() - within_ms).limit(1)) is not None:
            return
    with store.write() as connection:
        record(connection, actor, action, owner, session_id)
