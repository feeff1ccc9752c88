"""The rules. Each is one function of a trajectory and a threshold; core/thresholds.py has the defaults."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby, pairwise

from asz_assembler.model import Ending, RelationKind, Step, StepKind, TalkKind
from asz_assembler.records import MAIN, Category, Outcome, Refuser
from asz_collector.projections.checks.engine import Match, Trajectory, rule
from asz_collector.projections.gist import file_name
from asz_collector.projections.totals import context_tokens, has_failed, is_refused

# Providers keep a prompt cache for five minutes at least, and a small prompt costs little either way.
CACHE_LIFE_MS = 300_000
CACHEABLE_TOKENS = 20_000
# Refusals or complaints that lie further apart than this are about different things.
NEARBY_TALKS = 2

_PROGRAM = re.compile(r"(?:cd \S+ && )?((?:[\w-]*\w(?: (?=\w)|(?= )|$)){1,3})")
_FETCHES = re.compile("output|wait|stop|kill|close|read", re.IGNORECASE)  # In a tool's name.
_WORK = (StepKind.MODEL_CALL, StepKind.TOOL, StepKind.AGENT_CALL, StepKind.API_ERROR)


@rule()
def repeated_failure(trajectory: Trajectory, times: float) -> Iterator[Match]:
    """The same call fails this many times running: in the same way, or else with no success afterwards."""
    wording = trajectory.wording
    attempts: dict[tuple[str | None, int], list[Step]] = defaultdict(list)
    for step in _ran(trajectory):
        if step.request and step.request.signature is not None and step.outcome in (Outcome.OK, Outcome.ERROR):
            attempts[step.name, step.request.signature].append(step)
    for calls in attempts.values():
        for failures in _failing_runs(calls, times):
            success = "then it worked" if failures[-1] is not calls[-1] else _similar_success(trajectory, failures[-1])
            alike = max((list(group) for _, group in groupby(failures, wording.failure)), key=len)
            if len(alike) >= times or not success:
                cited = alike if len(alike) >= times else failures
                message = f"{wording.subject(cited[0])} failed {len(cited)} times{_quoted(wording.error(cited[-1]))}"
                yield Match(f"{message}; {success or 'it has not worked since'}", cited, recovered=bool(success))


@rule()
def error_run(trajectory: Trajectory, length: float) -> Iterator[Match]:
    """This many tool calls in a row fail."""
    calls = _ran(trajectory)
    wording = trajectory.wording
    for run in _failing_runs(calls, length):
        if len(failures := [step for step in run if not wording.was_called_off(step)]) < length:
            continue
        last = failures[-1]
        recovered = any(it.seq > last.seq and it.outcome is Outcome.OK for it in reversed(calls))
        message = (
            f"{len(failures)} tool calls in a row failed, last {wording.subject(last)}{_quoted(wording.error(last))}"
        )
        ending = "a later call worked" if recovered else "no call has worked since"
        yield Match(f"{message}; {ending}", failures, recovered=recovered)


@rule()
def repeated_denial(trajectory: Trajectory, times: float) -> Iterator[Match]:
    """A permission rule, a mode or a hook denies this many calls within one talk."""
    denied = (step for step in trajectory.tools if is_refused(step, Refuser.RULE))
    for _, group in groupby(denied, lambda step: step.talk):
        if len(denials := list(group)) >= times:
            yield _refused(trajectory, denials, "were denied by a rule", trajectory.wording.error(denials[-1]))


@rule()
def repeated_refusal(trajectory: Trajectory, times: float) -> Iterator[Match]:
    """A person refuses what the agent asks for this many times, in talks that are close together."""
    for refusals in _clusters([step for step in trajectory.tools if is_refused(step, Refuser.PERSON)]):
        # One answer refuses all the calls that the model asked for at once.
        if len({step.call for step in refusals}) >= times:
            reasons = [step.refusal.reason for step in refusals if step.refusal and step.refusal.reason]
            reason = trajectory.wording.said(reasons[-1]) if reasons else ""
            yield _refused(trajectory, refusals, "were refused by the person", reason)


@rule()
def still_failing(trajectory: Trajectory, times: float) -> Iterator[Match]:
    """A person says this many times that something fails, and once at least that it still does. English only."""
    wording, prompts = trajectory.wording, trajectory.of_kind(StepKind.INPUT)
    if trajectory.stream != MAIN or len(prompts) < times:
        return
    for complaints in _clusters([step for step in prompts if wording.complaint(step.content)]):
        if len(complaints) >= times and any(wording.complaint(step.content) > 1 for step in complaints):
            message = f"A guess from the wording: the person said {len(complaints)} times that it does not work"
            ending = "whether it was mended is not recorded"
            yield Match(f"{message}{_quoted(wording.said(complaints[-1].content))}; {ending}", complaints, guess=True)


@rule()
def undone_edit(trajectory: Trajectory, _: float) -> Iterator[Match]:
    """An edit puts back exactly the text that an earlier one replaced, and nobody had spoken in between."""
    made: dict[tuple[tuple[str, ...], int, int], Step] = {}
    for step in trajectory.steps:
        if step.kind is StepKind.INPUT or (step.refusal and step.refusal.reason):
            made.clear()
        elif step.request and step.request.change and step.outcome is Outcome.OK:
            paths, (before, after) = step.request.paths, step.request.change
            if before != after and (earlier := made.pop((paths, after, before), None)):
                files = ", ".join(map(file_name, paths)) or "a file"
                yield Match(f"The agent edited {files} and undid it unasked", [earlier, step])
            else:
                made[paths, before, after] = step


@rule()
def never_returned(trajectory: Trajectory, _: float) -> Iterator[Match]:
    """A tool has no result, or a child agent never reported, and nobody stopped it."""
    waiting = [step for step in trajectory.tools if step.outcome in (None, Outcome.LAUNCHED)]
    stopped, reports = (_stopped_talks(trajectory), _reported_calls(trajectory)) if waiting else (set(), set())
    stopped |= {talk.ordinal for talk in trajectory.talks if talk.ending is not None}
    for step in waiting:
        if step.talk in stopped:
            continue
        if step.outcome is None:
            what, provisional = "never returned", trajectory.is_last_talk(step.talk)
        elif step.kind is StepKind.AGENT_CALL and step.id not in reports and not _was_fetched(trajectory, step):
            what, provisional = "was launched and never reported", True
        else:
            continue
        ending, recovered = _went_on(trajectory, step)
        yield Match(f"{trajectory.wording.subject(step)} {what}; {ending}", [step], provisional, recovered)


@rule()
def no_reply(trajectory: Trajectory, _: float) -> Iterator[Match]:
    """The agent worked on a prompt and was not stopped, and it wrote no answer or an API error ended its work."""
    stopped, wording = _stopped_talks(trajectory), trajectory.wording
    talks = {it.ordinal: it for it in trajectory.talks if it.kind is TalkKind.PROMPT and it.ordinal not in stopped}
    last = {step.talk: step for step in trajectory.steps if step.kind in _WORK and step.talk in talks}
    for number, step in last.items():
        if talks[number].ending is not None:
            continue
        # Some clients write the errors of earlier attempts after the answer.
        gave_up = step.kind is StepKind.API_ERROR and (step.time or 0) >= (talks[number].ended or 0)
        waits = step.outcome is Outcome.PAUSED or is_refused(step, Refuser.PERSON)
        if gave_up or (talks[number].reply is None and not waits):
            cause = f", after {wording.subject(step)}" if step.request else ""
            if step.kind is StepKind.API_ERROR:
                cause = f", at an API error{_quoted(wording.error(step))}"
            ending, recovered = _went_on(trajectory, step)
            message = f"The talk ended without a reply{cause}; {ending}"
            yield Match(message, [step], trajectory.is_last_talk(number), recovered)
    failed = {number for number, talk in talks.items() if talk.ending is Ending.FAILED}
    errors = (it for it in trajectory.steps if it.talk in failed and has_failed(it))
    for step in ({n: last[n] for n in failed & last.keys()} | {it.talk: it for it in errors}).values():
        ending, recovered = _went_on(trajectory, step)
        message = f"The talk failed{_place_of_failure(trajectory, step)}{_quoted(wording.error(step))}; {ending}"
        yield Match(message, [step], recovered=recovered)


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
            recovered = misses[-1] is not calls[-1]
            ending = "then the misses ended" if recovered else "it has not been hit since"
            message = f"{len(misses)} calls in a row to {misses[0].name} missed the prompt cache; {ending}"
            yield Match(message, misses, recovered=recovered)


@rule()
def over_budget(trajectory: Trajectory, dollars: float) -> Iterator[Match]:
    """The session's estimated cost, children included, passes this many US dollars."""
    if trajectory.stream == MAIN and trajectory.session_cost > dollars and trajectory.steps:
        message = f"The session cost about ${trajectory.session_cost:.2f}, over the budget of ${dollars:g}"
        yield Match(message, (trajectory.of_kind(StepKind.MODEL_CALL) or trajectory.steps)[-1:])


