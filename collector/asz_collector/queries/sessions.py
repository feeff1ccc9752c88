"""Lists sessions."""

from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import BigInteger, ColumnElement, Select, case, cast, exists, func, literal, or_, select, tuple_

from asz_collector.core.keys import SessionKey
from asz_collector.projections import totals
from asz_collector.queries.lookup import activity_conditions, is_active_since, session_conditions
from asz_collector.queries.parameters import Filters, Number, Paging
from asz_collector.queries.session.parameters import Listing
from asz_collector.queries.session_labels import TITLE
from asz_collector.queries.session_rows import WITH_CONVERSATION, describe_sessions, rows_of, running_since_ms
from asz_collector.queries.totals.breakdown import sums_by_session
from asz_collector.queries.totals.measures import MEASURES
from asz_collector.queries.types import Json
from asz_collector.queries.view import View
from asz_collector.store.schema.base import same_session
from asz_collector.store.schema.kinship import conversations
from asz_collector.store.schema.structure import sessions

_column = sessions.c
_BY_TEXT: dict[str, ColumnElement[Any]] = {
    "title": func.lower(func.coalesce(TITLE, "")),
    "project": func.coalesce(_column.project, ""),
    "runtime": _column.runtime,
    "host": func.coalesce(_column.host, ""),
}
_BY_TIME: dict[str, ColumnElement[Any]] = {
    "activity": _column.last_activity,
    "started": func.coalesce(_column.started, 0),
}
_BY_COUNTERS = {name: MEASURES[name].weights for name in ("talks", "steps", "tokens", "errors", "cost")}
_BY_COUNTERS["active"] = MEASURES["active_ms"].weights
_BY_SUM = _BY_COUNTERS | {name: {name: 1} for name in ("streams", "segments", "findings")}

_fellow, _other = conversations.alias("fellow"), sessions.alias("other")
_Position = tuple[Any, int, str]  # What it is sorted by, the session and its owner.


def list_sessions(view: View, filters: Filters, listing: Listing, paging: Paging, *, with_total: bool = False) -> Json:
    """Lists sessions. Where the filters select part of one, `selected` has that part's totals, which sorting uses."""
    is_text = listing.sort in _BY_TEXT
    after = paging.position(tuple[str, Number, str]) if is_text else paging.position(tuple[Number, Number, str])
    query = WITH_CONVERSATION.with_only_columns(_sorted_by(view, listing), _column.session, _column.owner)
    query = query.where(*session_conditions(view, filters), *_conditions(view, listing))
    parts = sums_by_session(view, filters) if filters.narrows_steps else None
    if parts is None:
        found = _in_order(view, query, listing, after, paging.size + 1)
        counted = select(func.count()).select_from(query.with_only_columns(_column.session).subquery())
        total = view.connection.scalar(counted) if with_total else None
    else:
        since = [] if filters.since_ms is None else [is_active_since(filters.since_ms)]
        rows = view.connection.execute(query.where(*since)).all()
        found = _in_order_of_parts(rows, parts, listing, after)
        total = len(_in_order_of_parts(rows, parts, listing, None) if after and with_total else found)
    page, following = paging.page(found, tuple)
    keys = [SessionKey(owner, session) for _, session, owner in page]
    described = describe_sessions(view, rows_of(view, keys))
    if parts is not None:
        described = [{**it, "selected": totals.as_json(parts[key])} for it, key in zip(described, keys, strict=True)]
    return {"sessions": described, "next": following} | ({"total": total} if with_total else {})


def any_is_active(view: View, filters: Filters) -> bool:
    active = select(_column.owner).where(*session_conditions(view, filters), *activity_conditions(filters))
    return view.connection.scalar(active.where(_column.listed).limit(1)) is not None


def _in_order(view: View, query: Select[Any], listing: Listing, after: _Position | None, size: int) -> Sequence[Any]:
    order, descends = tuple(query.selected_columns), listing.order == "desc"
    if after:
        last = tuple_(*map(literal, after))
        query = query.where(tuple_(*order) < last if descends else tuple_(*order) > last)
    return view.connection.execute(query.order_by(*(it.desc() if descends else it for it in order)).limit(size)).all()


def _in_order_of_parts(
    rows: Sequence[Any], parts: Mapping[SessionKey, Mapping[str, int]], listing: Listing, after: _Position | None
) -> list[_Position]:
    weights, descends = _BY_COUNTERS.get(listing.sort), listing.order == "desc"
    found = [
        (_weighed(part, weights) if weights else value, session, owner)
        for value, session, owner in rows
        if (part := parts.get(SessionKey(owner, session)))
        and (listing.only != "errors" or _weighed(part, _BY_SUM["errors"]))
    ]
    return sorted((it for it in found if not after or (it < after if descends else it > after)), reverse=descends)


def _weighed(values: Any, weights: Mapping[str, int]) -> Any:
    """Returns the weighted sum of numbers, or of columns."""
    return sum(values[name] * weight for name, weight in weights.items())


def _sorted_by(view: View, listing: Listing) -> ColumnElement[Any]:
    if (weights := _BY_SUM.get(listing.sort)) is None:
        return (_BY_TIME | _BY_TEXT)[listing.sort]
    own: ColumnElement[Any] = _weighed(_column, weights)
    if not listing.fold:
        return own
    whole = select(cast(func.sum(_weighed(_other.c, weights)), BigInteger)).where(*_in_conversation(view))
    return case((conversations.c.id.is_(None), own), else_=whole.correlate(conversations).scalar_subquery())


def _in_conversation(view: View) -> list[ColumnElement[bool]]:
    same = _fellow.c.owner == conversations.c.owner, _fellow.c.id == conversations.c.id
    return [*same, same_session(_other, _fellow), view.visible(_other)]


def _conditions(view: View, listing: Listing) -> list[ColumnElement[bool]]:
    conditions: list[ColumnElement[bool]] = [] if listing.all else [_column.listed]
    if listing.title:
        conditions.append(TITLE.icontains(listing.title.strip(), autoescape=True))
    if listing.only == "failed":
        conditions.append(_column.error.is_not(None))
    elif listing.only == "waiting":
        conditions.append(_column.waiting_talks > 0)
    elif listing.only:
        running = _column.last_activity >= running_since_ms()
        conditions.append(running if listing.only == "running" else _weighed(_column, _BY_SUM[listing.only]) > 0)
    if listing.conversation:
        conditions.append(func.coalesce(conversations.c.id, _column.native_id) == listing.conversation)
    elif listing.fold:
        is_later = tuple_(_other.c.last_activity, _other.c.session) > tuple_(_column.last_activity, _column.session)
        has_later = exists().where(*_in_conversation(view), _other.c.listed, is_later)
        conditions.append(or_(conversations.c.id.is_(None), ~has_later))
    return conditions
