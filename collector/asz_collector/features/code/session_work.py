"""What a session did for one change: its requests, tests, cost, dead ends, corrections and open ends.

All of it follows from the store and a Scope, and a Scope fits into a link. So the page of a review needs no working
copy, and shows each reader only the sessions that the reader may see.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple
from urllib.parse import urlencode

from sqlalchemy import select

from asz_assembler.model import Step, StepKind, TalkKind
from asz_assembler.records import MAIN, Refuser
from asz_collector.core import figures
from asz_collector.core.clock import rfc3339
from asz_collector.core.counters import COUNTERS
from asz_collector.core.errors import BadRequest
from asz_collector.dialects.commands import command_of
from asz_collector.features.code import paths
from asz_collector.features.code.edit_index import session_edits
from asz_collector.features.code.matching import NEARLY_ALL, STRONG, RecordedEdit
from asz_collector.features.code.types import LastTestRun, Remark, RemarkKind, SessionWork
from asz_collector.projections import totals
from asz_collector.projections.line_digests import total_weight, weight
from asz_collector.projections.short_text import one_line, subject_of
from asz_collector.projections.test_status import last_result
from asz_collector.queries import test_runs
from asz_collector.queries.session import progress, prompt_wording
from asz_collector.queries.session.citations import named
from asz_collector.queries.session.prompts import Prompts
from asz_collector.queries.types import Known
from asz_collector.store import bodies
from asz_collector.store.schema.structure import steps, streams, talks

COST_RULE = (
    "A Talk (a prompt and all that followed, sub-agents included) counts whole if the change holds one of its edits. "
    "A Talk with no edit goes with the next Talk that edits, or with the last one if it began before the commit."
)
QUOTE_LENGTH = 200
MAX_LINKED_SESSIONS = 40

_SCOPE = re.compile(r"((?:\d{1,7}-\d{1,7}\.?){1,200})_(\d{1,15})_(.+)", re.DOTALL)
_DISCARDS = re.compile(
    r"(?:^|[;&|(]\s*)git (?:reset --hard|revert|stash drop|restore (?!--staged|-S)"
    r"|checkout (?:HEAD )?(?:-- |\.(?:\s|$)))[^;&|\n]*",
    re.MULTILINE,
)
_ADMITS_OPEN = re.compile(
    r"\b(?:follow-up|left (?:for later|as is|open)|not (?:yet )?(?:implemented|addressed|covered|tested|fixed)"
    r"|still (?:needs?|fails?|failing|to do)|out of scope|known limitation"
    r"|(?:could|did)(?:n't| not) (?:run|test|verify))\b",
    re.IGNORECASE,
)


class Scope(NamedTuple):
    """The part of a session that belongs to a change."""

    talks: Sequence[range]  # Ordinals of the main stream.
    last_edit: int  # The time of its last edit to the change's files.

    def holds(self, ordinal: int | None) -> bool:
        return ordinal is not None and any(ordinal in it for it in self.talks)


def scope_of(
    prompts: Prompts, credited: Collection[RecordedEdit], changed: Collection[str], committed: int | None
) -> Scope:
    """Returns a session's scope. `credited` are its edits that the change holds, and `changed` the change's paths."""
    edits = session_edits(prompts.session)
    own = {(it.step, it.path) for it in credited}
    recorded = {it.path for it in credited}
    recorded |= {path for path in {it.path for it in edits} if any(paths.is_same_file(path, it) for it in changed)}
    in_time = [
        it for it in edits if (it.step, it.path) in own or (it.path in recorded and it.time <= (committed or it.time))
    ]
    first = min(it.time for it in credited)
    # An attempt that the change took back belongs to it too.
    held = {digest for it in credited for digest in it.added_set - it.removed_set if weight(digest) >= 1}
    tried = [it for it, by in _undone(in_time) if (by.step, by.path) in own and held.isdisjoint(it.added_set)]
    since_first = [it for it in in_time if it.time >= first]
    belonging = {prompts.main_talk(it.stream, it.talk) for it in (*credited, *tried, *since_first)}
    editing = {prompts.main_talk(it.stream, it.talk) for it in edits if _is_in_project(prompts, it)} | belonging
    counted: list[int] = []
    waiting: list[int] = []
    was_counted = False
    for ordinal in prompts.talks:
        waiting.append(ordinal)
        if ordinal in editing:
            was_counted = ordinal in belonging
            if was_counted:
                counted += waiting
            waiting = []
    counted += (it for it in waiting if was_counted and (prompts.talks[it].started or 0) <= (committed or 2**62))
    return Scope(_as_ranges(counted), max(it.time for it in (*credited, *in_time)))


def _as_ranges(numbers: Iterable[int]) -> list[range]:
    """Joins consecutive numbers into ranges."""
    ranges: list[range] = []
    for number in numbers:
        start = ranges.pop().start if ranges and ranges[-1].stop == number else number
        ranges.append(range(start, number + 1))
    return ranges


def page_of(title: str, scopes: Iterable[tuple[str, Scope]]) -> str | None:
    """Returns the path of the page that shows these sessions' work. Each session is given by its link id."""
    work = [
        ("work", f"{'.'.join(f'{it.start}-{it.stop - 1}' for it in scope.talks[:200])}_{scope.last_edit}_{link_id}")
        for link_id, scope in scopes
        if scope.talks
    ]
    return f"/review?{urlencode([('of', title), *work[:MAX_LINKED_SESSIONS]])}" if work else None


