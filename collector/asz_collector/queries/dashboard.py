"""Reads everything that the dashboard shows from one snapshot."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import UTC, date, datetime, timedelta
from functools import partial
from operator import attrgetter

from msgspec.structs import replace
from sqlalchemy import BigInteger, cast, func, null, select

from asz_collector.core.clock import EARLIEST_PLAUSIBLE_MS, now_ms, rfc3339
from asz_collector.core.counters import COUNTERS
from asz_collector.core.keys import SessionKey
from asz_collector.queries import session_labels
from asz_collector.queries.lookup import link_ids, session_conditions
from asz_collector.queries.parameters import Filters
from asz_collector.queries.session_rows import rows_of
from asz_collector.queries.totals.grouped_sums import Sums, as_sums, grouped_sums, wholly_selected
from asz_collector.queries.totals.groups import (
    across_sessions,
    count_sessions,
    period_groups,
    period_names,
    summed,
    sums_by,
)
from asz_collector.queries.totals.measures import MEASURES, find_measure
from asz_collector.queries.totals.partial_buckets import CutQuarters
from asz_collector.queries.types import Json
from asz_collector.queries.view import View
from asz_collector.store.schema.structure import sessions

COSTLIEST = 10
EARLIEST_DAY = datetime.fromtimestamp(EARLIEST_PLAUSIBLE_MS / 1000, UTC).date()
_TOOLS = ("tool_calls", "inner_calls", *MEASURES["errors"].counters)


def dashboard(view: View, filters: Filters, measure: str | None = None) -> Json:
    """Returns the dashboard. With a `measure`, the days, models and tools hold only the sums that its charts need."""
    filters = filters.pinned(view.now_ms)
    cut = CutQuarters(view, filters)
    sums = partial(grouped_sums, view, filters, by_session=False, cut=cut)
    totals, places, parts = _places(view, filters, cut)
    if measure:
        counted = find_measure(measure).counters
        timed, day = sums("quarter", counted, also="model"), period_names(filters.zone)
        days, models = sums_by(timed, lambda row: day(row.value)), sums_by(timed, attrgetter("also"))
        tools = sums("tool", _TOOLS)
    else:
        days = period_groups(sums("quarter", by_session=True), filters.zone)
        tools = sums("tool", also="model")
        models = sums_by(tools, attrgetter("also"))
    return {
        "totals": totals,
        "previous": _previous(view, filters, cut),
        "day": _every_day(days, filters),
        "undated": next((it for it in days if it["key"] is None), None),
        "model": models,
        "unpriced": _unpriced(view, filters, cut, models),
        "tool": sums_by(tools),
        "project": sums_by(places),
        "runtime": sums_by(places, attrgetter("also")),
        "owner": sums_by(places, attrgetter("owner")),
        "costliest": _costliest(view, [*_costliest_wholes(view, filters), *parts]),
    }


def split_days(view: View, filters: Filters, measure: str, by: str) -> dict[str | None, dict[str | None, float]]:
    """For each day, the measure's amount by project, model or runtime."""
    counted, day = find_measure(measure), period_names(filters.zone)
    rows = defaultdict(list)
    for row in grouped_sums(view, filters, "quarter", counted.counters, by_session=False, also=by):
        rows[day(row.value)].append(row)
    return {
        name: {it["key"]: counted.amount(it) for it in sums_by(found, attrgetter("also"))}
        for name, found in rows.items()
    }


def plausible_days() -> tuple[date, date]:
    """Returns the first and the last day that a record can plausibly have. Tomorrow has begun in some time zone."""
    return EARLIEST_DAY, datetime.now(UTC).date() + timedelta(days=1)


def _unpriced(view: View, filters: Filters, cut: CutQuarters, models: list[Json]) -> list[Json]:
    """Returns the tokens of the models that have calls without a price."""
    if not (names := tuple(it["key"] for it in models if it["calls_without_price"] and it["key"])):
        return []
    counted = MEASURES["tokens"].counters
    found = grouped_sums(view, replace(filters, model=names), "model", counted, by_session=False, cut=cut)
    return sums_by(found)


def _places(view: View, filters: Filters, cut: CutQuarters) -> tuple[Json, Sequence[Sums], Sequence[Sums]]:
    """Returns the totals, sums by owner, project and runtime, and the sums of each partly selected session."""
    columns, parts = sessions.c, grouped_sums(view, filters, "project", also="runtime", only_parts=True, cut=cut)
    sums = (cast(func.sum(columns[name]), BigInteger) for name in COUNTERS)
    query = select(
        columns.owner,
        null(),
        func.count().filter(columns.listed).label("listed"),
        columns.project,
        columns.runtime,
        *sums,
    )
    query = query.where(*session_conditions(view, filters), wholly_selected(filters))
    wholes = view.connection.execute(query.group_by(*columns["owner", "project", "runtime"])).all()
    places = [*as_sums(wholes), *across_sessions(parts)]
    count = sum(place.listed for place in wholes) + count_sessions(parts)
    return {"sessions": count, **summed(places)}, places, parts


def _costliest_wholes(view: View, filters: Filters) -> Sequence[Sums]:
    top = select(*sessions.c["owner", "session", "listed", "project", "runtime", *COUNTERS])
    top = top.where(*session_conditions(view, filters), wholly_selected(filters))
    order = sessions.c.cost.desc(), sessions.c.owner, sessions.c.session
    return as_sums(view.connection.execute(top.order_by(*order).limit(COSTLIEST)))


def _previous(view: View, filters: Filters, cut: CutQuarters) -> Json | None:
    """Returns the totals of the period of the same length that ends where this one begins."""
    if (since := filters.since_ms) is None or since <= 0:
        return None
    start = max(2 * since - (filters.until_ms or now_ms()), 1)
    before = replace(filters, since=rfc3339(min(start, since)), until=rfc3339(since))
    return {"since": before.since, "until": before.until, **_places(view, before, cut)[0]}


def _every_day(groups: list[Json], filters: Filters) -> list[Json]:
    """Adds the days on which nothing happened, so that a chart's axis is even."""
    by_day = {group["key"]: group for group in groups if group["key"]}
    earliest, latest = plausible_days()
    days = [day for day in map(date.fromisoformat, by_day) if earliest <= day <= latest]
    if days and (since := filters.since_ms) is not None and since > 0:
        last = min(filters.until_ms or now_ms(), now_ms()) - 1
        ends = (datetime.fromtimestamp(moment / 1000, filters.zone).date() for moment in (since, last))
        days += [day for day in ends if earliest <= day <= latest]
    nothing, first = {"sessions": 0, "sessions_involved": 0, **summed([])}, min(days, default=latest)
    span = (max(days) - first).days + 1 if days else 0
    keys = {(first + timedelta(days=number)).isoformat() for number in range(span)}
    return [by_day.get(key) or {"key": key, **nothing} for key in sorted(keys | by_day.keys())]


def _costliest(view: View, found: Sequence[Sums]) -> list[Json]:
    costs: Counter[SessionKey] = Counter()
    for row in found:
        if cost := row.amount("cost"):
            costs[row.key] += cost
    top = heapq.nsmallest(COSTLIEST, costs, key=lambda key: (-costs[key], key))
    members: dict[SessionKey, list[Sums]] = {key: [] for key in top}
    for row in found:
        if row.key in members:
            members[row.key].append(row)
    rows = rows_of(view, top)
    links, titles = link_ids(view, rows), session_labels.titles(view, rows)
    return [
        {"id": row.native_id, "link_id": links[key], "title": titles[key], **summed(members[key])}
        for key, row in zip(top, rows, strict=True)
    ]