def _ran(trajectory: Trajectory) -> list[Step]:
    """A call that was refused or denied says nothing of whether it would have worked."""
    return [step for step in trajectory.tools if step.refusal is None]


def _quoted(words: str) -> str:
    return f' ("{words}")' if words else ""


def _place_of_failure(trajectory: Trajectory, failed: Step) -> str:
    """The step that ends a failed graph names no place. The node that raised the same error does."""
    if failed.kind is not StepKind.SYNTHETIC:
        return f" in {failed.name or 'a step'}"
    error = trajectory.wording.error
    nodes = (it for it in reversed(trajectory.of_kind(StepKind.NODE)) if it.talk == failed.talk and has_failed(it))
    return next((f" in {it.name}" for it in nodes if error(it) == error(failed)), "")


def _similar_success(trajectory: Trajectory, failed: Step) -> str | None:
    """The agent often mends the command itself, such as the path that it gives the test runner."""
    wording = trajectory.wording
    if (
        failed.request
        and failed.request.category is Category.SHELL
        and (match := _PROGRAM.match(wording.command(failed)))
    ):
        for step in trajectory.tools:
            is_later = step.seq > failed.seq and step.name == failed.name and step.outcome is Outcome.OK
            if is_later and f" {match[1].strip()} " in f" {wording.command(step)} ":
                return f"{wording.subject(step)} worked later"
    return None


