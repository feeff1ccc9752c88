"""Stores the totals of a session: by quarter of an hour, and in the rows of its steps, Talks and streams."""

from collections.abc import Callable

from sqlalchemy import Connection, or_, select

from asz_assembler.model import Step
from asz_collector.core.counters import COUNTERS, QUARTER_MS
from asz_collector.core.keys import SessionKey
from asz_collector.projections.base import Change, Subject
from asz_collector.projections.period_sums import Addition, SummedProjection
from asz_collector.projections.rules import Rules
from asz_collector.projections.tallies import Bucket
from asz_collector.projections.verdicts import NOTHING_TO_REPORT, Verdict, verdict_of
from asz_collector.store.schema.base import of_session
from asz_collector.store.schema.structure import rollups, steps
from asz_collector.store.schema.timings import period_totals
from asz_collector.store.sql import AnyRow


class Totals(SummedProjection):
    name, version = "totals", 2
    tables = (rollups,)
    sums = period_totals
    fills_structure = True

    def __init__(self, subject: Subject, connection: Connection, has_rows: bool) -> None:
        super().__init__(subject, connection, has_rows)
        # What each rollup has added to the sums across sessions. Another collector's prices may have made it.
        stored = connection.execute(select(rollups).where(of_session(rollups, subject.key))) if has_rows else ()
        self._added = {Bucket(*row[2 : 2 + len(Bucket._fields)]): self.addition(row) for row in stored}

    @classmethod
    def addition(cls, row: AnyRow) -> Addition:
        return Addition(
            row.owner, row.quarter * QUARTER_MS, (row.app, row.app_version, row.node), row[-len(COUNTERS) :]
        )

    @classmethod
    def settings(cls, rules: Rules) -> object:
        return rules.price_list, rules.prices

    def project(self, change: Change) -> None:
        tallies = self.subject.tallies
        tallies.absorb(self.subject.structure, self._judge(change))
        for bucket in () if change.is_stored else tallies.buckets.changed:
            self._store(change, bucket)
        quarters = [bucket.quarter for bucket, sums in tallies.buckets.sums.items() if any(sums)]
        self.subject.columns.update(
            zip(COUNTERS, tallies.session, strict=True),
            unknown_records=tallies.unknown_records,
            first_quarter=min(quarters, default=None),
            last_quarter=max(quarters, default=None),
        )

    def _store(self, change: Change, bucket: Bucket) -> None:
        tallies = self.subject.tallies
        sums, attributes = tallies.buckets[bucket], tallies.attributes.known[bucket.attribute_set]
        if old := self._added.pop(bucket, None):
            change.items.append(old.taken_back())
            change.rows[rollups][bucket] = None
        if any(sums):
            key = (attributes.app, attributes.version, bucket.node)
            self._added[bucket] = Addition(self.subject.key.owner, bucket.quarter * QUARTER_MS, key, sums)
            change.items.append(self._added[bucket])
            change.rows[rollups][bucket] = (*key[:2], *sums)

    def _judge(self, change: Change) -> Callable[[Step], Verdict]:
        """Returns the function that gives a step's verdict.

        A replay uses the stored ones, to avoid reading all output.
        """
        if not change.is_stored:
            return lambda step: verdict_of(step, change.texts.content)
        stored = stored_verdicts(change.connection, self.subject.key)
        return lambda step: stored.get(step.id, NOTHING_TO_REPORT)


def stored_verdicts(connection: Connection, key: SessionKey) -> dict[str, Verdict]:
    judged = or_(steps.c.failure.is_not(None), steps.c.tests.is_not(None))
    query = select(steps.c.id, *steps.c[Verdict._fields]).where(of_session(steps, key), judged)
    return {step_id: Verdict(*verdict) for step_id, *verdict in connection.execute(query)}
