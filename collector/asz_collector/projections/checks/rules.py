"""The rules. Each is one function of a trajectory and a threshold; core/settings/checks.py has the defaults."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby, pairwise

from asz_assembler.model import Ending, RelationKind, Step, StepKind, TalkKind
from asz_assembler.records import MAIN, Category, Outcome, Refuser
from asz_collector.core.figures import counted
from asz_collector.projections.checks.engine import Match, Trajectory, rule
from asz_collector.projections.short_text import file_name
from asz_collector.projections.test_runs import TestResult
from asz_collector.projections.totals import context_tokens
from asz_collector.projections.verdicts import ended_in_error, gave_up_at, is_refused, origin_of_crash

# Providers keep a prompt cache for five minutes at least, and a small prompt costs little either way.
CACHE_LIFE_MS = 300_000
CACHEABLE_TOKENS = 20_000
# Refusals or complaints that lie further apart than this are about different things.
NEARBY_TALKS = 2
NAMED_FILES = QUOTED_REASONS = 3

_PROGRAM = re.compile(r"(?:cd \S+ && )?((?:[\w-]*\w(?: (?=\w)|(?= )|$)){1,3})")
_FETCHES = re.compile("output|wait|stop|kill|close|read", re.IGNORECASE)  # In a tool's name.
_ON_PURPOSE = re.compile(r"temporar|failing test first", re.IGNORECASE)  # The agent planned to undo its edit.
_WORK = (StepKind.MODEL_CALL, StepKind.TOOL, StepKind.AGENT_CALL, StepKind.API_ERROR)


@rule
def repeated_failure(trajectory: Trajectory, times: float) -> Iterator[Match]:
    """One call, or the tests, fail this many times in a row: in the same way, or else with no success afterwards."""
    wording = trajectory.wording
    attempts: dict[object, list[Step]] = defaultdict(list)
    for step in trajectory.commands:
        verdict = wording.verdict(step)
        has_ended = verdict.failure or step.outcome is Outcome.OK
        if verdict.tests in (TestResult.PASSED, TestResult.FAILED):
            attempts[TestResult].append(step)
        elif has_ended and step.request and step.request.signature is not None and not (step.refusal or verdict.tests):
            attempts[step.name, step.request.signature].append(step)
    for key, calls in attempts.items():
        for failures in _runs_of(calls, lambda step: bool(wording.verdict(step).failure), times):
            if failures[-1] is not calls[-1]:
                success: str | None = "a later test run passed" if key is TestResult else "then it succeeded"
            else:
                success = None if key is TestResult else _similar_success(trajectory, failures[-1])
            alike = [run for _, group in groupby(failures, wording.failure) if len(run := list(group)) >= times]
            for cited in alike or ([] if success else [failures]):
                test = wording.cause(cited[-1]).test if alike else None
                subject = f"Test {test}" if test else wording.subject(cited[-1])
                if not test and len({it.request.signature for it in cited if it.request}) > 1:
                    subject = f"The tests, last run with {subject},"
                # A line that only names the test again says nothing, and an earlier run may have printed more.
                errors = (wording.error(step) for step in reversed(cited))
                error = next((it for it in errors if not (test and it.startswith(f"--- FAIL: {test}"))), "")
                message = f"{subject} failed {len(cited)} times in a row{_quoted(error)}"
                yield Match(f"{message}; {success or _still_failing(trajectory)}", cited, recovered=bool(success))


@rule
def error_run(trajectory: Trajectory, length: float) -> Iterator[Match]:
    """This many tool calls in a row fail."""
    wording = trajectory.wording
    # A call that was refused, denied or dropped says nothing about whether it would have worked.
    calls = [
        step
        for step in trajectory.tools
        if not step.refusal and (step.outcome is not Outcome.ERROR or step.cause or wording.verdict(step).failure)
    ]
    for failures in _runs_of(calls, ended_in_error, length):
        last = failures[-1]
        recovered = any(it.seq > last.seq and it.outcome is Outcome.OK for it in reversed(calls))
        last_failure = wording.subject(last) + _quoted(wording.error(last))
        message = f"{len(failures)} tool calls in a row failed, last {last_failure}"
        ending = "a later call succeeded" if recovered else _still_failing(trajectory)
        yield Match(f"{message}; {ending}", failures, recovered=recovered)


@rule
def repeated_denial(trajectory: Trajectory, times: float) -> Iterator[Match]:
    """A permission rule, a mode or a hook denies this many calls within one talk."""
    denied = (step for step in trajectory.tools if is_refused(step, Refuser.RULE))
    for _, group in groupby(denied, lambda step: step.talk):
        if len(denials := list(group)) >= times:
            last = trajectory.wording.subject(denials[-1]) + _quoted(trajectory.wording.error(denials[-1]))
            yield _refused(trajectory, denials, f"A rule denied {len(denials)} calls, last {last}")


@rule
def repeated_refusal(trajectory: Trajectory, times: float) -> Iterator[Match]:
    """A person refuses one tool, on the same file if it names one, this many times in Talks that are close together."""
    by_target = defaultdict(list)
    for step in trajectory.tools:
        if step.request and is_refused(step, Refuser.PERSON):
            by_target[step.name, step.request.paths].append(step)
    for refusals in (cluster for steps in by_target.values() for cluster in _clusters(steps)):
        # One answer refuses all the calls that the model asked for at once.
        if len({step.call for step in refusals}) >= times:
            reasons = [step.refusal.reason for step in refusals if step.refusal and step.refusal.reason]
            said = list(dict.fromkeys(f'"{trajectory.wording.said(it)}"' for it in reasons))[:QUOTED_REASONS]
            last = refusals[-1]
            what = trajectory.wording.subject(last) if last.request and last.request.paths else last.name
            message = f"The person refused {what} {len(refusals)} times"
            yield _refused(trajectory, refusals, f"{message}, saying {', then '.join(said)}" if said else message)


@rule
def still_failing(trajectory: Trajectory, times: float) -> Iterator[Match]:
    """A person says this many times that something fails, and once at least that it still does. English only."""
    wording, prompts = trajectory.wording, trajectory.of_kind(StepKind.INPUT)
    if trajectory.stream != MAIN or len(prompts) < times:
        return
    for complaints in _clusters([step for step in prompts if wording.complaint(step.content)]):
        if len(complaints) >= times and any(wording.complaint(step.content) > 1 for step in complaints):
            message = f"Judging by their words, the person said {len(complaints)} times that it does not work"
            yield Match(message + _quoted(wording.complaint_text(complaints[-1].content)), complaints, guess=True)


@rule
def undone_edit(trajectory: Trajectory, edits: float) -> Iterator[Match]:
    """The agent takes back this many of its own edits, exactly and for good, with nobody speaking in between."""
    for steps in _between_inputs(trajectory.steps):
        pairs = [pair for pair in _undone(steps) if not trajectory.wording.is_throwaway(pair[0])]
        if len(pairs) >= edits:
            names = list(dict.fromkeys(file_name(it) for made, _ in pairs if made.request for it in made.request.paths))
            files = ", ".join(names[:NAMED_FILES])
            if len(names) > NAMED_FILES:
                files += f" and {len(names) - NAMED_FILES} more"
            made, undone = pairs[0]
            text = next((it for it in reversed(steps) if it.kind is StepKind.TEXT and it.seq < undone.seq), None)
            said = trajectory.wording.said(text.content if text else None)
            if _ON_PURPOSE.search(said):
                continue
            reason = f', saying "{said}"' if text and text.seq > made.seq else ""
            message = f"The agent made {counted(len(pairs), 'edit')} to {files or 'a file'} and undid"
            cited = sorted((step for pair in pairs for step in pair), key=lambda step: step.seq)
            yield Match(f"{message} {'them' if len(pairs) > 1 else 'it'} unasked{reason}", cited)


@rule
def never_returned(trajectory: Trajectory, _: float) -> Iterator[Match]:
    """The session went on past a tool call with no result, or a sub-agent never reported, and nobody stopped it."""
    waiting = [step for step in trajectory.tools if step.outcome in (None, Outcome.LAUNCHED)]
    if not waiting or trajectory.is_partial:
        return
    stopped, reports = _stopped_talks(trajectory), _reported_calls(trajectory)
    stopped |= {talk.ordinal for talk in trajectory.talks if talk.ending is not None}
    for step in waiting:
        if step.talk in stopped:
            continue
        if step.outcome is None:
            if _was_cut_off(trajectory, step):
                continue
            what, provisional = "never returned", trajectory.is_last_talk(step.talk)
        elif step.kind is StepKind.AGENT_CALL and step.id not in reports and not _was_fetched(trajectory, step):
            what, provisional = "was launched and never reported", True
        else:
            continue
        ending, recovered = _went_on(trajectory, step)
        yield Match(f"{trajectory.wording.subject(step)} {what}; {ending}", [step], provisional, recovered)


@rule
def no_reply(trajectory: Trajectory, _: float) -> Iterator[Match]:
    """The agent was not stopped, and it crashed, gave up at a failed model request, or wrote no answer."""
    stopped, wording = _stopped_talks(trajectory), trajectory.wording
    talks = {it.ordinal: it for it in trajectory.talks if it.kind is TalkKind.PROMPT and it.ordinal not in stopped}
    last = {step.talk: step for step in trajectory.steps if step.kind in _WORK and step.talk in talks}
    thinking = {step.call for step in trajectory.of_kind(StepKind.THINKING)}
    for number, step in last.items():
        talk, is_last = talks[number], trajectory.is_last_talk(number)
        if talk.ending is not None:
            continue
        if gave_up_at(step, talk):
            message = f"The Talk ended at a failed model request{_quoted(wording.error(step))}"
        elif talk.reply is not None or trajectory.is_partial:
            continue
        elif step.kind is StepKind.MODEL_CALL and step.seq not in thinking:
            message = "The Talk ended with an empty answer from the model"
        # The file may end before the reply. A call that is still thinking was cancelled by the next prompt.
        elif step.outcome in (Outcome.OK, Outcome.ERROR) and not is_last and not is_refused(step, Refuser.PERSON):
            message = f"The Talk ended without a reply, after {wording.subject(step)}"
        else:
            continue
        ending, recovered = _went_on(trajectory, step)
        yield Match(f"{message}; {ending}", [step], is_last, recovered)
    crashed = {number for number, talk in talks.items() if talk.ending is Ending.FAILED}
    yield from _crashes(trajectory, crashed, last)


def _crashes(trajectory: Trajectory, crashed: set[int], last: dict[int, Step]) -> Iterator[Match]:
    """Reports each crashed Talk at the step where its error began, or else at its step in `last`."""
    wording = trajectory.wording
    errors = defaultdict(list)
    for step in trajectory.steps:
        if step.talk in crashed and ended_in_error(step):
            errors[step.talk].append(step)
    places = {number: origin_of_crash(steps, wording.error) for number, steps in errors.items()}
    for step in ({number: last[number] for number in crashed & last.keys()} | places).values():
        ending, recovered = _went_on(trajectory, step)
        message = f"The run crashed{_place_of(step)}{_quoted(wording.error(step) if ended_in_error(step) else '')}"
        yield Match(f"{message}; {ending}", [step], recovered=recovered)


@rule
def repeated_compaction(trajectory: Trajectory, times: float) -> Iterator[Match]:
    """The context is compacted this many times within one talk."""
    for _, group in groupby(trajectory.of_kind(StepKind.BOUNDARY), lambda step: step.talk):
        if len(boundaries := list(group)) >= times:
            yield Match(f"The context was compacted {len(boundaries)} times in one Talk", boundaries)


@rule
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


@rule
def over_budget(trajectory: Trajectory, dollars: float) -> Iterator[Match]:
    """The session's estimated cost, children included, passes this many US dollars."""
    if trajectory.stream == MAIN and trajectory.session_cost > dollars and trajectory.steps:
        message = f"The session cost about ${trajectory.session_cost:.2f}, over the budget of ${dollars:g}"
        yield Match(message, (trajectory.of_kind(StepKind.MODEL_CALL) or trajectory.steps)[-1:])


