"""Reads the audit log."""

from msgspec import structs
from sqlalchemy import literal, select, tuple_

from asz_collector.core.clock import rfc3339
from asz_collector.features.team.types import EventListing
from asz_collector.queries.parameters import Paging
from asz_collector.queries.types import Json
from asz_collector.queries.view import View
from asz_collector.store.schema.access import audit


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
    page, following = paging.page(rows, lambda last: [last.time, last.id])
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
    return {"events": events, "next": following}
