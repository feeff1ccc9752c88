"""What an application says about its own work: the attributes of its Talks, and its evaluations of their steps."""

import msgspec
from sqlalchemy import Connection

from asz_assembler.model import Step
from asz_assembler.records import Score
from asz_collector.annotations.storage import Annotation, id_of
from asz_collector.projections.base import Change, Projection, Subject
from asz_collector.projections.rules import Rules
from asz_collector.store.schema.annotations import evaluations
from asz_collector.store.schema.attributes import attributes

AUTHOR = "app"
MAX_REASON = 4000


class Labels(Projection):
    name, version = "labels", 2
    tables = (attributes, evaluations)

    def __init__(self, subject: Subject, connection: Connection, has_rows: bool) -> None:
        super().__init__(subject, connection, has_rows)
        self._written: set[int] = set()

    @classmethod
    def settings(cls, rules: Rules) -> object:
        return rules.otlp.attributes or None

    def project(self, change: Change) -> None:
        structure, sets = self.subject.structure, self.subject.tallies.attributes
        for set_id in sets.changed:
            if (is_used := sets.uses[set_id] > 0) != (set_id in self._written):
                change.rows[attributes].update(
                    {(set_id, *it): () if is_used else None for it in sets.known[set_id].pairs}
                )
                self._written ^= {set_id}
        for old in structure.steps.before.values():
            if old and old.scores:
                change.rows[evaluations].update({(_id(old, score),): None for score in old.scores})
        for step in filter(None, map(structure.steps.get, structure.steps.before)):
            # Of two scores with one name, the later stands.
            for score in step.scores:
                row = _row(step, score, change.texts.of(score.explanation) if score.explanation else None)
                change.rows[evaluations][row[:1]] = row[1:]


def _id(step: Step, score: Score) -> str:
    return id_of(step.id, "score", score.name, "", AUTHOR)


def _row(step: Step, score: Score, reason: str | None) -> Annotation:
    details = msgspec.json.encode({"reason": reason[:MAX_REASON]}).decode() if reason else None
    fields = (score.name, score.label or "", score.value, AUTHOR)
    return Annotation(_id(step, score), step.id, "score", *fields, "app", step.time or 0, details)