def _quoted(words: str) -> str:
    return f' ("{words}")' if words else ""


def _still_failing(trajectory: Trajectory) -> str:
    """Says that no attempt succeeded. A rule sees one stream, so it cannot tell what other agents did afterwards."""
    return "no later attempt succeeded" if trajectory.stream == MAIN else "no later attempt by this sub-agent succeeded"


def _place_of(step: Step) -> str:
    if step.kind is StepKind.NODE:
        return f" in node {step.name}"
    node = f" in node {step.node}" if step.node else ""
    if step.kind is StepKind.API_ERROR:
        return f"{node} at a request to {step.model or 'the model'}"
    return f"{node} at the tool {step.name}" if step.request else node


def _between_inputs(steps: Sequence[Step]) -> list[list[Step]]:
    parts: list[list[Step]] = [[]]
    for step in steps:
        if step.kind is StepKind.INPUT or (step.refusal and step.refusal.reason):
            parts.append([])
        parts[-1].append(step)
    return parts


def _undone(steps: list[Step]) -> list[tuple[Step, Step]]:
    """Pairs each edit with the edit that undid it. One that was then made again, as around a test, is left out."""
    made: dict[object, Step] = {}
    undone: dict[object, tuple[Step, Step]] = {}
    for step in steps:
        if step.request and step.request.change and step.went_through:
            paths, (before, after) = step.request.paths, step.request.change
            if before != after and (earlier := made.pop((paths, after, before), None)):
                undone[paths, after, before] = earlier, step
            else:
                undone.pop((paths, before, after), None)
                made[paths, before, after] = step
    return list(undone.values())