def _refused(trajectory: Trajectory, steps: list[Step], what: str, words: str) -> Match:
    last = steps[-1]
    recovered = any(it.seq > last.seq and it.name == last.name and it.outcome is Outcome.OK for it in trajectory.tools)
    ending = f"a later {last.name} call went through" if recovered else f"no {last.name} call has gone through since"
    message = f"{len(steps)} calls {what}, last {trajectory.wording.subject(last)}{_quoted(words)}; {ending}"
    return Match(message, steps, recovered=recovered)


def _clusters(steps: list[Step]) -> list[list[Step]]:
    clusters: list[list[Step]] = []
    for step in steps:
        if not clusters or step.talk - clusters[-1][-1].talk > NEARBY_TALKS:
            clusters.append([])
        clusters[-1].append(step)
    return clusters


def _went_on(trajectory: Trajectory, step: Step) -> tuple[str, bool]:
    replied = any(it.seq > step.seq and it.kind is StepKind.TEXT for it in reversed(trajectory.steps))
    return "the agent replied later" if replied else "no reply has followed", replied


def _was_fetched(trajectory: Trajectory, call: Step) -> bool:
    """Whether a later call waited for the child, stopped it, or read the file of output that is named after it."""
    starts = (it for it in trajectory.relations if it.kind is RelationKind.STARTS)
    children = [it.target.id for it in starts if it.source and it.target and it.source.id == call.id]
    for step in trajectory.tools if children else ():
        if step.seq > call.seq and step.outcome is Outcome.OK and step.request:
            suffix = ".output" if step.request.category is Category.SHELL else ""
            may_fetch = suffix or _FETCHES.search(step.request.name)
            if may_fetch and any(trajectory.wording.settles(step, it + suffix) for it in children):
                return True
    return False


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
