"""Reads a session's test runs, and how the tests stood after its last edit."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from sqlalchemy import ColumnElement, Table, func, select, true

from asz_assembler.model import Step, Talk
from asz_assembler.records import MAIN
from asz_collector.core.clock import rfc3339
from asz_collector.core.keys import SessionKey
from asz_collector.core.portions import portions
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
from asz_collector.store.sql import AnySelect

COMMAND_CHARACTERS = 200
_SESSIONS_PER_QUERY = 200

_RUNS = select(*steps.c["owner", "session", "id", "stream", "talk", "number", "time", "tests", "tests_inferred"]).where(
    steps.c.tests.is_not(None), ~steps.c.inherited
)
_EDITS = select(*edits.c["owner", "session", "stream", "talk"], steps.c.number, edits.c.time).join_from(
    edits, steps, same_session(steps, edits) & (steps.c.id == edits.c.step)
)
_LATEST_RUNS = _RUNS.with_only_columns(func.max(func.coalesce(steps.c.time, 0)).label("time")).group_by(
    *steps.c["owner", "session", "tests"]
)
_LATEST_EDITS = select(func.max(func.coalesce(edits.c.time, 0)).label("time")).group_by(edits.c.owner, edits.c.session)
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
    """Returns how the tests stood. That depends only on a session's last edit and its last run of each result."""
    found: dict[SessionKey, TestStatus] = {}
    for some in portions(keys, _SESSIONS_PER_QUERY):
        runs = _runs(view, some, _is_latest(view, some, _LATEST_RUNS, steps))
        made = _edits(view, some, _is_latest(view, some, _LATEST_EDITS, edits))
        rows = view.store.select_owned(view.connection, _WITHOUT_TEXT, attributes.c.session, some)
        lack_text = set(map(SessionKey.in_row, rows))
        found |= {key: _status(runs[key], made[key], key in lack_text) for key in some}
    return found


def _is_latest(view: View, keys: Sequence[SessionKey], latest: AnySelect, table: Table) -> ColumnElement[bool]:
    rows = view.store.select_owned(view.connection, latest, table.c.session, keys)
    return func.coalesce(table.c.time, 0).in_({row.time for row in rows})


class History:
    """The edits and test runs of one session: all of them, or those that bear on some Talks of one stream."""

    def __init__(self, session: Session, stream: str = MAIN, talks: Sequence[Talk] = ()) -> None:
        def bears_on_talks(table: Table) -> ColumnElement[bool]:
            if not talks:
                return true()
            own = (table.c.stream == stream) & table.c.talk.in_([it.ordinal for it in talks])
            period = min(it.started or 0 for it in talks), max(it.ended or 0 for it in talks)
            return own | ((table.c.stream != MAIN) & table.c.time.between(*period)) if stream == MAIN else own

        runs = _runs(session.view, [session.key], bears_on_talks(steps))[session.key]
        made = _edits(session.view, [session.key], bears_on_talks(edits))[session.key]
        self._by_talk: defaultdict[tuple[str, int], list[TestRun | _Edit]] = defaultdict(list)
        self._of_sub_agents: list[TestRun | _Edit] = []
        every: list[TestRun | _Edit] = [*runs, *made]
        for it in every:
            self._by_talk[it.stream, it.talk].append(it)
            if it.stream != MAIN and it.time is not None:
                self._of_sub_agents.append(it)
        self._lacks_text = without_text.ATTRIBUTE in dict(session.facts.attributes)

    def of_talk(self, stream: str, talk: Talk) -> TestStatus:
        """Returns how the tests stood in a Talk. A main Talk includes what sub-agents did while it lasted."""
        found = list(self._by_talk.get((stream, talk.ordinal), ()))
        if stream == MAIN:
            found += (it for it in self._of_sub_agents if (talk.started or 0) <= (it.time or 0) <= (talk.ended or 0))
        runs = sorted((it for it in found if isinstance(it, TestRun)), key=_order)
        return _status(runs, [it for it in found if isinstance(it, _Edit)], self._lacks_text)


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


def _runs(view: View, keys: Iterable[SessionKey], *where: ColumnElement[bool]) -> dict[SessionKey, list[TestRun]]:
    found = defaultdict(list)
    for row in view.store.select_owned(view.connection, _RUNS.where(*where), steps.c.session, keys):
        found[SessionKey.in_row(row)].append(TestRun(*row[2:]))
    for runs in found.values():
        runs.sort(key=_order)
    return found


def _edits(view: View, keys: Iterable[SessionKey], *where: ColumnElement[bool]) -> dict[SessionKey, list[_Edit]]:
    found = defaultdict(list)
    for row in view.store.select_owned(view.connection, _EDITS.where(*where), edits.c.session, keys):
        found[SessionKey.in_row(row)].append(_Edit(*row[2:]))
    return found
