"""Works out how the tests stood after the last edit, and keeps that in each session's row."""

from collections.abc import Collection, Iterable
from typing import Literal, NamedTuple, cast

from sqlalchemy import Connection

from asz_assembler.structure import Numbered
from asz_collector.dialects import without_text
from asz_collector.projections.base import Change, Projection, Subject
from asz_collector.projections.work import is_edit
from asz_collector.store import bodies

Result = Literal["passed", "failed", "unknown"]


class TestRun(NamedTuple):
    step: str
    stream: str
    talk: int
    number: int
    time: int | None
    result: Result
    inferred: bool  # The result was read from the output, and no exit code confirms it.


class EditStep(NamedTuple):
    stream: str
    talk: int
    number: int
    time: int | None


class Status(NamedTuple):
    """The last test run after the last edit. The defaults say that nothing is known."""

    result: Result | Literal["none"] = "unknown"
    inferred: bool = False
    step: str | None = None
    time: int | None = None
    edited: bool = False


def order(step: TestRun | EditStep) -> tuple[int, int, str]:
    return step.time or 0, step.number, step.stream


def last_result(runs: Collection[TestRun]) -> TestRun | None:
    """Returns the last of these runs whose result is known, or else the last of them."""
    return max(runs, key=lambda run: (run.result != "unknown", order(run)), default=None)


def status_of(runs: Iterable[TestRun], edits: Iterable[EditStep], *, lacks_text: bool) -> Status:
    """Returns how the tests stood. Where commands were collected without text, nobody knows whether they ran tests."""
    last_edit = max(map(order, edits), default=None)
    edited = last_edit is not None
    if run := last_result([run for run in runs if last_edit is None or order(run) > last_edit]):
        return Status(run.result, run.inferred, run.step, run.time, edited)
    return Status("unknown" if lacks_text else "none", edited=edited)


class SessionTests(Projection):
    name, version = "tests", 1

    def __init__(self, subject: Subject, connection: Connection, has_rows: bool) -> None:
        super().__init__(subject, connection, has_rows)
        self._runs: dict[Numbered, TestRun] = {}
        self._edits: dict[Numbered, EditStep] = {}
        self._lacks_text: bool | None = None

    def project(self, change: Change) -> None:
        structure = self.subject.structure
        affected = [key for key in structure.steps.before if self._note_step(key)]
        lacks_text = without_text.lacks_some_text(structure.facts)
        if affected or lacks_text != self._lacks_text:
            self._lacks_text = lacks_text
            status = status_of(self._runs.values(), self._edits.values(), lacks_text=lacks_text)
            self.subject.columns["tests"] = bodies.encode(status)

    def _note_step(self, key: Numbered) -> bool:
        """Notes a changed step, and returns whether it is, or was, a test run or an edit."""
        old_run, old_edit = self._runs.pop(key, None), self._edits.pop(key, None)
        step = self.subject.structure.steps.get(key)
        if step and not step.inherited:
            place, verdict = (key[0], step.talk, step.seq, step.time), self.subject.tallies.verdict(step)
            if verdict.tests:
                self._runs[key] = TestRun(step.id, *place, cast(Result, verdict.tests), bool(verdict.tests_inferred))
            if step.request and step.request.paths and is_edit(step):
                self._edits[key] = EditStep(*place)
        return bool(old_run or old_edit) or key in self._runs or key in self._edits
