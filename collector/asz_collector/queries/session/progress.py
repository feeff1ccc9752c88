"""Finds where a session stands: its task list, its last commands, and what it left open."""

import re
from collections.abc import Sequence

from asz_assembler.model import Ending, Step, StepKind, Talk, TalkKind
from asz_assembler.records import MAIN, Category, Outcome, Refuser
from asz_collector.core import figures
from asz_collector.dialects.commands import result_of
from asz_collector.dialects.kit.loose import as_object, as_text
from asz_collector.projections.causes import cause_of
from asz_collector.projections.short_text import one_line
from asz_collector.projections.test_runs import TestResult
from asz_collector.projections.verdicts import is_refused, verdict_of
from asz_collector.queries.lookup import Session
from asz_collector.queries.session.structure import objects
from asz_collector.queries.types import Note, RanCommand, Task
from asz_collector.store.schema.structure import talks

NO_REPLY = "has no final reply"

_TASK_NUMBER = re.compile(r"Task #(\w+) created")
_OUTCOMES = {Outcome.OK: "exit 0", Outcome.ERROR: "failed", Outcome.LAUNCHED: "left running", Outcome.PAUSED: "waiting"}


def prompts_of(session: Session) -> list[Talk]:
    found = sorted(objects(session, talks, Talk, talks.c.stream == MAIN), key=lambda it: it.ordinal)
    return [it for it in found if it.kind is TalkKind.PROMPT and not it.rewound]


def task_list(session: Session, steps: Sequence[Step]) -> list[Task]:
    """Returns the latest task list. Most tools write all of it each time; Claude Code's newer ones change one task."""
    tools = [it for it in steps if it.request and it.content and it.went_through]
    last = next((it for it in reversed(tools) if it.request and it.request.category is Category.TODO), None)
    tasks: dict[str, Task] = {}
    for step in tools:
        if step.content and step is last:
            todos = session.evidence.content(step.content).todos
            tasks |= {
                f"at {at}": Task(text=one_line(it.text, 200), status=it.status, step=step.id)
                for at, it in enumerate(todos)
            }
        elif step.content and step.name in ("TaskCreate", "TaskUpdate"):
            given = as_object(session.evidence.content(step.content).arguments)
            created = _TASK_NUMBER.match(session.evidence.text(step.result) or "")
            number = created[1] if created else str(given.get("taskId"))
            known = tasks.get(number) or Task(text=f"Task {one_line(number)}", status="pending", step=step.id)
            text, status = one_line(as_text(given.get("subject")), 200), one_line(as_text(given.get("status")))
            tasks[number] = Task(text=text or known["text"], status=status or known["status"], step=step.id)
    return [it for it in tasks.values() if it["status"] != "deleted"]


def command_of(session: Session, step: Step) -> RanCommand | None:
    command = step.content and session.evidence.content(step.content).command
    if not command:
        return None
    read, verdict = session.evidence.content, verdict_of(step, session.evidence.content)
    outcome = _OUTCOMES.get(step.outcome) if step.outcome else None
    if step.refusal:
        outcome = "refused" if is_refused(step, Refuser.PERSON) else "denied"
    elif verdict.tests and verdict.tests != TestResult.UNKNOWN:
        outcome = figures.test_result({"result": verdict.tests, "inferred": bool(verdict.tests_inferred)})
    elif step.outcome is Outcome.OK and result_of(step, read).running:
        outcome = "left running"
    cause = cause_of(step, verdict.failure, read) if verdict.failure and not step.refusal else None
    error = one_line(cause.line or cause.message) if cause else None
    return RanCommand(
        step=step.id, command=one_line(command, 200), outcome=outcome or "no outcome recorded", error=error
    )


def left_open(talk: Talk, steps: Sequence[Step], tasks: Sequence[Task]) -> list[Note]:
    """Returns what is unfinished, given the last prompt's Talk and the steps of the main stream."""
    notes = [
        Note(text=f"Task {it['status'].replace('_', ' ')}: {it['text']}", step=it["step"])
        for it in tasks
        if it["status"] not in ("completed", "cancelled")
    ]
    ends = (
        StepKind.TEXT,
        StepKind.AGENT_OUTPUT,
        StepKind.TOOL,
        StepKind.AGENT_CALL,
        StepKind.INTERRUPT,
        StepKind.API_ERROR,
    )
    last = next((it for it in reversed(steps) if it.talk == talk.ordinal and it.kind in ends), None)
    if talk.ending in (Ending.WAITING, Ending.UNANSWERED):
        text = "waits for an answer"
    elif talk.ending is Ending.FAILED or (last and last.kind is StepKind.API_ERROR):
        text = "ended in an error"
    elif last and last.kind is StepKind.INTERRUPT:
        text = "was interrupted"
    elif talk.ending is None and (last is None or last.request):
        text = NO_REPLY
    else:
        return notes
    return [*notes, Note(text=f"The last request {text}", step=last.id if last else talk.id[1:])]
