"""Reads the smallest sums that a query of totals needs: one for each session and value of the grouping."""

import functools
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import datetime, tzinfo
from typing import Any, NamedTuple

from msgspec.structs import replace
from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Table,
    and_,
    cast,
    exists,
    false,
    func,
    literal,
    literal_column,
    null,
    or_,
    select,
    true,
)

from asz_collector.core.counters import COUNTERS, QUARTER_MS
from asz_collector.core.keys import SessionKey
from asz_collector.projections import tallies
from asz_collector.projections.tallies import Bucket, Share
from asz_collector.queries import attributes
from asz_collector.queries.lookup import (
    OF_STEPS,
    Session,
    activity_conditions,
    is_active_since,
    rollup_conditions,
    session_conditions,
)
from asz_collector.queries.parameters import Filters
from asz_collector.queries.totals.partial_buckets import Counted, CutQuarters, Period
from asz_collector.queries.view import View
from asz_collector.store.schema.base import same_session
from asz_collector.store.schema.structure import IS_DATED, rollups, sessions, steps, talks
from asz_collector.store.sql import AnyRow

OF_SESSIONS = ("project", "runtime", "owner", "host", "session")

_QUARTERS_A_DAY = 96
_FORTNIGHT_SECONDS = 14 * 86_400

_POSITIONS = {name: position for position, name in enumerate(COUNTERS)}


class Sums(NamedTuple):
    """The counters of one session for one value. In sums across sessions, `session` and `listed` mean nothing."""

    owner: str
    session: int
    listed: bool
    value: Any  # Of the grouping.
    counters: Sequence[int]  # In the order of COUNTERS.
    also: Any = None  # The value of a second grouping.

    @property
    def key(self) -> SessionKey:
        return SessionKey(self.owner, self.session)

    def amount(self, counter: str) -> int:
        return self.counters[_POSITIONS[counter]]


class TalkPlace(NamedTuple):
    stream: str
    number: int


def as_sums(rows: Iterable[AnyRow]) -> list[Sums]:
    """Converts rows that have the fields of Sums in order, but with the counters last and each in its own column."""
    return [
        Sums(owner, session, listed, value, counters, also) for owner, session, listed, value, also, *counters in rows
    ]


def grouped_sums(
    view: View,
    filters: Filters,
    by: str | None,
    counted: Collection[str] = COUNTERS,
    *,
    by_session: bool = True,
    also: str | None = None,
    only_parts: bool = False,
    cut: CutQuarters | None = None,
) -> list[Sums]:
    """Returns the sums for each session and each value of `by` and `also`, columns of `sessions` or of `rollups`.

    With `by="quarter"`, the quarters of one day may be merged into the first of them.
    It is quicker with few `counted` and without `by_session`. The other counters of a row then mean nothing.
    With `only_parts` it leaves out the sessions that are `wholly_selected`. Several calls can share a `cut`.
    """
    conditions = session_conditions(view, filters)
    within = rollup_conditions(filters)
    identity = (sessions.c.owner, sessions.c.session, sessions.c.listed)
    group, second = _column(by), _column(also)
    whole = select(*identity, group, second, *sessions.c[COUNTERS])
    can_take_whole = not within and {by, also} <= {None, *OF_SESSIONS}
    found: list[Sums] = []
    # The first condition is the caller's visibility, which `rollups` can answer without the join.
    needs_sessions = by_session or len(conditions) > 1 or {by, also} & set(OF_SESSIONS)
    if period := Period.of(filters):
        first, end = period.whole_quarters
        conditions += [is_active_since(period.since), func.coalesce(sessions.c.first_quarter, -1) <= end]
        found += _edges((cut or CutQuarters(view, filters)).within(period), filters, by, also)
        within += [rollups.c.quarter >= first, rollups.c.quarter < end]
        if end - first < _QUARTERS_A_DAY:
            within.append(and_(IS_DATED))
        if can_take_whole:
            inside = _lies_within(first, end)
            if not only_parts:
                found += as_sums(view.connection.execute(whole.where(*conditions, inside)))
            conditions.append(~inside)
    elif can_take_whole:
        return [] if only_parts else as_sums(view.connection.execute(whole.where(*conditions)))
    if not by_session:
        within.append(or_(*(rollups.c[name] != 0 for name in counted)))
    sums = (cast(func.sum(rollups.c[name]), BigInteger) if name in counted else literal(0) for name in COUNTERS)
    apart = identity if by_session else (null(), null(), null())
    keys = _days(filters.zone) if by == "quarter" else [group] if by else []
    query = select(*apart, func.min(group) if by == "quarter" else group, second, *sums)
    if needs_sessions:
        query = query.join_from(sessions, rollups, same_session(rollups, sessions)).where(*conditions)
    else:
        query = query.where(view.visible(rollups))
    query = query.where(*within).group_by(*(identity if by_session else ()), *keys, *([second] if also else ()))
    return [*as_sums(view.connection.execute(query)), *found]


