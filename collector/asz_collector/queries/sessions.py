"""The index of sessions."""

from collections.abc import Sequence
from typing import Any, Literal

from msgspec import Struct
from sqlalchemy import ColumnElement, exists, func, literal, or_, select, tuple_

from asz_collector.core.clock import now_ms, rfc3339
from asz_collector.core.errors import BadRequest
from asz_collector.core.keys import NO_OWNER, SessionKey
from asz_collector.projections import totals
from asz_collector.queries.lookup import activity_conditions, link_ids, session_conditions
from asz_collector.queries.parameters import Filters, Number, Paging, cursor_at
from asz_collector.queries.view import Json, View
from asz_collector.store.schema.base import of_session, same_session
from asz_collector.store.schema.findings import findings
from asz_collector.store.schema.kinship import conversations
from asz_collector.store.schema.structure import sessions
from asz_collector.store.sql import AnyRow

# No runtime says that it is running, so a session counts as running while its records are this recent.
RUNNING_MS = 120_000

_column = sessions.c
_SORTS: dict[str, ColumnElement[Any]] = {
    "activity": _column.last_activity,
    "started": func.coalesce(_column.started, 0),
    "title": func.lower(func.coalesce(_column.title, "")),
    "project": func.coalesce(_column.project, ""),
    "runtime": _column.runtime,
    "host": func.coalesce(_column.host, ""),
    "talks": _column.talks,
    "steps": _column.steps,
    "streams": _column.streams,
    "segments": _column.segments,
    "active": _column.active_ms,
    "tokens": _column.input_tokens + _column.output_tokens + _column.cache_read_tokens + _column.cache_write_tokens,
    "errors": _column.tool_errors + _column.api_errors,
    "cost": _column.cost,
    "findings": _column.findings,
}

_fellow, _later = conversations.alias("fellow"), sessions.alias("later")
_IN_CONVERSATION = (_fellow.c.owner == conversations.c.owner, _fellow.c.id == conversations.c.id)
WITH_CONVERSATION = select(
    sessions,
    conversations.c.id.label("conversation"),
    select(func.count()).where(*_IN_CONVERSATION).scalar_subquery().label("conversation_size"),
).outerjoin(conversations, same_session(conversations, sessions))
_IS_LATEST = ~exists().where(
    *_IN_CONVERSATION,
    same_session(_later, _fellow),
    _later.c.listed,
    tuple_(_later.c.last_activity, _later.c.session) > tuple_(_column.last_activity, _column.session),
)


class Listing(Struct, frozen=True, kw_only=True):
    all: bool = False  # Also those with neither a prompt Talk nor a child stream.
    sort: str = "activity"
    order: Literal["asc", "desc"] = "desc"
    title: str | None = None  # Part of the title.
    only: Literal["running", "errors", "findings"] | None = None
    fold: bool = False  # Only the latest session of each conversation.
    conversation: str | None = None


def list_sessions(view: View, filters: Filters, listing: Listing, paging: Paging) -> Json:
    if listing.sort not in _SORTS:
        raise BadRequest(f"sort: expected one of {', '.join(_SORTS)}")
    order = (_SORTS[listing.sort], _column.session, _column.owner)
    query = WITH_CONVERSATION.add_columns(order[0].label("sorted_by")).where(
        *session_conditions(view, filters), *activity_conditions(filters), *_conditions(listing)
    )
    is_text = listing.sort in ("title", "project", "runtime", "host")
    if after := paging.position(tuple[str, Number, str]) if is_text else paging.position(tuple[Number, Number, str]):
        last = tuple_(*map(literal, after))
        query = query.where(tuple_(*order) < last if listing.order == "desc" else tuple_(*order) > last)
    query = query.order_by(*(it.desc() if listing.order == "desc" else it for it in order))
    rows = view.connection.execute(query.limit(paging.size + 1)).all()
    page = rows[: paging.size]
    following = cursor_at((page[-1].sorted_by, page[-1].session, page[-1].owner)) if len(rows) > len(page) else None
    return {"sessions": describe_sessions(view, page), "next": following}


def describe_sessions(view: View, rows: Sequence[AnyRow]) -> list[Json]:
    """Takes rows of WITH_CONVERSATION. `link_id` is the id to use in a route."""
    links = link_ids(view, rows)
    running_since = running_since_ms()
    return [
        {
            "id": row.native_id,
            "link_id": links[SessionKey(row.owner, row.session)],
            "runtime": row.runtime,
            "owner": row.owner or None,
            "title": row.title,
            "project": row.project,
            "host": row.host,
            "conversation": row.conversation or row.native_id,
            "conversation_size": row.conversation_size or 1,
            "started_at": rfc3339(row.started),
            "updated_at": rfc3339(row.last_activity),
            "running": row.last_activity >= running_since,
            "stream_count": row.streams,
            "segment_count": row.segments,
            "open_reference_count": row.open_references,
            "finding_count": _settled_findings(view, row)
            if row.findings and row.last_activity >= running_since
            else row.findings,
            "unknown_records": row.unknown_records,
            "error": row.error,
            "revision": f"{row.revision:x}",
            **(sums := totals.as_json(row._mapping)),
            "totals": sums,
        }
        for row in rows
    ]


def _settled_findings(view: View, row: AnyRow) -> int:
    settled = select(func.count()).where(
        of_session(findings, SessionKey(row.owner, row.session)), ~findings.c.provisional
    )
    return view.connection.scalar(settled) or 0


def _conditions(listing: Listing) -> list[ColumnElement[bool]]:
    conditions: list[ColumnElement[bool]] = [] if listing.all else [_column.listed]
    if listing.title:
        conditions.append(_column.title.icontains(listing.title, autoescape=True))
    if listing.only:
        running = _column.last_activity >= running_since_ms()
        conditions.append(running if listing.only == "running" else _SORTS[listing.only] > 0)
    if listing.conversation:
        conditions.append(func.coalesce(conversations.c.id, _column.native_id) == listing.conversation)
    elif listing.fold:
        conditions.append(or_(conversations.c.id.is_(None), _IS_LATEST))
    return conditions


def any_has_owner(view: View) -> bool:
    owned = select(_column.owner).where(view.visible(sessions), _column.owner > NO_OWNER)
    return view.connection.scalar(owned.limit(1)) is not None


def running_since_ms() -> int:
    return now_ms() - RUNNING_MS
