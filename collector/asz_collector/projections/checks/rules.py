"""The rules. Each is one function of a trajectory and a threshold; core/thresholds.py has the defaults."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby, pairwise

from asz_assembler.model import RelationKind, Step, StepKind, TalkKind
from asz_assembler.records import MAIN, Outcome
from asz_collector.projections.checks.engine import Match, Trajectory, rule
from asz_collector.projections.totals import context_tokens

# Providers keep a prompt cache for five minutes at least, and a small prompt costs little either way.
CACHE_LIFE_MS = 300_000
CACHEABLE_TOKENS = 20_000


@rule()
def repeated_failure(trajectory: Trajectory, times: float) -> Iterator[Match]:
    """One tool with the same arguments fails this many times, and never works in between."""
    attempts: dict[tuple[str | None, int], list[Step]] = defaultdict(list)
    for step in trajectory.tools:
        if step.request and step.request.signature is not None and step.outcome in (Outcome.OK, Outcome.ERROR):
            attempts[step.name, step.request.signature].append(step)
    for calls in attempts.values():
        for failures in _failing_runs(calls, times):
            yield Match(f"The same {failures[0].name} call failed {len(failures)} times", failures)


@rule()
def error_run(trajectory: Trajectory, length: float) -> Iterator[Match]:
    """This many tool calls in a row fail."""
    for failures in _failing_runs(trajectory.tools, length):
        yield Match(f"{len(failures)} tool calls in a row failed", failures)


@rule()
def undone_edit(trajectory: Trajectory, _: float) -> Iterator[Match]:
    """An edit puts back exactly the text that an earlier one replaced."""
    made: dict[tuple[tuple[str, ...], int, int], Step] = {}
    for step in trajectory.tools:
        if step.request and step.request.change and step.outcome is Outcome.OK:
            paths, (before, after) = step.request.paths, step.request.change
            if before != after and (earlier := made.pop((paths, after, before), None)):
                yield Match("An edit was made and then undone", [earlier, step])
            else:
                made[paths, before, after] = step


@rule()
def never_returned(trajectory: Trajectory, _: float) -> Iterator[Match]:
    """A tool has no result, or a child agent never reported, and nobody stopped it."""
    waiting = [step for step in trajectory.tools if step.outcome in (None, Outcome.LAUNCHED)]
    stopped, reports = (_stopped_talks(trajectory), _reported_calls(trajectory)) if waiting else (set(), set())
    for step in waiting:
        if step.talk in stopped:
            continue
        if step.outcome is None:
            yield Match(f"{step.name} never returned", [step], trajectory.is_last_talk(step.talk))
        elif step.kind is StepKind.AGENT_CALL and step.id not in reports:
            yield Match("A child agent was launched and never reported", [step], provisional=True)


@rule()
def no_reply(trajectory: Trajectory, _: float) -> Iterator[Match]:
    """The agent worked on a prompt, was not stopped, and wrote no answer."""
    stopped = _stopped_talks(trajectory)
    silent = {it.ordinal for it in trajectory.talks if it.kind is TalkKind.PROMPT and it.reply is None} - stopped
    worked = (StepKind.MODEL_CALL, StepKind.TOOL, StepKind.AGENT_CALL, StepKind.API_ERROR)
    last = {step.talk: step for step in trajectory.steps if step.talk in silent and step.kind in worked}
    for talk, step in last.items():
        if step.outcome is not Outcome.PAUSED:
            yield Match("The talk ended without a reply", [step], trajectory.is_last_talk(talk))


@rule()
def repeated_compaction(trajectory: Trajectory, times: float) -> Iterator[Match]:
    """The context is compacted this many times within one talk."""
    for _, group in groupby(trajectory.of_kind(StepKind.BOUNDARY), lambda step: step.talk):
        if len(boundaries := list(group)) >= times:
            yield Match(f"The context was compacted {len(boundaries)} times in one talk", boundaries)


@rule()
def cache_collapse(trajectory: Trajectory, length: float) -> Iterator[Match]:
    """The cache has worked, and then this many calls in a row miss it, though each soon follows a large one."""
    calls = [step for step in trajectory.of_kind(StepKind.MODEL_CALL) if step.usage]
    first_hit = next((number for number, step in enumerate(calls) if step.usage and step.usage.cache_read), len(calls))
    for missed, pairs in groupby(pairwise(calls[first_hit:]), lambda pair: _misses_cache(*pair)):
        if missed and len(misses := [later for _, later in pairs]) >= length:
            yield Match(f"{len(misses)} model calls in a row missed the prompt cache", misses)


@rule()
def over_budget(trajectory: Trajectory, dollars: float) -> Iterator[Match]:
    """The session's estimated cost, children included, passes this many US dollars."""
    if trajectory.stream == MAIN and trajectory.session_cost > dollars and trajectory.steps:
        message = f"The session cost about ${trajectory.session_cost:.2f}, over the budget of ${dollars:g}"
        yield Match(message, (trajectory.of_kind(StepKind.MODEL_CALL) or trajectory.steps)[-1:])


def _failing_runs(calls: list[Step], length: float) -> Iterator[list[Step]]:
    for failed, group in groupby(calls, lambda step: step.outcome is Outcome.ERROR):
        if failed and len(run := list(group)) >= length:
            yield run


def _stopped_talks(trajectory: Trajectory) -> set[int]:
    interrupted = {step.talk for step in trajectory.of_kind(StepKind.INTERRUPT)}
    return interrupted | {talk.ordinal for talk in trajectory.talks if talk.rewound}


def _reported_calls(trajectory: Trajectory) -> set[str]:
    """A report comes from the call itself, or from a stream that the call started."""
    reporters = {it.source.id for it in trajectory.relations if it.kind is RelationKind.REPORTS and it.source}
    starts = (it for it in trajectory.relations if it.kind is RelationKind.STARTS)
    return reporters | {it.source.id for it in starts if it.source and it.target and it.target.id in reporters}


def _misses_cache(earlier: Step, later: Step) -> bool:
    if not (earlier.usage and later.usage and earlier.time and later.time):
        return False
    cacheable = context_tokens(earlier.usage)
    same_prompt = earlier.name == later.name and earlier.epoch == later.epoch
    expected = same_prompt and cacheable >= CACHEABLE_TOKENS and later.time - earlier.time < CACHE_LIFE_MS
    return expected and (later.usage.cache_read or 0) < cacheable / 10
