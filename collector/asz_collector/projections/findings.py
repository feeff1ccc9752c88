"""What the checks find in a session."""

from sqlalchemy import Connection, select

from asz_collector.core.counters import NANO
from asz_collector.projections.base import Change, Projection, Subject
from asz_collector.projections.rules import Rules
from asz_collector.projections.stretches import FindingTracker
from asz_collector.projections.sums import Totals
from asz_collector.store.bodies import encode
from asz_collector.store.schema.base import of_bound_session
from asz_collector.store.schema.findings import findings

_STORED = select(findings.c.id, findings.c.body).where(of_bound_session(findings))


class Findings(Projection):
    name, version = "findings", 2
    tables = (findings,)
    may_wait = True

    def __init__(self, subject: Subject, connection: Connection, has_rows: bool) -> None:
        super().__init__(subject, connection, has_rows)
        self._tracker = FindingTracker(subject.rules.thresholds, subject.tallies.verdicts)

    @classmethod
    def settings(cls, rules: Rules) -> object:
        return dict(rules.thresholds), Totals.settings(rules)

    def project(self, change: Change) -> None:
        subject, found = self.subject, self._tracker.findings
        cost = subject.columns["cost"] / NANO
        self._tracker.absorb(subject.structure, cost, put_off=change.put_off, read=change.texts.content)
        for name in found.before:
            it = found.get(name)
            change.rows[findings][name,] = (it.provisional, it.time or 0, encode(it)) if it else None
        found.before.clear()
        subject.columns["findings"] = len(found)
        if change.is_stored:
            # Checks may have been put off, so the next call gives those that differ from the stored ones.
            stored = {row.id: row.body for row in change.connection.execute(_STORED, subject.key._asdict())}
            current = {name: encode(it) for name, it in found.items()}
            found.before |= dict.fromkeys(name for name, _ in stored.items() ^ current.items())
