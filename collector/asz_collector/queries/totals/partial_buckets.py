"""Counts, step by step, the quarters of an hour that a period holds only in part. Rollups have only whole ones."""

from collections.abc import Iterable, Iterator, Set
from typing import NamedTuple

from sqlalchemy import ColumnElement, Table, exists, select

from asz_assembler.model import Step, Stream, Talk, Unplaced
from asz_collector.core import counters
from asz_collector.core.counters import QUARTER_MS
from asz_collector.projections import tallies, totals
from asz_collector.projections.rules import stored_rules
from asz_collector.projections.tallies import Bucket, Share, Tally
from asz_collector.queries.lookup import session_conditions
from asz_collector.queries.parameters import Filters
from asz_collector.queries.view import View
from asz_collector.store import bodies
from asz_collector.store.schema.base import same_session
from asz_collector.store.schema.structure import rollups, sessions, steps, streams, talks, unplaced
from asz_collector.store.sql import AnyRow, select_in

NO_END = 2**62


class Period(NamedTuple):
    since: int
    until: int

    @classmethod
    def of(cls, filters: Filters) -> "Period | None":
        since, until = filters.since_ms, filters.until_ms
        return None if since is None and until is None else cls(max(since or 0, 0), NO_END if until is None else until)

    @property
    def whole_quarters(self) -> tuple[int, int]:
        """The first, and the one after the last."""
        return -(-self.since // QUARTER_MS), self.until // QUARTER_MS

    def holds(self, time: int | None) -> bool:
        return time is not None and self.since <= time < self.until


Counted = tuple[AnyRow, Bucket, list[int]]
"""A session, the key of a rollup, and the COUNTERS."""


class CutQuarters:
    """Of the sessions that `filters` select, whatever their period. It counts each part once."""

    def __init__(self, view: View, filters: Filters) -> None:
        self._view, self._filters = view, filters
        self._counted: dict[Period, list[Counted]] = {}

    def within(self, period: Period) -> Iterator[Counted]:
        for quarter in {moment // QUARTER_MS for moment in period if moment % QUARTER_MS and moment != NO_END}:
            part = Period(max(period.since, quarter * QUARTER_MS), min(period.until, (quarter + 1) * QUARTER_MS))
            if part not in self._counted:
                self._counted[part] = self._count(part, quarter)
            yield from self._counted[part]

    def _count(self, part: Period, quarter: int) -> list[Counted]:
        active = [
            *session_conditions(self._view, self._filters),
            sessions.c.first_quarter <= quarter,
            sessions.c.last_quarter >= quarter,
            exists().where(same_session(rollups, sessions), rollups.c.quarter == quarter),
        ]
        rows = {(row.owner, row.session): row for row in self._view.connection.execute(select(sessions).where(*active))}
        tally: Tally[tuple[str, int, Bucket]] = Tally()
        for owner, session, share in self._shares(rows.keys(), part) if rows else ():
            if part.holds(share.time):
                tally.add((owner, session, share.bucket), share.amounts, 1)
        return [(rows[key[:2]], key[2], sums) for key, sums in tally.sums.items() if any(sums)]

    def _shares(self, keys: Set[tuple[str, int]], part: Period) -> Iterator[tuple[str, int, Share]]:
        owners, numbers = (set(it) for it in zip(*keys, strict=True))

        def read(table: Table, *columns: str, where: Iterable[ColumnElement[bool]] = ()) -> Iterator[AnyRow]:
            # Joined to `sessions`, SQLite would scan every step of the store.
            query = select(*table.c["owner", "session", "body", *columns]).where(table.c.owner.in_(owners), *where)
            found = select_in(self._view.connection, lambda some: query.where(table.c.session.in_(some)), numbers)
            return (row for row in found if row[:2] in keys)

        pricer, timed = stored_rules(self._view.connection).pricer, steps.c.time.between(part.since, part.until - 1)
        for owner, session, body, stream, cost in read(steps, "stream", "cost", where=[timed]):
            yield owner, session, tallies.step_share(stream, bodies.decode(Step, body), cost)
        for owner, session, body, stream in read(talks, "stream"):
            yield owner, session, tallies.talk_share(stream, bodies.decode(Talk, body))
        for owner, session, body in read(streams):
            yield from ((owner, session, it) for it in tallies.stream_shares(pricer, bodies.decode(Stream, body)))
        for owner, session, body in read(unplaced):
            it = bodies.decode(Unplaced, body)
            yield owner, session, Share(it.time, Bucket(counters.quarter(it.time)), totals.of_unplaced(it))
