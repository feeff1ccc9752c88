"""Reads the sums that are kept across sessions, so that a long period costs no more than its days."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from msgspec.structs import fields, replace
from sqlalchemy import BigInteger, ColumnElement, Table, and_, case, cast, false, func, literal, null, or_, select

from asz_collector.access import teams
from asz_collector.core.clock import rfc3339
from asz_collector.core.counters import COUNTERS, QUARTER_MS
from asz_collector.projections.period_sums import HOUR_MS
from asz_collector.queries import attributes
from asz_collector.queries.parameters import Filters
from asz_collector.queries.totals.grouped_sums import Sums, as_sums, grouped_sums
from asz_collector.queries.totals.partial_buckets import NO_END, Period
from asz_collector.queries.view import View
from asz_collector.store.schema.timings import period_totals

DAY_HOURS = 24

_ANSWERED_BY_SUMS = ("since", "until", "tz", "owner", "team", "attr")


class Split(NamedTuple):
    """A period as whole days and hours, and the ends that are left."""

    whole: list[ColumnElement[bool]]  # Conditions on the table of sums.
    ends: list[Period]


def split(view: View, filters: Filters, table: Table, hours: int = DAY_HOURS) -> Split | None:
    """Splits a period into sums of at most `hours`. Returns None if filters or access rights need single sessions."""
    narrows = any(getattr(filters, it.name) for it in fields(filters) if it.name not in _ANSWERED_BY_SUMS)
    if narrows or view.visibility.shared:
        return None
    if attributes.wanted_values(filters.values("attr")).keys() - attributes.COLUMNS.keys():
        return None
    selected = [view.visible(table), *attributes.conditions(filters.values("attr"), table)]
    if owners := filters.values("owner"):
        selected.append(table.c.owner.in_(owners))
    if names := filters.values("team"):
        selected.append(table.c.owner.in_(sorted(teams.owners_in(view.connection, names))))
    if (period := Period.of(filters)) is None:
        return Split([*selected, table.c.hours == hours], [])
    first, end = -(-period.since // HOUR_MS), period.until // HOUR_MS
    if first >= end:
        return Split([false()], [period] if period.since < period.until else [])
    first_day, end_day = -(-first // hours) * hours, end // hours * hours
    spans = [(1, first, first_day), (hours, first_day, end_day), (1, end_day, end)]
    within = (
        and_(table.c.hours == width, table.c.start >= start, table.c.start < stop)
        for width, start, stop in (spans if first_day < end_day else [(1, first, end)])
        if start < stop
    )
    ends = (Period(period.since, first * HOUR_MS), Period(end * HOUR_MS, period.until))
    return Split([*selected, or_(*within)], [it for it in ends if it.since < it.until != NO_END])


def summed_by(
    view: View, filters: Filters, by: str, counted: Collection[str] = COUNTERS, hours: int = DAY_HOURS
) -> Iterator[Sums]:
    """Works like `grouped_sums` across sessions. `by` is "node", "app", or "start": the hour in which `hours` begin."""
    if (parts := split(view, filters, period_totals, hours)) is None:
        yield from _from_sessions(view, filters, by, counted, hours)
        return
    column = period_totals.c
    group = period_start(column.start, hours) if by == "start" else column[by]
    sums = (cast(func.sum(column[name]), BigInteger) if name in counted else literal(0) for name in COUNTERS)
    query = select(null(), null(), null(), group, null(), *sums).where(*parts.whole).group_by(group)
    yield from as_sums(view.connection.execute(query))
    for end in parts.ends:
        within = replace(filters, since=rfc3339(end.since), until=rfc3339(end.until))
        yield from _from_sessions(view, within, by, counted, hours)


def period_start(hour: ColumnElement[int], hours: int) -> ColumnElement[int]:
    """Rounds an hour down. It uses literals, as PostgreSQL cannot match a selected parameter with a grouped one."""
    width = literal(hours, literal_execute=True)
    return case((hour < literal(0, literal_execute=True), hour), else_=hour // width * width)


def _from_sessions(view: View, filters: Filters, by: str, counted: Collection[str], hours: int) -> Iterator[Sums]:
    if by != "start":
        yield from grouped_sums(view, filters, by, counted, by_session=False)
        return
    for row in grouped_sums(view, filters, None, counted, by_session=False, also="quarter"):
        yield row._replace(value=max(row.also * QUARTER_MS // HOUR_MS // hours * hours, -1))
