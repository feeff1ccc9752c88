"""The smallest sums that a query of totals needs: one for each session and value of the grouping."""

import functools
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from datetime import datetime, tzinfo
from typing import Any, NamedTuple

from sqlalchemy import (
    BigInteger,
    ColumnElement,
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

from asz_assembler.model import Step, Stream, Talk, Unplaced
from asz_collector.core import counters
from asz_collector.core.counters import COUNTERS, QUARTER_MS
from asz_collector.projections import tallies, totals
from asz_collector.projections.pricing import Pricer
from asz_collector.projections.rules import stored_rules
from asz_collector.projections.tallies import Bucket, Share
from asz_collector.queries.lookup import (
    OF_STEPS,
    Session,
    activity_conditions,
    is_active_since,
    rollup_conditions,
    session_conditions,
)
from asz_collector.queries.parameters import Filters
from asz_collector.queries.structure import objects
from asz_collector.queries.view import View
from asz_collector.store import bodies
from asz_collector.store.schema.base import same_session
from asz_collector.store.schema.structure import rollups, sessions, steps, streams, talks, unplaced

OF_SESSIONS = ("project", "runtime", "owner", "host", "session")

_NO_END = 2**62
_QUARTERS_A_DAY = 96
_FORTNIGHT_SECONDS = 14 * 86_400

Sums = Sequence[Any]
"""The session's owner and number, whether it is listed, the value of the grouping, the COUNTERS, and any `also`."""


class _Period(NamedTuple):
    since: int
    until: int


def grouped_sums(
    view: View,
    filters: Filters,
    by: str | None,
    counted: Collection[str] = COUNTERS,
    *,
    by_session: bool = True,
    also: Sequence[str] = (),
    only_parts: bool = False,
) -> list[Sums]:
    """`by` and `also` are columns of `sessions` or of `rollups`. A quarter stands for others of the same day.

    It is quicker with few `counted` and without `by_session`. The other parts of a row then mean nothing.
    With `only_parts` it leaves out the sessions that are `wholly_selected`.
    """
    conditions = session_conditions(view, filters)
    within = rollup_conditions(filters)
    identity = (sessions.c.owner, sessions.c.session, sessions.c.listed)
    group, *others = (_column(name) for name in (by, *also))
    whole = select(*identity, group, *sessions.c[COUNTERS], *others)
    can_take_whole = not within and {by, *also} <= {None, *OF_SESSIONS}
    found: list[Sums] = []
    if filters.since_ms is not None or filters.until_ms is not None:
        period = _period(filters)
        conditions.append(is_active_since(period.since))
        first, end = _whole_quarters(period)
        conditions.append(func.coalesce(sessions.c.first_quarter, -1) <= end)
        found += _edges(view, conditions, period, filters, (by, *also))
        within += [rollups.c.quarter >= first, rollups.c.quarter < end]
        if can_take_whole:
            inside = _lies_within(first, end)
            found += () if only_parts else view.connection.execute(whole.where(*conditions, inside))
            conditions.append(~inside)
    elif can_take_whole:
        return [] if only_parts else view.connection.execute(whole.where(*conditions)).all()  # type: ignore[return-value]
    if not by_session:
        within.append(or_(*(rollups.c[name] != 0 for name in counted)))
    sums = (cast(func.sum(rollups.c[name]), BigInteger) if name in counted else literal(0) for name in COUNTERS)
    apart = identity if by_session else (null(), null(), null())
    keys = _days(filters.zone) if by == "quarter" else [group] if by else []
    query = select(*apart, func.min(group) if by == "quarter" else group, *sums, *others)
    narrows_sessions = len(conditions) > 1  # The first only says whose they are.
    if by_session or narrows_sessions or {by, *also} & set(OF_SESSIONS):
        query = query.join_from(sessions, rollups, same_session(rollups, sessions)).where(*conditions)
    else:
        query = query.where(view.visible(rollups))
    query = query.where(*within).group_by(*(identity if by_session else ()), *keys, *others)
    return [*view.connection.execute(query), *found]


def talk_sums(view: View, filters: Filters) -> Iterator[Sums]:
    """The grouping's value is a Talk's stream and number. What belongs to no Talk is left out."""
    selected = [*session_conditions(view, filters), *activity_conditions(filters)]
    if not filters.narrows_steps:
        query = select(*sessions.c["owner", "session", "listed"], *talks.c["stream", "number"], *talks.c[COUNTERS])
        for row in view.connection.execute(query.where(same_session(talks, sessions), *selected)):
            yield (*row[:3], tuple(row[3:5]), *row[5:])
        return
    period = None if (filters.since_ms, filters.until_ms) == (None, None) else _period(filters)
    for row in view.connection.execute(select(sessions).where(*selected)).all():
        sums: dict[tuple[str, int], Counter[str]] = defaultdict(Counter)
        for place, share in _talk_shares(Session(view, row), period):
            if _is_selected(share, period, filters):
                sums[place].update(dict(share.amounts))
        yield from (
            (row.owner, row.session, row.listed, at, *(int(it[n]) for n in COUNTERS)) for at, it in sums.items()
        )


def _period(filters: Filters) -> _Period:
    return _Period(max(filters.since_ms or 0, 0), _NO_END if filters.until_ms is None else filters.until_ms)


def _is_selected(share: Share, period: _Period | None, filters: Filters) -> bool:
    return (
        (period is None or (share.time is not None and period.since <= share.time < period.until))
        and all(filters.allows(name, getattr(share.bucket, name)) for name in OF_STEPS)
        and any(amount for _, amount in share.amounts)
    )


def _column(name: str | None) -> ColumnElement[Any]:
    return null() if name is None else (sessions if name in OF_SESSIONS else rollups).c[name]


def wholly_selected(filters: Filters) -> ColumnElement[bool]:
    """Whether the filters on steps select all of a session, so that its own row has the sums."""
    if rollup_conditions(filters):
        return false()
    has_period = filters.since_ms is not None or filters.until_ms is not None
    return _lies_within(*_whole_quarters(_period(filters))) if has_period else true()


def _whole_quarters(period: _Period) -> tuple[int, int]:
    return -(-period.since // QUARTER_MS), period.until // QUARTER_MS


def _lies_within(first: int, end: int) -> ColumnElement[bool]:
    """Whether all that a session did is in these quarters, so that its own row has the sums."""
    return and_(func.coalesce(sessions.c.first_quarter, -1) >= first, sessions.c.last_quarter < end)


def _days(zone: tzinfo | None) -> list[ColumnElement[int]]:
    """Quarters that share a day under each offset that the zone has had share a day in that zone."""
    days = (f"(rollups.quarter + {offset + _QUARTERS_A_DAY}) / {_QUARTERS_A_DAY}" for offset in _offsets(zone))
    return [literal_column(it) for it in (*days, "rollups.quarter < 0")]


@functools.lru_cache(maxsize=64)
def _offsets(zone: tzinfo | None) -> list[int]:
    """In quarters of an hour, from 1970 until the rules only repeat."""
    moments = (datetime.fromtimestamp(it, zone) for it in range(_FORTNIGHT_SECONDS, 2**31, _FORTNIGHT_SECONDS))
    offsets = {moment.astimezone(zone).utcoffset() for moment in moments}
    return sorted({int(offset.total_seconds() * 1000 // QUARTER_MS) for offset in offsets if offset is not None})


def _edges(
    view: View, conditions: list[ColumnElement[bool]], period: _Period, filters: Filters, by: Sequence[str | None]
) -> Iterator[Sums]:
    """Counts, step by step, the quarters of an hour that the period holds only in part."""
    cut = {moment // QUARTER_MS for moment in period if moment % QUARTER_MS and moment != _NO_END}
    pricer = stored_rules(view.connection).pricer
    for quarter in cut:
        part = _Period(max(period.since, quarter * QUARTER_MS), min(period.until, (quarter + 1) * QUARTER_MS))
        active = exists().where(same_session(rollups, sessions), rollups.c.quarter == quarter)
        for row in view.connection.execute(select(sessions).where(*conditions, active)).all():
            for share in _shares(Session(view, row), part, pricer):
                if _is_selected(share, part, filters):
                    added, bucket = dict(share.amounts), share.bucket
                    value, *others = (it and getattr(row if it in OF_SESSIONS else bucket, it) for it in by)
                    yield (
                        row.owner,
                        row.session,
                        row.listed,
                        value,
                        *(int(added.get(it, 0)) for it in COUNTERS),
                        *others,
                    )


def _talk_shares(session: Session, part: _Period | None) -> Iterator[tuple[tuple[str, int], Share]]:
    connection, timed = session.view.connection, select(steps).where(session.owns(steps))
    timed = timed.where(steps.c.time >= part.since, steps.c.time < part.until) if part else timed
    for row in connection.execute(timed).all():
        yield (row.stream, row.talk), tallies.step_share(row.stream, bodies.decode(Step, row.body), row.cost)
    for row in connection.execute(select(*talks.c["stream", "number", "body"]).where(session.owns(talks))).all():
        yield (row.stream, row.number), tallies.talk_share(row.stream, bodies.decode(Talk, row.body))


def _shares(session: Session, part: _Period, pricer: Pricer) -> Iterator[Share]:
    yield from (share for _, share in _talk_shares(session, part))
    for described in objects(session, streams, Stream):
        yield from tallies.stream_shares(pricer, described)
    for it in objects(session, unplaced, Unplaced):
        yield Share(it.time, Bucket(counters.quarter(it.time)), totals.of_unplaced(it))
