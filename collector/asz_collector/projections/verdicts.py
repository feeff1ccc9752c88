"""What counts as a failure. Totals, errors, checks, comparisons, alerts, briefs and exports all use this definition.

A failure is a tool call, a test run, a model request or a graph node that went wrong. One event counts once, on the
innermost step that shows it. So these are not failures:

- a call that a person refused;
- a call that the client dropped because another call beside it had failed;
- a script, node or agent call that only passed on the error of a step inside it.
"""

import re
from collections.abc import Callable, Sequence
from enum import StrEnum, auto
from typing import NamedTuple

from asz_assembler.model import Ending, Step, StepKind, Talk
from asz_assembler.records import Outcome, Refuser
from asz_assembler.structure import Structure
from asz_collector.dialects import without_text
from asz_collector.dialects.commands import ContentReader, command_of, result_of
from asz_collector.projections.test_runs import TestResult, TestRun, result_of_tests, tests_in

_DROPPED = re.compile(r"(?:<tool_use_error>)?(?:Sibling tool call errored|Cancelled: parallel tool call)")
_WORK = frozenset(
    (
        *(StepKind.MODEL_CALL, StepKind.TOOL, StepKind.AGENT_CALL, StepKind.NODE),
        *(StepKind.AGENT_OUTPUT, StepKind.INTERRUPT, StepKind.API_ERROR),
    )
)


class FailureKind(StrEnum):
    TOOL = auto()
    TEST = auto()
    MODEL = auto()
    NODE = auto()  # A node of a graph, or the run itself where no node explains its crash.


class Verdict(NamedTuple):
    """How a step went. The table `steps` has these three columns."""

    failure: str | None = None  # A FailureKind.
    tests: str | None = None  # A TestResult, if the step ran tests.
    tests_inferred: bool | None = None


NOTHING_TO_REPORT = Verdict()


def verdict_of(step: Step, read: ContentReader) -> Verdict:
    if step.kind is StepKind.API_ERROR:
        return Verdict(FailureKind.MODEL.value)
    if step.outcome in (None, Outcome.PAUSED) and step.kind is not StepKind.COMMAND:
        return NOTHING_TO_REPORT
    if step.outcome is Outcome.ERROR and _was_dropped(step, read):
        return NOTHING_TO_REPORT
    run = _test_run(step, read)
    failure = FailureKind.TEST if run and run.result is TestResult.FAILED else _own_error(step)
    if not (run or failure):
        return NOTHING_TO_REPORT
    return Verdict(failure and failure.value, run.result.value if run else None, run.inferred if run else None)


def ended_in_error(step: Step) -> bool:
    """Says whether the runtime recorded an error on the step, even one that it only passed on.

    A refusal is no error.
    """
    return (step.outcome is Outcome.ERROR and not is_refused(step, Refuser.PERSON)) or step.kind is StepKind.API_ERROR


def is_refused(step: Step, by: Refuser) -> bool:
    return step.refusal is not None and step.refusal.by is by


def lacks_text(step: Step) -> bool:
    """Says whether the step was collected with `content: none`."""
    return step.note is not None and step.note.startswith(without_text.NOTE)


def origin_of_crash(errors: Sequence[Step], message: Callable[[Step], str]) -> Step:
    """Returns the error that ended a crashed Talk. Earlier errors may have been handled."""
    last = message(errors[-1])
    same = [step for step in errors if not last or message(step) == last]
    return next((step for step in reversed(same) if not step.rethrown), same[0])


def talk_failed(structure: Structure, stream: str, talk: Talk) -> bool:
    """Says whether the Talk ended in a crash, or its last piece of work is a failed model request."""
    if talk.ending is not None:
        return talk.ending is Ending.FAILED
    steps = (structure.steps.get((stream, seq)) for seq in range(talk.last_seq, talk.first_seq - 1, -1))
    last = next((it for it in steps if it and it.talk == talk.ordinal and it.kind in _WORK), None)
    return last is not None and gave_up_at(last, talk)


def gave_up_at(last: Step, talk: Talk) -> bool:
    """Says whether a failed request ended the Talk. Some clients write earlier errors last, so the time counts too."""
    return last.kind is StepKind.API_ERROR and (last.time or 0) >= (talk.ended or 0)


def _own_error(step: Step) -> FailureKind | None:
    if not ended_in_error(step) or step.rethrown or (step.cause and step.inner_calls):
        return None
    if step.request:
        return FailureKind.TOOL
    return FailureKind.NODE if step.kind in (StepKind.NODE, StepKind.SYNTHETIC) else None


def _was_dropped(step: Step, read: ContentReader) -> bool:
    content = read(step.result) if step.request and step.result else None
    return bool(content and _DROPPED.match(content.text or ""))


def _test_run(step: Step, read: ContentReader) -> TestRun | None:
    line = command_of(step, read)
    if not (command := tests_in(line) if line else None):
        return None
    result = result_of(step, read)
    if result.running or (step.outcome not in (Outcome.OK, Outcome.ERROR) and result.exit_code is None):
        command = command._replace(exit_0_is_pass=False, is_unfinished=result.running)
    return result_of_tests(command, result.output, step.outcome is Outcome.ERROR or bool(result.exit_code))