def parse_scope(text: str) -> tuple[str, Scope]:
    if not (match := _SCOPE.fullmatch(text)):
        raise BadRequest("This link is incomplete. Run `asz review` again for a new one.")
    ends = re.findall(r"(\d+)-(\d+)", match[1])
    return match[3], Scope([range(int(first), int(last) + 1) for first, last in ends], int(match[2]))


def session_work(prompts: Prompts, scope: Scope) -> SessionWork:
    session = prompts.session
    every_edit = session_edits(session)
    edits = [it for it in every_edit if scope.holds(prompts.main_talk(it.stream, it.talk))]
    editing = {prompts.main_talk(it.stream, it.talk) for it in edits}
    asked = [it for it in prompts.talks.values() if it.kind is TalkKind.PROMPT and not it.inherited]
    counted = [it for it in asked if scope.holds(it.ordinal)]
    whole = totals.as_json(session.row._mapping)
    cost = whole if len(counted) == len(asked) else _totals(prompts, scope)
    found = _steps(prompts, scope)
    run = _last_test_run(prompts, scope, every_edit)
    return SessionWork(
        **named(session),
        requests=[prompts.explained(it) for it in counted if it.input and (it.ordinal in editing or it is counted[0])],
        talks_counted=len(counted),
        talks=len(asked),
        cost_usd=cost["cost_usd"],
        cost_is_partial=figures.is_cost_partial(cost),
        session_cost_usd=whole["cost_usd"],
        last_edit=rfc3339(scope.last_edit or None),
        tests=run["result"] if run and run["result"] != "unknown" else "none",
        test_run=run,
        abandoned=[*_undone_edits(prompts, edits), *_discarded(prompts, scope, found)],
        corrections=list(_corrections(prompts, scope, found)),
        left_open=list(_left_open(prompts, scope, [it for stream, it in found if stream == MAIN])),
    )


def _is_in_project(prompts: Prompts, edit: RecordedEdit) -> bool:
    """Says whether an edit is in the project. A plan in the client's folder, or a script in /tmp, is not other work."""
    facts = prompts.session.facts
    return not facts.cwd or paths.within(paths.resolved(edit.path, facts.cwd), facts) is not None


def _totals(prompts: Prompts, scope: Scope) -> dict[str, float]:
    session = prompts.session
    read = session.view.connection.execute
    main = read(select(talks).where(session.owns(talks), talks.c.stream == MAIN))
    others = read(select(streams).where(session.owns(streams), streams.c.id != MAIN))
    rows = [it for it in main if scope.holds(it.number)]
    rows += [it for it in others if scope.holds(prompts.main_talk(it.id, 0))]
    sums = {name: sum(it._mapping[name] for it in rows) for name in COUNTERS}
    # Usage that the runtime reports only for the whole session cannot be split.
    if MAIN in prompts.streams and prompts.streams[MAIN].usage:
        sums["calls_without_usage"] += 1
    return totals.as_json(sums)


def _steps(prompts: Prompts, scope: Scope) -> list[tuple[str, Step]]:
    session = prompts.session
    query = select(*steps.c["stream", "talk", "body"]).where(session.owns(steps), ~steps.c.inherited)
    query = query.where(steps.c.kind.not_in([StepKind.MODEL_CALL, StepKind.THINKING, StepKind.INJECTED]))
    rows = session.view.connection.execute(query.order_by(*steps.primary_key))
    return [
        (it.stream, bodies.decode(Step, it.body)) for it in rows if scope.holds(prompts.main_talk(it.stream, it.talk))
    ]


def _last_test_run(prompts: Prompts, scope: Scope, edits: Sequence[RecordedEdit]) -> LastTestRun | None:
    """Returns the last test run for this change.

    Once the session has moved on to other work, its tests say less about this change. The first of those counts only if
    there was no run before.
    """
    later = (it for it in edits if it.time > scope.last_edit and _is_in_project(prompts, it))
    end = next((it.time for it in later if not scope.holds(prompts.main_talk(it.stream, it.talk))), None)
    runs = [it for it in test_runs.runs_of(prompts.session) if (it.time or 0) >= scope.last_edit]
    run = last_result([it for it in runs if end is None or (it.time or 0) < end] or runs[:1])
    return run and LastTestRun(
        step=run.step,
        command=test_runs.command_text(prompts.session, run.step),
        time=rfc3339(run.time),
        result=run.result,
        qualification="inferred" if run.inferred else "observed",
    )


