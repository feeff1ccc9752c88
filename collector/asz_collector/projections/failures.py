"""Stores each failure with a digest of its cause, so that failures with one cause can be counted together."""

from sqlalchemy import Connection

from asz_assembler.model import Step
from asz_assembler.records import Refuser
from asz_collector.core.keys import digest
from asz_collector.projections.base import Change, Projection, Row, Subject
from asz_collector.projections.causes import cause_of
from asz_collector.projections.tallies import step_bucket
from asz_collector.projections.totals import is_tool_call
from asz_collector.projections.verdicts import FailureKind, is_refused
from asz_collector.store.schema.findings import failures


class Failures(Projection):
    name, version = "failures", 2
    tables = (failures,)

    def __init__(self, subject: Subject, connection: Connection, has_rows: bool) -> None:
        super().__init__(subject, connection, has_rows)
        self._stored: set[str] = set()

    def project(self, change: Change) -> None:
        steps, tallies, rows = self.subject.structure.steps, self.subject.tallies, change.rows[failures]
        for old in tallies.changed_steps.values():
            if old and old.id in self._stored:
                self._stored.remove(old.id)
                rows[old.id,] = None
        for key in tallies.changed_steps:
            step = steps.get(key)
            if step and not step.inherited and (step.id in tallies.verdicts or step.refusal):
                kind = tallies.verdict(step).failure
                if kind or (is_refused(step, Refuser.PERSON) and is_tool_call(step)):
                    self._stored.add(step.id)
                    rows[step.id,] = None if change.is_stored else self._row(change, key[0], step, kind)

    def _row(self, change: Change, stream: str, step: Step, kind: str | None) -> Row:
        """Builds a failure's row. A person's refusals are all worded alike, so they are grouped by the refused tool."""
        refused_by = step.refusal.by.value if step.refusal else ""
        message = cause_of(step, kind, change.texts.content).message if kind else step.name or ""
        kind = kind or FailureKind.TOOL.value
        # A compile error or an exception is one cause, whether a build or a test run met it.
        shared = "" if kind in (FailureKind.TOOL, FailureKind.TEST) else kind
        bucket = step_bucket(step, self.subject.tallies.attributes.of_talk(stream, step.talk).id)
        return digest(message, refused_by, shared), kind, refused_by, step.time, *bucket[1:]