def _was_cut_off(trajectory: Trajectory, call: Step) -> bool:
    """Says whether the record ends, or the context is compacted, before the agent goes on.

    The result is then just lost.
    """
    later = (it for it in trajectory.steps if it.seq > call.seq and it.kind in (StepKind.MODEL_CALL, StepKind.BOUNDARY))
    following = next(later, None)
    return following is None or following.kind is StepKind.BOUNDARY


def _similar_success(trajectory: Trajectory, failed: Step) -> str | None:
    """Finds a similar call that succeeded, since the agent often fixes the command itself, such as a test's path."""
    wording = trajectory.wording
    is_shell = failed.request and failed.request.category is Category.SHELL
    if not is_shell or not (program := _PROGRAM.match(wording.command(failed))):
        return None
    for step in trajectory.commands:
        is_later = step.seq > failed.seq and step.name == failed.name and step.outcome is Outcome.OK
        if is_later and f" {program[1].strip()} " in f" {wording.command(step)} ":
            return f"{wording.subject(step)} exited 0 later"
    return None


def _refused(trajectory: Trajectory, steps: list[Step], message: str) -> Match:
    last = steps[-1]
    recovered = any(it.seq > last.seq and it.name == last.name and it.outcome is Outcome.OK for it in trajectory.tools)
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
    """Says whether a later call waited for the child, stopped it, or read the file of output that is named after it."""
    starts = (it for it in trajectory.relations if it.kind is RelationKind.STARTS)
    children = [it.target.id for it in starts if it.source and it.target and it.source.id == call.id]
    if not children:
        return False
    for step in trajectory.tools:
        if step.seq > call.seq and step.outcome is Outcome.OK and step.request:
            suffix = ".output" if step.request.category is Category.SHELL else ""
            may_fetch = suffix or _FETCHES.search(step.request.name)
            if may_fetch and any(trajectory.wording.settles(step, it + suffix) for it in children):
                return True
    return False


def _runs_of(calls: list[Step], has_failed: Callable[[Step], bool], length: float) -> Iterator[list[Step]]:
    for failed, group in groupby(calls, has_failed):
        if failed and len(run := list(group)) >= length:
            yield run


def _stopped_talks(trajectory: Trajectory) -> set[int]:
    interrupted = {step.talk for step in trajectory.of_kind(StepKind.INTERRUPT)}
    return interrupted | {talk.ordinal for talk in trajectory.talks if talk.rewound}


def _reported_calls(trajectory: Trajectory) -> set[str]:
    """Returns the calls that reported back, either themselves or through a stream that they started."""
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
