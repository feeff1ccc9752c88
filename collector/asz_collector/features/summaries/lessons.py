"""Groups what people corrected and the failures that recur, as draft lines for an instruction file."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby, pairwise
from typing import Any, Literal, NamedTuple

from sqlalchemy import select

from asz_assembler.model import Step, StepKind
from asz_assembler.records import MAIN, Category, Refuser
from asz_collector.core.clock import rfc3339
from asz_collector.core.keys import SessionKey
from asz_collector.dialects.runtimes import OVER_OTLP
from asz_collector.features.summaries import corrections
from asz_collector.features.summaries.corrections import Instruction
from asz_collector.features.summaries.setbacks import Setback, SetbackFinder
from asz_collector.features.summaries.types import Lesson, LessonOptions, Lessons, LessonStep, Trend
from asz_collector.projections import embedder
from asz_collector.projections.short_text import one_line
from asz_collector.projections.verdicts import is_refused
from asz_collector.queries.lookup import Session, activity_conditions, link_ids, session_conditions
from asz_collector.queries.parameters import Filters, Paging
from asz_collector.queries.session import prompt_wording
from asz_collector.queries.session.citations import steps_of
from asz_collector.queries.view import View
from asz_collector.store.schema.findings import failures
from asz_collector.store.schema.structure import sessions
from asz_collector.store.sql import AnyRow

MAX_SESSIONS = 500
MAX_CITED, MAX_NAMED_RULES = 10, 8
ALWAYS_APART = 5  # So many lint rules get a lesson each, with or without a fix.
MAX_QUOTE = 200
# A lesson has stopped recurring when its earlier rate would have brought it back this many times since.
MISSED_RETURNS = 3

_SILENCES = re.compile(r"nolint|noqa|nosec|eslint-disable|type: ignore")


class _Occurrence(NamedTuple):
    session: SessionKey
    step: Step
    quote: str


class _Said(NamedTuple):
    occurrence: _Occurrence
    instruction: Instruction
    is_correction: bool


class _Draft(NamedTuple):
    kind: Literal["correction", "failure"]
    text: str
    occurrences: list[_Occurrence]
    fix: _Occurrence | None = None

    @property
    def sessions(self) -> set[SessionKey]:
        return {it.session for it in self.occurrences}


def lessons(view: View, filters: Filters, options: LessonOptions, paging: Paging) -> Lessons:
    query = select(sessions).where(sessions.c.listed, *session_conditions(view, filters), *activity_conditions(filters))
    rows = view.connection.execute(query.order_by(sessions.c.last_activity.desc()).limit(MAX_SESSIONS + 1)).all()
    reader = _Reader(filters)
    for row in rows[:MAX_SESSIONS]:
        reader.read(Session(view, row))
    model = view.settings.meaning_model
    by_meaning = options.mode == "meaning" or (options.mode is None and embedder.is_at_hand(model))
    drafts = [*reader.corrections(embedder.load(model).vectors if by_meaning else None), *reader.recurring_failures()]
    drafts.sort(key=lambda it: (-len(it.sessions), it.kind, -len(it.occurrences), it.text))
    page, following = paging.page(drafts[paging.skipped :])
    selected = {SessionKey.in_row(row): row for row in rows[:MAX_SESSIONS]}
    links = link_ids(view, selected.values())
    return {
        "lessons": [_lesson(draft, selected, links) for draft in page],
        "sessions": len(selected),
        "has_more_sessions": len(rows) > MAX_SESSIONS,
        "grouped_by": "meaning" if by_meaning else "words",
        "next": following,
    }


class _Reader:
    def __init__(self, filters: Filters) -> None:
        self._filters, self._since, self._until = filters, filters.since_ms, filters.until_ms
        self._said: list[_Said] = []
        self._setbacks: defaultdict[str, list[tuple[SessionKey, Setback]]] = defaultdict(list)
        self._found_paths: set[str] = set()

    def read(self, session: Session) -> None:
        failed = select(failures.c.step, failures.c.kind).where(session.owns(failures), failures.c.refused_by == "")
        finder = SetbackFinder(session, {row.step: row.kind for row in session.view.connection.execute(failed)})
        kinds = StepKind.INPUT, StepKind.INTERRUPT, StepKind.TOOL, StepKind.AGENT_CALL
        for stream, placed in groupby(steps_of(session, *kinds), lambda it: it.stream):
            steps = [it.step for it in placed if not it.step.inherited]
            # What a script or an app's user typed is no advice to the agent.
            if stream == MAIN and not session.facts.scripted and session.row.runtime not in OVER_OTLP:
                self._read_words(session, steps)
            calls = [step for step in steps if step.request and not step.inner_calls]
            self._found_paths |= finder.found_paths(calls)
            for setback in finder.setbacks(calls):
                if self._is_selected(setback.step):
                    self._setbacks[setback.cause].append((session.key, setback))

    def corrections(self, embed: Callable[[Sequence[str]], Sequence[Any]] | None) -> Iterator[_Draft]:
        """Drafts lessons from corrections. What was said in only one session counts only if it was worded as a rule."""
        instructions, owners = [it.instruction for it in self._said], [it.occurrence.session for it in self._said]
        for positions in corrections.group(instructions, owners, embed):
            members = [self._said[position] for position in positions]
            draft = _Draft("correction", f"{members[0].instruction.text}.", [it.occurrence for it in members])
            is_rule = members[0].instruction.mode in ("never", "always") and any(it.is_correction for it in members)
            if members[0].instruction.is_general and (len(draft.sessions) > 1 or is_rule):
                yield draft

    def recurring_failures(self) -> Iterator[_Draft]:
        """Drafts lessons from failures.

        Beyond the most frequent lint rules, those with no known fix share one lesson.
        """
        lint_rules, other_rules = 0, []
        for found in sorted(self._setbacks.values(), key=_most_sessions_first):
            key, example = _typical(found)
            fix = example.fix and _Occurrence(key, example.fix.step, example.fix.text)
            draft = _Draft("failure", example.line, [_Occurrence(key, it.step, it.quote) for key, it in found], fix)
            # A file that some session has found exists, at least on a branch.
            if len(draft.sessions) < 2 or example.missing_path in self._found_paths:
                continue
            if example.lint_rule:
                lint_rules += 1
            if example.lint_rule and lint_rules > ALWAYS_APART and not _has_real_fix(example):
                other_rules += found
            else:
                yield draft
        if other_rules:
            names = list(dict.fromkeys(it.lint_rule for _, it in other_rules))
            rules = ", ".join(f"`{rule}`" for rule in names[:MAX_NAMED_RULES])
            if len(names) > MAX_NAMED_RULES:
                rules += f" and {len(names) - MAX_NAMED_RULES} more rules"
            [(linter, _)] = Counter(it.linter for _, it in other_rules).most_common(1)
            occurrences = [_Occurrence(key, it.step, it.quote) for key, it in other_rules]
            yield _Draft("failure", f"Run `{linter}` before you finish. It also keeps reporting {rules}.", occurrences)

    def _read_words(self, session: Session, steps: Sequence[Step]) -> None:
        for before, step in pairwise([None, *steps]):
            if step is None or not self._is_selected(step):
                continue
            if step.kind is StepKind.INPUT:
                text = session.evidence.text(step.content) or ""
                follows_interrupt = before is not None and before.kind is StepKind.INTERRUPT
                is_correction = follows_interrupt or (before is not None and prompt_wording.is_correction(text))
            elif step.refusal and is_refused(step, Refuser.PERSON) and step.request:
                is_answer = step.request.category is Category.QUESTION
                text = "" if is_answer else session.evidence.text(step.refusal.reason) or ""
                is_correction = True
            else:
                continue
            for instruction in corrections.instructions_in(text, is_correction=is_correction):
                occurrence = _Occurrence(session.key, step, one_line(text, MAX_QUOTE))
                self._said.append(_Said(occurrence, instruction, is_correction))

    def _is_selected(self, step: Step) -> bool:
        time = step.time or 0
        in_period = (self._since is None or self._since <= time) and (self._until is None or time < self._until)
        return in_period and (step.branch is None or self._filters.allows("branch", step.branch))


def _most_sessions_first(found: Sequence[tuple[SessionKey, Setback]]) -> tuple[int, str]:
    return -len({key for key, _ in found}), min(setback.cause for _, setback in found)


def _typical(found: Sequence[tuple[SessionKey, Setback]]) -> tuple[SessionKey, Setback]:
    """Returns the occurrence to quote. It prefers one with a real fix, and then the most usual wording."""
    wordings = Counter(_wording(setback) for _, setback in found)

    def rank(pair: tuple[SessionKey, Setback]) -> tuple[bool, int, int, str]:
        _, setback = pair
        return not _has_real_fix(setback), -wordings[_wording(setback)], len(setback.line), setback.step.id

    return min(found, key=rank)


def _has_real_fix(setback: Setback) -> bool:
    """Says whether a setback has a fix that does more than silence a linter."""
    return setback.fix is not None and not _SILENCES.search(setback.fix.text)


def _wording(setback: Setback) -> tuple[str, ...]:
    return tuple(setback.quote.split()[:2])


def _lesson(draft: _Draft, selected: dict[SessionKey, AnyRow], links: dict[SessionKey, str]) -> Lesson:
    def cited(session: SessionKey, step: Step, quote: str) -> LessonStep:
        native_id = selected[session].native_id
        return LessonStep(
            session_id=native_id, link_id=links[session], step=step.id, time=rfc3339(step.time), quote=quote
        )

    newest = sorted(draft.occurrences, key=lambda it: (-(it.step.time or 0), it.step.id))
    one_each: dict[SessionKey, _Occurrence] = {}
    for occurrence in newest:
        one_each.setdefault(occurrence.session, occurrence)
    projects = {selected[key].project for key in draft.sessions}
    last = newest[0].step.time or 0
    starts = [row.started or 0 for row in selected.values() if row.project in projects]
    since = sum(start > last for start in starts)
    return Lesson(
        kind=draft.kind,
        text=draft.text,
        sessions=len(draft.sessions),
        count=len(newest),
        fix=cited(*draft.fix) if draft.fix else None,
        first_at=rfc3339(newest[-1].step.time),
        last_at=rfc3339(newest[0].step.time),
        sessions_since=since,
        trend=_trend(len(draft.sessions), len(starts) - since, since),
        qualification="inferred",
        steps=[cited(*it) for it in list(one_each.values())[:MAX_CITED]],
    )


def _trend(affected: int, sessions_before: int, sessions_since: int) -> Trend:
    if affected == 1:
        return "once"
    return "stopped" if affected * sessions_since >= MISSED_RETURNS * max(sessions_before, 1) else "recurring"
