"""Writes a row for each run of an app's Talk or node, and for each tool or model call that was timed or retried."""

from collections import defaultdict
from collections.abc import Iterator
from enum import StrEnum, auto
from typing import NamedTuple

from sqlalchemy import Connection

from asz_assembler.model import Step, StepKind, Talk, TalkKind, Trigger
from asz_assembler.records import MAIN
from asz_assembler.structure import Numbered
from asz_collector.projections.base import Change, Subject
from asz_collector.projections.histogram import bucket_of
from asz_collector.projections.period_sums import Addition, SummedProjection
from asz_collector.projections.tallies import step_bucket
from asz_collector.projections.verdicts import ended_in_error
from asz_collector.store.schema.timings import period_timings, timings
from asz_collector.store.sql import AnyRow

START = "__start__"  # What comes before the first nodes of a graph.
RETRY_STEPS = 12  # A call repeats a failed one only if that lies at most this many steps back.
MAX_PREVIOUS = 16

_REQUESTS = (StepKind.MODEL_CALL, StepKind.API_ERROR)

Stage = tuple[str, int, int]
"""A stream, a Run, and a stage of its graph."""


class RunKind(StrEnum):
    TALK = auto()
    NODE = auto()
    TOOL = auto()
    MODEL = auto()


class Timing(NamedTuple):
    """The columns of `timings` after its key."""

    time: int
    app: str
    app_version: str
    kind: str
    name: str
    previous: str
    bucket: int
    failed: bool
    retry: bool
    duration_ms: int | None
    stream: str
    talk: int
    branch: str
    model: str
    tool: str
    node: str
    attribute_set: int


