"""The smallest sums that a query of totals needs: one for each session and value of the grouping."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

from sqlalchemy import BigInteger, ColumnElement, cast, exists, func, literal, null, or_, select

from asz_assembler.model import Step, Stream, Talk, Unplaced
from asz_collector import totals
from asz_collector.pipeline import tallies
from asz_collector.pipeline.tallies import Bucket, Share
from asz_collector.pricing import Pricer
from asz_collector.queries.lookup import Session, session_conditions
from asz_collector.queries.parameters import Filters
from asz_collector.queries.structure import objects
from asz_collector.queries.view import View
from asz_collector.store import bodies
from asz_collector.store.schema.base import same_session
from asz_collector.store.schema.structure import rollups, sessions, steps, streams, talks, unplaced
from asz_collector.totals import COUNTERS, QUARTER_MS

OF_SESSIONS = ("project", "runtime", "owner", "host", "session")
OF_STEPS = ("branch", "model", "tool")

Cell = Sequence[Any]
"""The session's owner and number, whether it is listed, the value of the grouping, and then the COUNTERS."""


class _Period(NamedTuple):
    since: int
    until: int


def cells(
    view: View, filters: Filters, by: str | None, counted: Collection[str] = COUNTERS, *, by_session: bool = True
) -> list[Cell]:
    """`by` is a column of `sessions` or of `rollups`.

    It is quicker with few `counted` and without `by_session`. The other parts of a cell then mean nothing.
    """
    conditions = session_conditions(view, filters)
    named = {name: value for name in OF_STEPS if (value := getattr(filters, name))}
    since, until = filters.since_ms, filters.until_ms
    identity = (sessions.c.owner, sessions.c.session, sessions.c.listed)
    group: ColumnElement[Any] = null() if by is None else (sessions if by in OF_SESSIONS else rollups).c[by]
    if not named and since is None and until is None and by in (None, *OF_SESSIONS):
        return list(view.connection.execute(select(*identity, group, *sessions.c[COUNTERS]).where(*conditions)))
    within = [rollups.c[name] == value for name, value in named.items()]
    edges: list[Cell] = []
    if since is not None or until is not None:
        period = _Period(max(since or 0, 0), 2**62 if until is None else until)
        conditions.append(sessions.c.last_activity >= period.since)
        first, end = -(-period.since // QUARTER_MS), period.until // QUARTER_MS
        edges = list(_edges(view, conditions, period, named, by))
        within += [rollups.c.quarter >= first, rollups.c.quarter < end]
    if not by_session:
        within.append(or_(*(rollups.c[name] != 0 for name in counted)))
    sums = (cast(func.sum(rollups.c[name]), BigInteger) if name in counted else literal(0) for name in COUNTERS)
    apart = identity if by_session else (null(), null(), null())
    query = select(*apart, group, *sums).join_from(sessions, rollups, same_session(rollups, sessions))
    query = query.where(*conditions, *within).group_by(*(identity if by_session else ()), *([group] if by else []))
    return [*view.connection.execute(query), *edges]


def _edges(
    view: View, conditions: list[ColumnElement[bool]], period: _Period, named: dict[str, str], by: str | None
) -> Iterator[Cell]:
    """Counts, step by step, the quarters of an hour that the period holds only in part."""
    cut = {moment // QUARTER_MS for moment in period if moment % QUARTER_MS and moment != 2**62}
    pricer = Pricer(view.settings.prices)
    for quarter in cut:
        part = _Period(max(period.since, quarter * QUARTER_MS), min(period.until, (quarter + 1) * QUARTER_MS))
        active = exists().where(same_session(rollups, sessions), rollups.c.quarter == quarter)
        for row in view.connection.execute(select(sessions).where(*conditions, active)).all():
            for time, bucket, amounts in _shares(Session(view, row), part, pricer):
                is_named = all(getattr(bucket, name) == value for name, value in named.items())
                if time is not None and part.since <= time < part.until and is_named and any(n for _, n in amounts):
                    added = dict(amounts)
                    value = by and getattr(row if by in OF_SESSIONS else bucket, by)
                    yield (row.owner, row.session, row.listed, value, *(int(added.get(it, 0)) for it in COUNTERS))


def _shares(session: Session, part: _Period, pricer: Pricer) -> Iterator[Share]:
    connection = session.view.connection
    timed = select(steps).where(session.owns(steps), steps.c.time >= part.since, steps.c.time < part.until)
    for row in connection.execute(timed).all():
        yield tallies.step_share(row.stream, bodies.decode(Step, row.body), row.cost)
    for stream, body in connection.execute(select(talks.c.stream, talks.c.body).where(session.owns(talks))).all():
        yield tallies.talk_share(stream, bodies.decode(Talk, body))
    for described in objects(session, streams, Stream):
        yield from tallies.stream_shares(pricer, described)
    for it in objects(session, unplaced, Unplaced):
        yield Share(it.time, Bucket(totals.quarter(it.time)), totals.of_unplaced(it))
