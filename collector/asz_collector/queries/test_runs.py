"""Reads a session's test runs, and how the tests stood after its last edit."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from sqlalchemy import select

from asz_assembler.model import Step, Talk
from asz_assembler.records import MAIN
from asz_collector.core.clock import rfc3339
from asz_collector.core.keys import SessionKey
from asz_collector.dialects import without_text
from asz_collector.dialects.commands import command_of
from asz_collector.projections.short_text import one_line
from asz_collector.queries.lookup import Session
from asz_collector.queries.totals.types import TestStatus
from asz_collector.queries.view import View
from asz_collector.store import bodies
from asz_collector.store.schema.attributes import attributes
from asz_collector.store.schema.base import same_session
from asz_collector.store.schema.structure import steps
from asz_collector.store.schema.work import edits

COMMAND_CHARACTERS = 200

_RUNS = select(*steps.c["owner", "session", "id", "stream", "talk", "number", "time", "tests", "tests_inferred"]).where(
    steps.c.tests.is_not(None), ~steps.c.inherited
)
_EDITS = select(*edits.c["owner", "session", "stream", "talk"], steps.c.number, edits.c.time).join_from(
    edits, steps, same_session(steps, edits) & (steps.c.id == edits.c.step)
)
_WITHOUT_TEXT = select(attributes.c.owner, attributes.c.session).where(attributes.c.name == without_text.ATTRIBUTE)

Result = Literal["passed", "failed", "unknown"]


class TestRun(NamedTuple):
    step: str
    stream: str
    talk: int
    number: int
    time: int | None
    result: Result
    inferred: bool  # The result was read from the output, and no exit code confirms it.


class _Edit(NamedTuple):
    stream: str
    talk: int
    number: int
    time: int | None


def runs_of(session: Session) -> list[TestRun]:
    """Returns a session's test runs, oldest first, including those of sub-agents."""
    return _runs(session.view, [session.key])[session.key]


def command_text(session: Session, step_id: str) -> str:
    command = command_of(bodies.decode(Step, session.step(step_id).body), session.evidence.content)
    return one_line(command, COMMAND_CHARACTERS)


def last_result(runs: Sequence[TestRun]) -> TestRun | None:
    """Returns the last of these runs whose result is known, or else the last of them."""
    return next((run for run in reversed(runs) if run.result != "unknown"), runs[-1] if runs else None)


def of_sessions(view: View, keys: Sequence[SessionKey]) -> dict[SessionKey, TestStatus]:
    runs, made = _runs(view, keys), _edits(view, keys)
    found = view.store.select_owned(view.connection, _WITHOUT_TEXT, attributes.c.session, keys)
    lack_text = set(map(SessionKey.in_row, found))
    return {key: _status(runs[key], made[key], key in lack_text) for key in keys}


class History:
    """The edits and test runs of one session, read once for all of its Talks."""

    def __init__(self, session: Session) -> None:
        self._runs, self._edits = runs_of(session), _edits(session.view, [session.key])[session.key]
        self._lacks_text = without_text.ATTRIBUTE in dict(session.facts.attributes)

    def of_talk(self, stream: str, talk: Talk) -> TestStatus:
        """Returns how the tests stood in a Talk. A main Talk includes what sub-agents did while it lasted."""

        def belongs(it: TestRun | _Edit) -> bool:
            if it.stream == stream:
                return it.talk == talk.ordinal
            return stream == MAIN and it.time is not None and (talk.started or 0) <= it.time <= (talk.ended or 0)

        return _status(list(filter(belongs, self._runs)), list(filter(belongs, self._edits)), self._lacks_text)


def _status(runs: Sequence[TestRun], made: Sequence[_Edit], lacks_text: bool) -> TestStatus:
    """Returns how the tests stood. Where commands were collected without text, nobody knows whether they ran tests."""
    last_edit = max(map(_order, made), default=None)
    if run := last_result([it for it in runs if last_edit is None or _order(it) > last_edit]):
        return TestStatus(
            result=run.result, inferred=run.inferred, step=run.step, time=rfc3339(run.time), edited=bool(made)
        )
    return TestStatus(
        result="unknown" if lacks_text else "none", inferred=False, step=None, time=None, edited=bool(made)
    )


def _order(it: TestRun | _Edit) -> tuple[int, int]:
    return it.time or 0, it.number


def _runs(view: View, keys: Iterable[SessionKey]) -> dict[SessionKey, list[TestRun]]:
    found = defaultdict(list)
    for row in view.store.select_owned(view.connection, _RUNS, steps.c.session, keys):
        found[SessionKey.in_row(row)].append(TestRun(*row[2:]))
    for runs in found.values():
        runs.sort(key=_order)
    return found


def _edits(view: View, keys: Iterable[SessionKey]) -> dict[SessionKey, list[_Edit]]:
    found = defaultdict(list)
    for row in view.store.select_owned(view.connection, _EDITS, edits.c.session, keys):
        found[SessionKey.in_row(row)].append(_Edit(*row[2:]))
    return found
