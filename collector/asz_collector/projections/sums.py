"""The totals of a session: by quarter of an hour, and in the rows of its steps, Talks and streams."""

from asz_collector.core.counters import COUNTERS
from asz_collector.projections.base import Change, Projection
from asz_collector.projections.rules import Rules
from asz_collector.store.schema.structure import rollups


class Totals(Projection):
    name, version = "totals", 1
    tables = (rollups,)
    fills_structure = True

    @classmethod
    def settings(cls, rules: Rules) -> object:
        return rules.price_list, rules.prices

    def project(self, change: Change) -> None:
        tallies = self.subject.tallies
        tallies.forget_changes()
        tallies.absorb(self.subject.structure)
        for bucket in tallies.buckets.changed:
            sums = tallies.buckets[bucket]
            change.rows[rollups][bucket] = sums if any(sums) else None
        quarters = [bucket.quarter for bucket, sums in tallies.buckets.sums.items() if any(sums)]
        self.subject.columns.update(
            zip(COUNTERS, tallies.session, strict=True),
            unknown_records=tallies.unknown_records,
            first_quarter=min(quarters, default=None),
            last_quarter=max(quarters, default=None),
        )
