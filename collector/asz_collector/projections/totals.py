"""Defines what each part of the structure adds to the totals. Inherited history adds nothing."""

from collections.abc import Mapping, Sequence
from typing import Any

from asz_assembler.model import Ending, Step, StepKind, Stream, Talk, TalkKind, Unplaced
from asz_assembler.records import MAIN, Kind, Outcome, Qualification, Refuser, StreamKind, Usage
from asz_collector.core.counters import COUNTERS, FAILURE_COUNTERS, NANO
from asz_collector.dialects.commands import runs_command
from asz_collector.projections.verdicts import NOTHING_TO_REPORT, Verdict, lacks_text

Amounts = Sequence[tuple[str, int]]

_COUNTED = {StepKind.BOUNDARY: "compactions", StepKind.INTERRUPT: "interrupts"}
_REFUSED = {Refuser.PERSON: "tool_rejections", Refuser.RULE: "tool_denials"}
_GAPS = {
    "child_tokens": "missing_children",
    "test_runs": "commands_without_text",
    "failed_test_runs": "commands_without_text",
}
_ONE_STEP = ("steps", 1)


def is_tool_call(step: Step) -> bool:
    """Says whether the model asked for it, unlike a command inside a script or a result with no request."""
    return step.request is not None and step.key is not None


def context_tokens(usage: Usage) -> int:
    """Returns all the tokens that a model call was sent."""
    return (usage.input or 0) + (usage.cache_read or 0) + (usage.cache_write or 0)


def of_step(stream: str, step: Step, cost: int | None, verdict: Verdict) -> Amounts:
    if step.inherited:
        return ()
    amounts = _by_kind(stream, step, cost)
    if lacks_text(step) and runs_command(step):
        amounts = [*amounts, ("commands_without_text", 1)]
    if verdict is NOTHING_TO_REPORT and not step.child_missing:
        return amounts
    failure = [(FAILURE_COUNTERS[verdict.failure], 1)] if verdict.failure else []
    return [*amounts, *failure, ("test_runs", verdict.tests is not None), ("missing_children", step.child_missing)]


def _by_kind(stream: str, step: Step, cost: int | None) -> Amounts:
    if step.kind is StepKind.MODEL_CALL:
        if step.usage is not None:
            return [_ONE_STEP, ("llm_calls", 1), *of_usage(stream, step.usage, cost)]
        reported = step.usage_qualification is Qualification.OBSERVED_REPORT_ONLY
        return _ONE_STEP, ("llm_calls", 1), ("calls_without_usage", not reported)
    if is_tool_call(step):
        amounts = _ONE_STEP, ("tool_calls", 1), ("tool_errors", step.outcome is Outcome.ERROR)
        return (*amounts, (_REFUSED[step.refusal.by], 1)) if step.refusal else amounts
    if step.request:
        return _ONE_STEP, ("inner_calls", 1)
    return (_ONE_STEP, (_COUNTED[step.kind], 1)) if step.kind in _COUNTED else (_ONE_STEP,)


def of_usage(stream: str, usage: Usage, cost: int | None, calls: int = 1) -> Amounts:
    tokens = [
        ("input_tokens", usage.input or 0),
        ("output_tokens", usage.output or 0),
        ("cache_read_tokens", usage.cache_read or 0),
        ("cache_write_tokens", usage.cache_write or 0),
    ]
    if stream != MAIN:
        tokens.append(("child_tokens", sum(amount for _, amount in tokens)))
    if usage.incomplete:
        tokens.append(("calls_with_incomplete_usage", calls))
    return [*tokens, ("calls_without_price", calls) if cost is None else ("cost", cost)]


def of_talk(stream: str, talk: Talk, failed: bool) -> Amounts:
    if stream != MAIN or talk.inherited:
        return ()
    endings = ("failed_talks", failed), ("waiting_talks", talk.ending is Ending.WAITING)
    return ("talks", talk.kind is TalkKind.PROMPT), ("active_ms", talk.active_ms), *endings


def of_stream(stream: Stream) -> Amounts:
    return (("child_streams", 1),) if stream.kind is StreamKind.CHILD and not stream.inherited else ()


def of_unplaced(unplaced: Unplaced) -> Amounts:
    return (("unreadable_records", 1),) if unplaced.kind is Kind.UNREADABLE else ()


def as_json(sums: Mapping[Any, Any]) -> dict[str, Any]:
    """Returns the counters of a row as the API gives them. An amount of which nothing is known is null, not 0."""
    counted = {name: int(sums[name] or 0) for name in COUNTERS}
    cost = counted.pop("cost")
    unknown = not cost and (counted["calls_without_price"] or counted["calls_without_usage"])
    unavailable = {name: None for name, gap in _GAPS.items() if counted[gap] and not counted[name]}
    failures = sum(counted[name] for name in FAILURE_COUNTERS.values())
    return {**counted, **unavailable, "failures": failures, "cost_usd": None if unknown else cost / NANO}
