"""Counts, step by step, the quarters of an hour that a period holds only in part. Rollups have only whole ones."""

from collections.abc import Iterator, Set
from typing import NamedTuple

from sqlalchemy import ColumnElement, Table, select

from asz_assembler.model import Unplaced
from asz_collector.core.counters import QUARTER_MS
from asz_collector.projections import tallies
from asz_collector.projections.rules import stored_rules
from asz_collector.projections.tallies import Bucket, Share, Tally
from asz_collector.queries import attributes
from asz_collector.queries.lookup import session_conditions
from asz_collector.queries.parameters import Filters
from asz_collector.queries.view import View
from asz_collector.store import bodies
from asz_collector.store.schema.base import same_session
from asz_collector.store.schema.structure import IS_DATED, rollups, sessions, steps, streams, talks, unplaced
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
        """Returns the first whole quarter, and the one after the last."""
        return -(-self.since // QUARTER_MS), self.until // QUARTER_MS

    def holds(self, time: int | None) -> bool:
        return time is not None and self.since <= time < self.until


Counted = tuple[AnyRow, Bucket, list[int]]
"""A session, the key of a rollup, and the COUNTERS."""


class CutQuarters:
    """Counts the partly covered quarters of the sessions that `filters` select in any period, each part once."""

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
        active = select(rollups.c.owner, rollups.c.session).where(rollups.c.quarter == quarter, IS_DATED).distinct()
        keys = active.subquery()
        selected = select(sessions).where(same_session(keys, sessions), *session_conditions(self._view, self._filters))
        rows = {(row.owner, row.session): row for row in self._view.connection.execute(selected)}
        tally: Tally[tuple[str, int, Bucket]] = Tally()
        for owner, session, share in self._shares(rows.keys(), part) if rows else ():
            if part.holds(share.time):
                tally.add((owner, session, share.bucket), share.amounts, 1)
        return [
            (rows[owner, session], bucket, sums) for (owner, session, bucket), sums in tally.sums.items() if any(sums)
        ]

    def _shares(self, keys: Set[tuple[str, int]], part: Period) -> Iterator[tuple[str, int, Share]]:
        owners, numbers = {owner for owner, _ in keys}, {session for _, session in keys}
        given = self._filters.values("attr")

        def read(table: Table, *where: ColumnElement[bool]) -> Iterator[AnyRow]:
            # Joined to `sessions`, SQLite would scan every step of the store.
            query = select(table).where(table.c.owner.in_(owners), *where, *attributes.conditions(given, table))
            found = select_in(self._view.connection, lambda some: query.where(table.c.session.in_(some)), numbers)
            return (row for row in found if row[:2] in keys)

        pricer = stored_rules(self._view.connection).pricer
        for row in read(steps, steps.c.time.between(part.since, part.until - 1)):
            yield row.owner, row.session, tallies.stored_step_share(row)
        for row in read(talks):
            yield row.owner, row.session, tallies.stored_talk_share(row)
        for row in read(streams):
            yield from ((row.owner, row.session, it) for it in tallies.stored_stream_shares(pricer, row))
        if not given:  # Unplaced records belong to no Talk, and so have no attributes.
            for row in read(unplaced):
                yield row.owner, row.session, tallies.unplaced_share(bodies.decode(Unplaced, row.body))