def _undone(edits: Sequence[RecordedEdit]) -> Iterator[tuple[RecordedEdit, RecordedEdit]]:
    """Yields each edit whose new lines later edits removed for good, with the edit that removed the most of them."""
    gone: dict[int, RecordedEdit | None] = {}  # By the last edit that touched a line, in any file.
    for edit in reversed(edits):
        new = edit.added_set - edit.removed_set
        removers = {it: by for it in new if (by := gone.get(it)) and by.path == edit.path}
        lost = total_weight(removers)
        if lost and lost >= NEARLY_ALL * total_weight(new):
            [(by, _)] = Counter(removers.values()).most_common(1)
            if lost >= STRONG or (by.added_set == edit.removed_set and by.removed_set == edit.added_set):
                yield edit, by
        for digest in edit.added_set:
            gone.setdefault(digest, None)
        for digest in edit.removed_set:
            gone.setdefault(digest, edit)


def _undone_edits(prompts: Prompts, edits: Sequence[RecordedEdit]) -> Iterator[Remark]:
    facts, by_path = prompts.session.facts, defaultdict(list)
    for edit, _ in reversed(list(_undone([it for it in edits if _is_in_project(prompts, it)]))):
        by_path[edit.path].append(edit)
    for path, undone in by_path.items():
        name = paths.within(paths.resolved(path, facts.cwd), facts) or path
        lines = figures.counted(sum(len(it.added) for it in undone), "line")
        text = f"Later removed or rewrote most of {figures.counted(len(undone), 'edit')} ({lines}) in {name}"
        largest = max(undone, key=lambda it: len(it.added))
        yield _remark("undone", text, largest.step, "inferred")


def _discarded(prompts: Prompts, scope: Scope, found: Sequence[tuple[str, Step]]) -> Iterator[Remark]:
    for _, step in found:
        command = command_of(step, prompts.session.evidence.content) if step.went_through else None
        if command and (discard := _DISCARDS.search(command)):
            yield _remark("discarded", f"Ran `{one_line(discard[0].lstrip(';&|( '))}`", step.id)
    for talk in (it for it in prompts.talks.values() if it.rewound and it.input and scope.holds(it.ordinal)):
        yield _remark("rewound", "The person took back a prompt", talk.id[1:], quote=prompts.text(talk))


def _corrections(prompts: Prompts, scope: Scope, found: Sequence[tuple[str, Step]]) -> Iterator[Remark]:
    evidence = prompts.session.evidence
    stop: Remark | None = None  # A refusal or an interrupt, held back to quote what the person types next.
    for stream, step in sorted(found, key=lambda it: it[1].time or 0):
        if step.refusal and step.refusal.by is Refuser.PERSON:
            yield from filter(None, [stop])
            content = step.content and evidence.content(step.content)
            words = content and (content.command or content.description)
            known: Known = "inferred" if step.refusal.inferred else "observed"
            reason = evidence.text(step.refusal.reason)
            stop = _remark("refused", f"Refused {subject_of(step, words or None)}", step.id, known, reason)
        elif step.kind is StepKind.INTERRUPT and stream == MAIN:
            stop = stop or _remark("interrupted", "Interrupted the agent", step.id)
        elif step.kind is StepKind.INPUT and stream == MAIN:
            text = evidence.text(step.content) or ""
            if stop and not stop["quote"] and text.strip():
                stop["quote"] = one_line(text, QUOTE_LENGTH) or None
                text = ""
            yield from filter(None, [stop])
            stop = None
            if step.talk and prompt_wording.is_correction(text):
                yield _remark("corrected", "Corrected the agent", step.id, "inferred", text)
    yield from filter(None, [stop])


def _left_open(prompts: Prompts, scope: Scope, main: Sequence[Step]) -> Iterator[Remark]:
    counted = [it for it in prompts.talks.values() if it.kind is TalkKind.PROMPT and scope.holds(it.ordinal)]
    if not counted:
        return
    for note in progress.left_open(counted[-1], main, progress.task_list(prompts.session, main)):
        yield _remark("open", note["text"], note["step"])
    last_editing = next((it for it in reversed(counted) if (it.started or 0) <= scope.last_edit), counted[-1])
    for talk in {last_editing.ordinal: last_editing, counted[-1].ordinal: counted[-1]}.values():
        reply = prompts.session.evidence.text(talk.reply) or ""
        for line in [it for it in reply.splitlines() if _ADMITS_OPEN.search(it)][:3]:
            said = one_line(line.replace("**", "").strip("-*# "), QUOTE_LENGTH)
            yield _remark("open", f"The agent said: {said}", prompts.reply_step(talk), "inferred")


def _remark(kind: RemarkKind, text: str, step: str, known: Known = "observed", quote: str | None = None) -> Remark:
    return Remark(kind=kind, text=text, quote=one_line(quote, QUOTE_LENGTH) or None, step=step, qualification=known)