def count_active_sessions(view: View, filters: Filters) -> int:
    """Returns the `sessions` of the totals, without the cost of summing each one."""
    listed = [*session_conditions(view, replace(filters, attr=None)), sessions.c.listed]
    within = [same_session(rollups, sessions), *rollup_conditions(filters)]
    period = Period.of(filters)
    if period:
        first, end = period.whole_quarters
        within += [rollups.c.quarter >= first, rollups.c.quarter < end]
    is_active = or_(wholly_selected(filters), exists().where(*within))
    count = view.connection.scalar(select(func.count()).select_from(sessions).where(*listed, is_active)) or 0
    edges = _edges(CutQuarters(view, filters).within(period), filters, None, None) if period else ()
    cut = {row.key for row in edges if row.listed}
    counted = select(sessions.c.owner, sessions.c.session).where(is_active)
    return count + len(cut) - len(list(view.store.select_owned(view.connection, counted, sessions.c.session, cut)))


def talk_sums(view: View, filters: Filters) -> Iterator[Sums]:
    """Yields the sums of each Talk, with a TalkPlace as the value. What belongs to no Talk is left out."""
    selected = [*session_conditions(view, filters), *activity_conditions(filters)]
    if not filters.narrows_steps:
        query = select(*sessions.c["owner", "session", "listed"], *talks.c["stream", "number"], *talks.c[COUNTERS])
        rows = view.connection.execute(query.where(same_session(talks, sessions), *selected))
        for owner, session, listed, stream, number, *counters in rows:
            yield Sums(owner, session, listed, TalkPlace(stream, number), counters)
        return
    period = Period.of(filters)
    for row in view.connection.execute(select(sessions).where(*selected)).all():
        sums: dict[tuple[str, int], Counter[str]] = defaultdict(Counter)
        for place, share in _talk_shares(Session(view, row), filters):
            if (not period or period.holds(share.time)) and _allows(filters, share.bucket):
                added = dict(share.amounts)
                if any(added.values()):
                    sums[place].update(added)
        for place, amounts in sums.items():
            yield Sums(row.owner, row.session, row.listed, TalkPlace(*place), [int(amounts[it]) for it in COUNTERS])


def _allows(filters: Filters, bucket: Bucket) -> bool:
    return all(filters.allows(name, getattr(bucket, name)) for name in OF_STEPS)


def _column(name: str | None) -> ColumnElement[Any]:
    return null() if name is None else (sessions if name in OF_SESSIONS else rollups).c[name]


def wholly_selected(filters: Filters) -> ColumnElement[bool]:
    """Returns the condition that the filters on steps select all of a session, so that its own row has the sums."""
    if rollup_conditions(filters):
        return false()
    return _lies_within(*period.whole_quarters) if (period := Period.of(filters)) else true()


def _lies_within(first: int, end: int) -> ColumnElement[bool]:
    """Returns the condition that all of a session's activity is in these quarters."""
    return and_(func.coalesce(sessions.c.first_quarter, -1) >= first, sessions.c.last_quarter < end)


def _days(zone: tzinfo | None) -> list[ColumnElement[int]]:
    """Returns expressions to group by day. Quarters that share a day under each of the zone's offsets share a day."""
    days = (f"(rollups.quarter + {offset + _QUARTERS_A_DAY}) / {_QUARTERS_A_DAY}" for offset in _offsets(zone))
    return [literal_column(it) for it in (*days, "rollups.quarter < 0")]


@functools.lru_cache(maxsize=64)
def _offsets(zone: tzinfo | None) -> list[int]:
    """Returns the zone's offsets in quarters of an hour, from 1970 until its rules only repeat."""
    moments = (datetime.fromtimestamp(it, zone) for it in range(_FORTNIGHT_SECONDS, 2**31, _FORTNIGHT_SECONDS))
    offsets = {moment.astimezone(zone).utcoffset() for moment in moments}
    return sorted({int(offset.total_seconds() * 1000 // QUARTER_MS) for offset in offsets if offset is not None})


def _edges(counted: Iterable[Counted], filters: Filters, by: str | None, also: str | None) -> Iterator[Sums]:
    """Yields the sums of the partly covered quarters at the ends of a period."""
    is_allowed = functools.cache(functools.partial(_allows, filters))
    for row, bucket, sums in counted:
        if is_allowed(bucket):
            value, second = (it and getattr(row if it in OF_SESSIONS else bucket, it) for it in (by, also))
            yield Sums(row.owner, row.session, row.listed, value, sums, second)


def _talk_shares(session: Session, filters: Filters) -> Iterator[tuple[tuple[str, int], Share]]:
    def selected(table: Table, *where: ColumnElement[bool]) -> Sequence[AnyRow]:
        own = session.owns(table), *attributes.conditions(filters.values("attr"), table)
        return session.view.connection.execute(select(table).where(*own, *where)).all()

    period = Period.of(filters)
    for row in selected(steps, steps.c.time.between(period.since, period.until - 1) if period else true()):
        yield (row.stream, row.talk), tallies.stored_step_share(row)
    for row in selected(talks):
        yield (row.stream, row.number), tallies.stored_talk_share(row)
