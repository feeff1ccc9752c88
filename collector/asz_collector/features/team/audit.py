"""Reads the audit log."""

from msgspec import Struct, structs
from sqlalchemy import literal, select, tuple_

from asz_collector.core.clock import rfc3339
from asz_collector.queries.parameters import Paging, cursor_at
from asz_collector.queries.view import Json, View
from asz_collector.store.schema.access import audit


class EventListing(Struct, frozen=True, kw_only=True):
    actor: str | None = None
    action: str | None = None
    owner: str | None = None
    session_id: str | None = None


def list_events(view: View, about: str | None, listing: EventListing, paging: Paging) -> Json:
    """Those about one owner, or with None all. Seeing a session gives no right to know who else read it."""
    wanted = [audit.c[name] == value for name, value in structs.asdict(listing).items() if value]
    if about is not None:
        wanted.append(audit.c.owner == about)
    if before := paging.position(tuple[int, int]):
        wanted.append(
            tuple_(audit.c.time, audit.c.id)
            < tuple_(*(literal(min(max(it, 0), 1 << 62), audit.c.id.type) for it in before))
        )
    newest = select(audit).where(*wanted).order_by(audit.c.time.desc(), audit.c.id.desc())
    rows = view.connection.execute(newest.limit(paging.size + 1)).all()
    page = rows[: paging.size]
    events = [
        {
            "time": rfc3339(row.time),
            "actor": row.actor,
            "action": row.action,
            "session_id": row.session_id,
            "owner": row.owner or None,
            "detail": row.detail,
        }
        for row in page
    ]
    return {"events": events, "next": cursor_at([page[-1].time, page[-1].id]) if rows[len(page) :] else None}
