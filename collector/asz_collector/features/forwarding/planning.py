"""Finds what a destination still needs of one session: the new spans of each Talk that has finished or gone idle.

A backend ignores a span id that it already has, so a span is sent only when it will no longer change.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

import msgspec

from asz_assembler.model import Ending, StepKind, TalkKind
from asz_assembler.records import MAIN, Outcome, Qualification, ReportedUsage, StreamKind, Usage
from asz_collector.dialects.otel.forwarded import SpanKind
from asz_collector.dialects.runtimes import OVER_OTLP
from asz_collector.features.forwarding.progress import Ledger
from asz_collector.features.forwarding.spans import WorkSpan, span_kind, step_spans, talk_span
from asz_collector.features.forwarding.structure import SessionStructure, StoredStep, StoredTalk, of_one_session
from asz_collector.projections.rules import stored_rules
from asz_collector.queries.parameters import Filters
from asz_collector.store.schema.annotations import annotations, evaluations

STEPS_AT_ONCE = 2000
_LAST_STEPS = 8
_TOKENS = ("input", "output", "cache_read", "cache_write")
_SCORES = of_one_session(annotations).where(annotations.c.kind == "score").union_all(of_one_session(evaluations))


class Timing(NamedTuple):
    now: int
    idle_ms: int  # A Talk that has been silent for this long is taken to be over.
    settle_ms: int  # Old history arrives in pieces, so it must also have stopped growing for this long.
    is_pending: bool  # The session has evidence that is not assembled yet, so it is not idle.


class Entry(NamedTuple):
    """A row for the ledger, and the span that must be delivered before the row is written."""

    id: int
    span: WorkSpan | None
    state: bytes | None = None


class Plan:
    def __init__(self, session: SessionStructure, ledger: Ledger, filters: Filters, timing: Timing) -> None:
        self.session, self._ledger, self._timing = session, ledger, timing
        self._since, self._until = filters.since_ms, filters.until_ms
        self._attributes: defaultdict[str, set[str]] = defaultdict(set)
        for name, _, value in (pair.partition("=") for pair in filters.values("attr")):
            self._attributes[name.strip()].add(value.strip())
        self._finished: dict[str, bool] = {}
        self.time = timing.now
        self.due: int | None = None
        """When to look again, once `entries` has run out, if something was held back."""

    def entries(self) -> Iterator[Entry]:
        session = self.session
        ids = {key: session.own_id("talk", it.talk.id) for key, it in session.talks.items()}
        sent = self._sent(ids.values())
        changed = [it for key, it in sorted(session.talks.items(), key=_main_first) if sent.get(ids[key]) != it.state]
        for group in _groups(list(filter(self._is_ready, changed))):
            yield from self._entries_of(group)
        for stream in session.streams.values():
            last = session.talks.get((stream.id, stream.talks - 1))
            if stream.usage and last and self._is_ready(last):
                yield from self._reported_usage(last)
        scores = list(self._scores())
        sent = self._sent(span.id for span in scores)
        yield from (Entry(span.id, span) for span in scores if span.id not in sent)

    def _sent(self, ids: Iterable[int]) -> dict[int, bytes | None]:
        return self._ledger.sent(self.session.connection, self.session.key.owner, ids)

    def _entries_of(self, group: Sequence[StoredTalk]) -> Iterator[Entry]:
        first, last = min(it.talk.first_seq for it in group), max(it.talk.last_seq for it in group)
        steps: defaultdict[int, list[StoredStep]] = defaultdict(list)
        for stored in self.session.load(group[0].stream.id, first, last):
            steps[stored.step.talk].append(stored)
        spans = [(talk, self._spans(talk, steps[talk.talk.ordinal])) for talk in group]
        sent = self._sent(span.id for _, some in spans for span in some)
        for talk, some in spans:
            unsent = [span for span in some if span.id not in sent]
            ready = [span for span in unsent if not _is_open(span) or self._is_idle(talk)]
            yield from (Entry(span.id, span) for span in ready)
            if len(ready) == len(unsent):
                yield Entry(self.session.own_id("talk", talk.talk.id), None, talk.state)

    def _spans(self, talk: StoredTalk, steps: Sequence[StoredStep]) -> list[WorkSpan]:
        """Returns a Talk's spans. A local command, or a Talk that is all inherited, has none."""
        root = talk_span(self.session, talk)
        # A crash that no node explains has no step with a span of its own.
        root.failure = next((it.failure for it in steps if it.failure and not span_kind(it.step)), None)
        work = list(step_spans(self.session, root, steps))
        is_counted = talk.talk.kind is TalkKind.PROMPT or talk.stream.kind is StreamKind.CHILD
        return [root, *work] if work or (is_counted and not talk.talk.inherited) else []

    def _is_ready(self, talk: StoredTalk) -> bool:
        if talk.stream.id == MAIN:
            return self._is_selected(talk, talk) and self._is_over(talk)
        place = self.session.place(talk)
        if not self._is_selected(talk, place.main):
            return False
        if not place.is_linked:
            # The call that started it may be in a file that has not arrived yet.
            is_main_over = place.main is not talk and self._is_over(place.main)
            expects_no_call = talk.stream.kind is StreamKind.AUXILIARY or self.session.row.runtime in OVER_OTLP
            return (is_main_over and expects_no_call) or self._is_idle(talk)
        return self._is_over(place.main) and self._is_over(talk)

    def _is_selected(self, talk: StoredTalk, main: StoredTalk) -> bool:
        if self._since is not None and max(talk.talk.ended or 0, main.talk.ended or 0) < self._since:
            return False
        if self._until is not None and (main.talk.started or 0) >= self._until:
            return False
        own = main.talk.attributes
        stated = {name for name, _ in own}
        return all(
            name not in stated or any((name, it) in own for it in wanted) for name, wanted in self._attributes.items()
        )

    def _is_over(self, talk: StoredTalk) -> bool:
        if talk.talk.id not in self._finished:
            self._finished[talk.talk.id] = self._has_finished(talk) or self._is_idle(talk)
        return self._finished[talk.talk.id]

    def _has_finished(self, stored: StoredTalk) -> bool:
        stream, talk = stored.stream, stored.talk
        if talk.ending or talk.duration_ms is not None:
            return talk.ending is not Ending.WAITING
        if self.session.row.runtime in OVER_OTLP:
            # The runs of one thread can overlap, so only a run's own span shows that it has ended.
            return stream.id != MAIN
        if talk.ordinal < stream.talks - 1:
            return True
        tail = self.session.steps_between(stream.id, talk.last_seq - _LAST_STEPS, talk.last_seq)
        last = next((it.step for it in reversed(tail) if it.step.kind is not StepKind.INJECTED), None)
        if last is None or last.kind is not StepKind.TEXT or last.call is None:
            return last is not None and last.kind in (StepKind.AGENT_OUTPUT, StepKind.INTERRUPT)
        # Text that leads up to a tool call is written before its model call's usage is final.
        call = self.session.step_at(stream.id, last.call).step
        if call.usage is None:
            return call.usage_qualification is Qualification.OBSERVED_REPORT_ONLY
        return not call.usage.incomplete

    def _is_idle(self, stored: StoredTalk) -> bool:
        """Says whether a Talk is idle. If it is not, it records when it will be."""
        row, (now, idle_ms, settle_ms, is_pending) = self.session.row, self._timing
        # The main Talk is silent while it waits for a sub-agent.
        is_current = stored.stream.id == MAIN and stored.talk.ordinal == stored.stream.talks - 1
        active = min(row.last_activity if is_current else stored.talk.ended or 0, row.changed_at)
        idle_at = max(active + idle_ms, row.changed_at + settle_ms, now + 1 if is_pending else 0)
        if idle_at > now:
            self.due = min(idle_at, self.due or idle_at)
        return idle_at <= now

    def _reported_usage(self, last: StoredTalk) -> Iterator[Entry]:
        """Yields the usage that some runtimes keep for a whole stream.

        It grows, so each span holds what is new since the last.
        """
        pricer = stored_rules(self.session.connection).pricer
        for model, group in groupby(sorted(last.stream.usage, key=_model), key=_model):
            reports = list(group)
            costs = [pricer.cost(it.model, it.usage, it.time, it.calls or 1) for it in reports]
            amounts = [sum(getattr(it.usage, name) or 0 for it in reports) for name in _TOKENS]
            amounts += sum(it.calls or 0 for it in reports), sum(cost or 0 for cost in costs)
            entry_id = self.session.own_id("usage", last.stream.id, model)
            state = self._sent([entry_id]).get(entry_id)
            before = msgspec.msgpack.decode(state) if state else [0] * len(amounts)
            *tokens, calls, cost = (max(now - then, 0) for now, then in zip(amounts, before, strict=True))
            if any(tokens):
                root = talk_span(self.session, last)
                span_id = self.session.own_id("usage", last.stream.id, model, str(amounts))
                span = WorkSpan(SpanKind.USAGE, span_id, root.id, root.place, last, root.end, root.end)
                counts: dict[str, Any] = dict(zip(_TOKENS, tokens, strict=True))
                usage = Usage(**counts, incomplete=any(it.usage.incomplete for it in reports) or None)
                span.reported = ReportedUsage(model or None, usage, None, calls or None)
                span.cost = None if None in costs else cost
                yield Entry(entry_id, span, msgspec.msgpack.encode(list(map(max, amounts, before))))

    def _scores(self) -> Iterator[WorkSpan]:
        """Yields each score as an event on a small span of its own, since it can come long after its step was sent."""
        session = self.session
        for score in session.connection.execute(_SCORES, session.key._asdict()).all():
            stored = session.step_named(score.step) if score.step else None
            talk = session.talks[stored.stream, stored.step.talk] if stored else self._last_prompt()
            if talk and not (stored and stored.step.inherited) and self._is_ready(talk):
                root = talk_span(session, talk)
                parent = session.span_id(stored.stream, stored.step) if stored and span_kind(stored.step) else root.id
                span_id = session.own_id("score", score.id, str(score.number), score.text)
                yield WorkSpan(SpanKind.SCORE, span_id, parent, root.place, talk, root.end, root.end, score=score)

    def _last_prompt(self) -> StoredTalk | None:
        talks = (it for _, it in sorted(self.session.talks.items(), reverse=True) if it.stream.id == MAIN)
        return next((it for it in talks if it.talk.kind is TalkKind.PROMPT), None)


def _is_open(span: WorkSpan) -> bool:
    return span.kind is SpanKind.TOOL and span.step is not None and span.step.outcome in (None, Outcome.PAUSED)


def _model(report: ReportedUsage) -> str:
    return report.model or ""


def _main_first(item: tuple[tuple[str, int], StoredTalk]) -> tuple[bool, tuple[str, int]]:
    key, talk = item
    return talk.stream.id != MAIN, key


def _groups(talks: Sequence[StoredTalk]) -> Iterator[list[StoredTalk]]:
    """Yields groups of consecutive Talks of one stream, whose steps are read together."""
    group: list[StoredTalk] = []
    for talk in talks:
        if group and (
            talk.stream is not group[0].stream or talk.talk.last_seq - group[0].talk.first_seq > STEPS_AT_ONCE
        ):
            yield group
            group = []
        group.append(talk)
    if group:
        yield group
