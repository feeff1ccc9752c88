"""Reads a session's test runs, and how the tests stood after its last edit."""

from collections import defaultdict
from collections.abc import Sequence

from sqlalchemy import ColumnElement, Table, and_, bindparam, or_, select

from asz_assembler.model import Step, Talk
from asz_assembler.records import MAIN
from asz_collector.core.clock import rfc3339
from asz_collector.dialects import without_text
from asz_collector.dialects.commands import command_of
from asz_collector.projections.short_text import one_line
from asz_collector.projections.test_status import EditStep, Status, TestRun, order, status_of
from asz_collector.queries.lookup import Session
from asz_collector.queries.totals.types import TestStatus
from asz_collector.store import bodies
from asz_collector.store.schema.base import of_bound_session, same_session
from asz_collector.store.schema.structure import steps
from asz_collector.store.schema.work import edits
from asz_collector.store.sql import AnyRow

COMMAND_CHARACTERS = 200


def _in_talks(table: Table) -> ColumnElement[bool]:
    """Matches the rows of a range of Talks, and those of sub-agents within a period."""
    return or_(
        and_(table.c.stream == bindparam("stream"), table.c.talk.between(bindparam("first"), bindparam("last"))),
        and_(table.c.stream != MAIN, table.c.time.between(bindparam("since"), bindparam("until"))),
    )


_RUNS = select(*steps.c["id", "stream", "talk", "number", "time", "tests", "tests_inferred"]).where(
    of_bound_session(steps), steps.c.tests.is_not(None), ~steps.c.inherited
)
_EDITS = (
    select(edits.c.stream, edits.c.talk, steps.c.number, edits.c.time)
    .join_from(edits, steps, same_session(steps, edits) & (steps.c.id == edits.c.step))
    .where(of_bound_session(edits))
)
_RUNS_IN_TALKS, _EDITS_IN_TALKS = _RUNS.where(_in_talks(steps)), _EDITS.where(_in_talks(edits))


def runs_of(session: Session) -> list[TestRun]:
    """Returns a session's test runs, oldest first, including those of sub-agents."""
    return sorted(map(TestRun._make, session.view.connection.execute(_RUNS, session.key._asdict())), key=order)


def command_text(session: Session, step_id: str) -> str:
    command = command_of(bodies.decode(Step, session.step(step_id).body), session.evidence.content)
    return one_line(command, COMMAND_CHARACTERS)


def of_session(row: AnyRow) -> TestStatus:
    """Returns the status in a row of `sessions`. It is unknown until this version has derived the session."""
    return _describe(Status() if row.tests is None else bodies.decode(Status, row.tests))


class History:
    """The edits and test runs of one session: all of them, or those that bear on consecutive Talks of one stream."""

    def __init__(self, session: Session, stream: str = MAIN, talks: Sequence[Talk] = ()) -> None:
        run_query, edit_query, values = _RUNS, _EDITS, session.key._asdict()
        if talks:
            run_query, edit_query = _RUNS_IN_TALKS, _EDITS_IN_TALKS
            values |= {
                "stream": stream,
                "first": min(talk.ordinal for talk in talks),
                "last": max(talk.ordinal for talk in talks),
                "since": min(talk.started or 0 for talk in talks),
                "until": max(talk.ended or 0 for talk in talks),
            }
        execute = session.view.connection.execute
        found: list[TestRun | EditStep] = []
        if session.row.test_runs:
            found += map(TestRun._make, execute(run_query, values))
        if of_session(session.row)["edited"]:
            found += map(EditStep._make, execute(edit_query, values))
        self._by_talk: defaultdict[tuple[str, int], list[TestRun | EditStep]] = defaultdict(list)
        for step in found:
            self._by_talk[step.stream, step.talk].append(step)
        self._of_sub_agents = [step for step in found if step.stream != MAIN and step.time is not None]
        self._lacks_text = session.row.tests is None or without_text.lacks_some_text(session.facts)

    def of_talk(self, stream: str, talk: Talk) -> TestStatus:
        """Returns how the tests stood in a Talk. A main Talk includes what sub-agents did while it lasted."""
        found = list(self._by_talk.get((stream, talk.ordinal), ()))
        if stream == MAIN:
            found += (it for it in self._of_sub_agents if (talk.started or 0) <= (it.time or 0) <= (talk.ended or 0))
        runs = (it for it in found if isinstance(it, TestRun))
        edit_steps = (it for it in found if isinstance(it, EditStep))
        return _describe(status_of(runs, edit_steps, lacks_text=self._lacks_text))


def _describe(status: Status) -> TestStatus:
    return TestStatus(
        result=status.result,
        inferred=status.inferred,
        step=status.step,
        time=rfc3339(status.time),
        edited=status.edited,
    )
