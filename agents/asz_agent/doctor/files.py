"""Checks which folders are searched, what is found and skipped there, and how much of it has arrived."""

import os
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

from asz_agent import consent
from asz_agent.doctor.report import Result, counted, note, ok, problem
from asz_agent.reading import discovery
from asz_agent.reading.files import COMPRESSED
from asz_agent.reading.survey import Finding
from asz_agent.runtimes import all_runtimes
from asz_agent.settings import AgentSettings
from asz_proto.session_data_pb2 import SourceState

# A file that changed more recently than this may still be on its way.
_GRACE_MS = 60_000
_CLOCK_TOLERANCE_MS = 300_000
_LISTED = 10
# The advice for each intended reason to skip, matched by its words. Any other reason means that the file is faulty.
_INTENDED_REASONS = {
    "project is unknown": "its file names no working folder; it is read only without `include` and `exclude`",
    "exclude": "change `exclude` if it should be read",
    "not included": "add its folder to `include` if it should be read",
    "moved into": "change `include` or `exclude` if it should be read",
    "half-written": None,
    "empty": None,
    "plain file beside": None,
}


def folders(settings: AgentSettings, found: Sequence[Finding]) -> Iterator[Result]:
    homes, waiting = defaultdict(list), consent.waiting(settings)
    for runtime, home in discovery.homes(settings):
        homes[runtime.name].append(home)
    for name, runtime in all_runtimes().items():
        variable = runtime.home_variable if os.environ.get(runtime.home_variable or "") and not runtime.wraps else None
        origin = "roots" if name in settings.roots else variable
        present = [home for home in homes[name] if home.is_dir()]
        sessions = {it.session for it in found if it.runtime == name and it.session and not it.skipped}
        places = ", ".join(map(str, present or homes[name])) + (f" (from {origin})" if origin else "")
        if name in waiting:
            yield note("folders", waiting[name], consent.advice(name))
        elif consent.is_turned_off(settings, name):
            yield note("folders", f"{name} is turned off", "take it out of `skip_runtimes` to read it")
        elif name in settings.roots and (absent := [home for home in homes[name] if home not in present]):
            yield problem("folders", f"{name}: there is no folder {absent[0]}", "correct `roots`")
        elif present:
            yield ok("folders", f"{name}: {counted(len(sessions), 'session')} in {places}")
        elif variable:
            yield note("folders", f"{name}: there is no folder {places}", f"correct or unset {variable}")
        elif homes[name]:
            yield ok("folders", f"{name}: there is no folder {places}")
    if all(it.skipped for it in found):
        advice = "if a client keeps its files elsewhere, name the folder in `roots`"
        yield note("folders", "no session was found", advice)


def skipped(found: Sequence[Finding]) -> Iterator[Result]:
    reasons = defaultdict(list)
    for finding in found:
        if reason := finding.skipped or (finding.note and finding.note.rpartition(": ")[2]):
            reasons[finding.runtime, reason].append(finding)
    for (runtime, reason), alike in sorted(reasons.items()):
        yield _skipped("skipped", f"{runtime}: {counted(len(alike), 'source')}", reason, alike[0])


def _skipped(check: str, subject: str, reason: str, example: Finding) -> Result:
    for words, advice in _INTENDED_REASONS.items():
        if words in reason:
            return note(check, f"{subject}: {reason}", advice)
    if example.session is None and os.access(example.path, os.R_OK) and "cannot be read" not in reason:
        return ok(check, f"{subject}: {reason}")
    advice = f"check that {example.path} is readable and unaltered; `asz sources` lists every such file"
    return problem(check, f"{subject}: {reason}", advice)


def times(found: Sequence[Finding]) -> Iterator[Result]:
    latest_ms = time.time() * 1000 + _CLOCK_TOLERANCE_MS
    if ahead := sum(1 for it in found if it.session and (it.modified_ms or 0) > latest_ms):
        advice = "set the clock of this machine, or of the one that holds the files"
        yield problem("clock", f"{counted(ahead, 'source')} dated in the future", advice)
    else:
        yield ok("clock", f"it is {time.strftime('%Y-%m-%d %H:%M %Z')}, and no source is dated later")


def arrivals(
    found: Sequence[Finding], states: Iterable[SourceState], wanted: str | None, remedy: str
) -> Iterator[Result]:
    """Compares what is found with what the store holds. `wanted` is part of the id of a missing session."""
    by_size = sorted(states, key=lambda state: state.size)  # Of several copies of a source, the largest counts.
    held = {(state.source.runtime, state.source.kind, state.source.name): state for state in by_size}
    stored_as = {name: runtime.wraps or name for name, runtime in all_runtimes().items()}
    verdicts = []
    for finding in found:
        state = held.get((stored_as[finding.runtime], finding.kind or "", finding.name or ""))
        verdicts.append((finding, _verdict(finding, state)))
    counts = Counter(verdict for finding, verdict in verdicts if not finding.skipped)
    for verdict, number in sorted(counts.items()):
        yield _arrival("arrived", counted(number, "source"), verdict, remedy)
    named = [(finding, verdict) for finding, verdict in verdicts if wanted and _is_named(finding, wanted.lower())]
    for finding, verdict in named[:_LISTED]:
        if finding.skipped:
            yield _skipped("session", finding.path, finding.skipped, finding)
        else:
            subject = f"{finding.path} ({finding.note})" if finding.note else finding.path
            yield _arrival("session", subject, verdict, remedy)
    if wanted and not named:
        advice = "it may have run on another machine or in another folder, or its client has deleted it"
        yield note("session", "no source on this machine has that id", advice)


def _is_named(finding: Finding, wanted: str) -> bool:
    session = (finding.session or "").lower()
    return wanted in session or wanted in (finding.name or "").lower() or (len(session) >= 8 and session in wanted)


def _verdict(finding: Finding, state: SourceState | None) -> str:
    if state and state.forgotten:
        return "forgotten"
    # A compressed file, or one that is read only in part, has another size than what is stored of it.
    comparable = finding.size and not finding.note and not finding.path.endswith(COMPRESSED)
    if state and not (comparable and state.size < (finding.size or 0)):
        return "stored"
    if abs(time.time() * 1000 - (finding.modified_ms or 0)) < _GRACE_MS:
        return "changed a moment ago, and not yet stored"
    return "stored only in part" if state else "not stored"


def _arrival(check: str, subject: str, verdict: str, remedy: str) -> Result:
    if verdict == "stored":
        return ok(check, f"{subject}: {verdict}")
    if verdict == "forgotten":
        return note(check, f"{subject}: removed by `asz forget` or `retention`, and never stored again")
    return (note if verdict.startswith("changed") else problem)(check, f"{subject}: {verdict}", remedy)
