"""The agents that ship to this collector."""

from sqlalchemy import literal, select, tuple_

from asz_collector.core.clock import now_ms, rfc3339
from asz_collector.queries.parameters import Paging, cursor_at
from asz_collector.queries.view import Json, View
from asz_collector.store.schema.access import agents

# An agent reports every 30 seconds, even when it has nothing to send.
SILENT_MS = 90_000


def list_agents(view: View, paging: Paging) -> Json:
    query = select(agents).where(view.visible(agents)).order_by(agents.c.owner, agents.c.host)
    if after := paging.position(tuple[str, str]):
        query = query.where(tuple_(agents.c.owner, agents.c.host) > tuple_(*map(literal, after)))
    rows = view.connection.execute(query.limit(paging.size + 1)).all()
    page = rows[: paging.size]
    described = [
        {
            "host": row.host,
            "owner": row.owner or None,
            "version": row.version or None,
            "last_contact": rfc3339(row.last_contact),
            "in_contact": row.last_contact >= now_ms() - SILENT_MS,
            "sources": row.sources,
            "lag_bytes": row.lag_bytes,
            "spool_bytes": row.spool_bytes,
            "last_error": row.last_error or None,
        }
        for row in page
    ]
    return {"agents": described, "next": cursor_at([page[-1].owner, page[-1].host]) if rows[len(page) :] else None}