class Timings(SummedProjection):
    name, version = "timings", 1
    tables = (timings,)
    sums = period_timings

    def __init__(self, subject: Subject, connection: Connection, has_rows: bool) -> None:
        super().__init__(subject, connection, has_rows)
        self._rows: dict[str, Timing] = {}
        self._stages: dict[Stage, set[int]] = defaultdict(set)  # The `seq` of each node.

    @classmethod
    def addition(cls, row: AnyRow) -> Addition:
        return _addition(row.owner, Timing(*row[3:]))

    def project(self, change: Change) -> None:
        structure, tallies = self.subject.structure, self.subject.tallies
        olds = (*tallies.changed_steps.values(), *tallies.changed_talks.values())
        wanted: dict[str, Timing | None] = {old.id: None for old in olds if old}
        affected = self._affected_steps()
        # Most calls are neither timed nor near a failure, and need no closer look.
        may_retry = self._after_failures(affected)
        for key in affected:
            if step := structure.steps.get(key):
                has_row = step.duration_ms is not None or step.kind is StepKind.NODE or key in may_retry
                wanted[step.id] = self._of_step(key[0], step) if has_row and not step.inherited else None
        for key in tallies.changed_talks:
            if (talk := structure.talks.get(key)) and key[0] == MAIN:
                wanted[talk.id] = self._of_talk(talk)
        for row_id, new in wanted.items():
            if (old_row := self._rows.get(row_id)) == new:
                continue
            change.rows[timings][row_id,] = new
            if old_row:
                change.items.append(_addition(self.subject.key.owner, self._rows.pop(row_id)).taken_back())
            if new:
                change.items.append(_addition(self.subject.key.owner, new))
                self._rows[row_id] = new

    def _affected_steps(self) -> set[Numbered]:
        """Returns the steps that changed, those that may be their retries, and the nodes of the next stage."""
        steps, changed = self.subject.structure.steps, self.subject.tallies.changed_steps
        affected, next_stages = set(changed), set()
        for (stream, seq), old in changed.items():
            new = steps.get((stream, seq))
            for step, update in ((old, set.discard), (new, set.add)):
                if step and step.visit:
                    update(self._stages[stream, step.run, step.visit.stage], seq)
                    next_stages.add((stream, step.run, step.visit.stage + 1))
            if (stream, seq + 1) not in changed:
                affected.update((stream, later) for later in range(seq + 1, seq + 1 + RETRY_STEPS))
        return affected | {(stage[0], seq) for stage in next_stages for seq in self._stages.get(stage, ())}

    def _after_failures(self, keys: set[Numbered]) -> set[Numbered]:
        steps, verdict = self.subject.structure.steps, self.subject.tallies.verdict
        earlier = {
            (stream, at)
            for stream, seq in keys
            if (stream, seq - 1) not in keys
            for at in range(seq - RETRY_STEPS, seq)
        }
        failed = (key for key in keys | earlier if key in steps and verdict(steps[key]).failure)
        return {(stream, later) for stream, seq in failed for later in range(seq + 1, seq + 1 + RETRY_STEPS)}

    def _of_talk(self, talk: Talk) -> Timing | None:
        tallies = self.subject.tallies
        attributes = tallies.attributes.of_talk(MAIN, talk.ordinal)
        if talk.inherited or talk.kind is not TalkKind.PROMPT or not (attributes.app or talk.duration_ms is not None):
            return None
        failed = (MAIN, talk.ordinal) in tallies.failed_talks
        what = (RunKind.TALK.value, "", "", bucket_of(talk.duration_ms), failed, False, talk.duration_ms)
        where = (MAIN, talk.ordinal, talk.branch or "", "", "", "", attributes.id)
        return Timing(_time(talk.started), attributes.app, attributes.version, *what, *where)

    def _of_step(self, stream: str, step: Step) -> Timing | None:
        tallies, previous = self.subject.tallies, ""
        if step.kind is StepKind.NODE:
            kind, name, is_retry = RunKind.NODE, step.name, step.visit is not None and step.visit.attempt > 1
            previous = "" if is_retry else self._previous_nodes(stream, step)
        elif step.kind in _REQUESTS:
            kind, name = RunKind.MODEL, step.name if step.kind is StepKind.MODEL_CALL else step.model
            is_retry = self._repeats_request(stream, step)
        elif step.request:
            kind, name, is_retry = RunKind.TOOL, step.name, self._repeats_call(stream, step)
        else:
            return None
        if kind is not RunKind.NODE and step.duration_ms is None and not is_retry:
            return None
        # A node also fails when it only passes on the error of a call inside it.
        failed = ended_in_error(step) if kind is RunKind.NODE else bool(tallies.verdict(step).failure)
        attributes = tallies.attributes.of_talk(stream, step.talk)
        what = (kind.value, name or "", previous, bucket_of(step.duration_ms), failed, is_retry, step.duration_ms)
        where = (stream, step.talk, *step_bucket(step, attributes.id)[1:])
        return Timing(_time(step.time), attributes.app, attributes.version, *what, *where)

    def _previous_nodes(self, stream: str, node: Step) -> str:
        structure = self.subject.structure
        if node.visit is None:
            return ""
        if node.visit.stage == 0:
            begins = stream == MAIN and structure.runs[stream, node.run].trigger is not Trigger.RESUME
            return START if begins else ""
        before = self._stages.get((stream, node.run, node.visit.stage - 1), ())
        return "\n".join(sorted({structure.steps[stream, seq].name or "" for seq in before})[:MAX_PREVIOUS])

    def _repeats_request(self, stream: str, step: Step) -> bool:
        last = next((it for it in self._steps_before(stream, step) if it.kind in _REQUESTS), None)
        return last is not None and last.kind is StepKind.API_ERROR and last.node == step.node

    def _repeats_call(self, stream: str, step: Step) -> bool:
        if step.request is None or step.request.signature is None:
            return False
        for earlier in self._steps_before(stream, step):
            if earlier.request and (earlier.name, earlier.request.signature) == (step.name, step.request.signature):
                return bool(self.subject.tallies.verdict(earlier).failure)
        return False

    def _steps_before(self, stream: str, step: Step) -> Iterator[Step]:
        for seq in range(step.seq - 1, max(step.seq - 1 - RETRY_STEPS, -1), -1):
            if (earlier := self.subject.structure.steps[stream, seq]).talk == step.talk:
                yield earlier


def _time(time: int | None) -> int:
    return -1 if time is None else time


def _addition(owner: str, run: Timing) -> Addition:
    key = (run.app, run.app_version, run.kind, run.name, run.previous, run.bucket)
    return Addition(owner, run.time, key, (1, int(run.failed), int(run.retry)))
