"""Where a session's input tokens and their cost went. The sums are recorded; the split is an estimate."""

import heapq
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import groupby

from asz_assembler.model import Step, StepKind, Stream
from asz_assembler.records import Ref, StreamKind, Usage
from asz_collector.core.clock import rfc3339
from asz_collector.core.counters import NANO
from asz_collector.dialects.without_text import require_text
from asz_collector.features.cost.input_split import SYSTEM, THINKING, UNEXPLAINED, Band, Context, Held
from asz_collector.features.cost.types import Bill, CacheMiss, CostlyStep, Growth, Part, Point
from asz_collector.projections.checks.rules import CACHE_LIFE_MS
from asz_collector.projections.gist import one_line, subject_of
from asz_collector.projections.rules import stored_rules
from asz_collector.projections.totals import context_tokens
from asz_collector.queries.lookup import Session
from asz_collector.queries.session.citations import named, steps_of
from asz_collector.queries.session.structure import objects
from asz_collector.store.schema.structure import streams

CHARACTERS_PER_TOKEN = 3.5
IMAGE_TOKENS = 1500
COSTLIEST = 10
# Less than this is the usual slack at the end of a cached prefix.
MISSED_TOKENS, MISSED_SHARE = 2048, 0.2

_LABELS = {
    SYSTEM: "System prompt and tool definitions",
    "injected": "Injected context",
    "prompts": "Prompts",
    "replies": "Replies",
    THINKING: "Thinking",
    "tool_requests": "Tool requests",
    "summaries": "Summaries after compaction",
    UNEXPLAINED: "Not explained by the evidence",
}
_KEYS = {
    StepKind.INPUT: "prompts",
    StepKind.COMMAND: "prompts",
    StepKind.TEXT: "replies",
    StepKind.THINKING: THINKING,
    StepKind.SUMMARY: "summaries",
    StepKind.INJECTED: "injected",
    StepKind.NOTIFICATION: "injected",
    StepKind.LAUNCH_RECEIPT: "injected",
}


def context_bill(session: Session) -> Bill:
    require_text(session.facts, whole=True)
    auditor = _Auditor(session)
    described = {it.id: it for it in objects(session, streams, Stream)}
    for name, group in groupby(steps_of(session), lambda it: it.stream):
        auditor.follow(described[name], [it.step for it in group])
    for stream in described.values():
        auditor.add_reported(stream)
    return auditor.bill()


class _Auditor:
    def __init__(self, session: Session) -> None:
        self._session, self._pricer = session, stored_rules(session.view.connection).pricer
        self._held: list[tuple[str, Held]] = []
        self._misses: list[CacheMiss] = []
        self._growth: list[Growth] = []
        self._is_priced = False

    def follow(self, stream: Stream, steps: list[Step]) -> None:
        # A side call or a forked child is sent a conversation that its own stream does not hold.
        is_forked = stream.kind is StreamKind.CHILD and steps[0].inherited
        context = Context(has_system_prompt=stream.kind is not StreamKind.AUXILIARY and not is_forked)
        uses_cache = any(it.usage and (it.usage.cache_read or it.usage.cache_write) for it in steps)
        points: list[Point] = []
        last: Step | None = None
        for step in steps:
            if step.kind is StepKind.BOUNDARY:
                context.reset()
            elif step.kind is not StepKind.MODEL_CALL:
                for key, ref in _contents(step):
                    context.add(key, step, self._estimate(ref))
            elif step.usage and (size := context_tokens(step.usage)):
                context.fit(size)
                if not step.inherited:
                    context.bill(bands := self._bands(step.name, step.usage, step.time))
                    missed = bool(uses_cache and last and self._note_miss(stream.id, last, step, bands))
                    compacted, read = bool(last and last.epoch != step.epoch), step.usage.cache_read or 0
                    time = rfc3339(step.time)
                    points.append(
                        Point(step=step.id, time=time, tokens=size, cache_read=read, compacted=compacted, missed=missed)
                    )
                last = step
        context.settle()
        self._held += [(stream.id, it) for it in context.everything if it.tokens]
        if points:
            growth = Growth(stream=stream.id, label=stream.label, calls=points)
            self._growth.insert(0 if stream.kind is StreamKind.MAIN else len(self._growth), growth)

    def add_reported(self, stream: Stream) -> None:
        """Usage that is kept for a whole stream cannot be put down to its steps."""
        for it in stream.usage:
            cost = sum(tokens * price for tokens, price in self._bands(it.model, it.usage, it.time, it.calls or 1))
            self._held.append((stream.id, Held(UNEXPLAINED, None, 0, tokens=context_tokens(it.usage), cost=cost)))

    def bill(self) -> Bill:
        by_key: dict[str, list[Held]] = defaultdict(list)
        for _, it in self._held:
            by_key[it.key].append(it)
        parts = [
            Part(key=key, label=_label(key), tokens=sum(it.tokens for it in held), cost_usd=self._dollars(held))
            for key, held in by_key.items()
        ]
        costliest = heapq.nlargest(
            COSTLIEST, (pair for pair in self._held if pair[1].step), key=lambda pair: (pair[1].cost, pair[1].tokens)
        )
        return Bill(
            **named(self._session),
            tokens=sum(it["tokens"] for it in parts),
            cost_usd=self._dollars(it for _, it in self._held),
            calls_without_price=self._session.row.calls_without_price,
            calls_without_usage=self._session.row.calls_without_usage,
            qualification="estimated",
            parts=sorted(parts, key=lambda it: -it["tokens"]),
            costliest_steps=[self._costly(stream, it, it.step) for stream, it in costliest if it.step],
            cache_misses=self._misses,
            growth=self._growth,
        )

    def _estimate(self, ref: Ref) -> int:
        content = self._session.evidence.content(ref)
        return math.ceil(len(content.text or "") / CHARACTERS_PER_TOKEN) + IMAGE_TOKENS * len(content.images)

    def _bands(self, model: str | None, usage: Usage, time: int | None, calls: int = 1) -> list[Band]:
        costs = self._pricer.cost_by_kind(model, usage, time, calls)
        self._is_priced |= costs is not None
        counts = {kind: getattr(usage, kind) or 0 for kind in ("cache_read", "cache_write", "input")}
        return [(count, costs[kind] / count if costs and count else 0) for kind, count in counts.items()]

    def _note_miss(self, stream: str, last: Step, call: Step, bands: list[Band]) -> bool:
        before, usage = last.usage or Usage(), call.usage or Usage()
        # Where writes are recorded, only what was read or written is in the cache.
        cached = context_tokens(before) - ((before.input or 0) if before.cache_write or usage.cache_write else 0)
        missed = min(cached, context_tokens(usage)) - (usage.cache_read or 0)
        if last.epoch != call.epoch or missed < max(MISSED_TOKENS, MISSED_SHARE * cached):
            return False
        written = min(missed, bands[1][0])
        paid = written * bands[1][1] + (missed - written) * bands[2][1]
        quote = self._pricer.quote(call.name, usage, call.time)
        read = quote and 1000 * quote.factor * quote.rates.cache_read.at(context_tokens(usage)) * missed
        cost = None if read is None else round((paid - read) / NANO, 6)
        self._misses.append(
            CacheMiss(
                step=call.id,
                stream=stream,
                time=rfc3339(call.time),
                tokens=missed,
                cost_usd=cost,
                likely_cause=_cause(last, call),
            )
        )
        return True

    def _costly(self, stream: str, held: Held, step: Step) -> CostlyStep:
        content = self._session.evidence.content(step.content) if step.content else None
        words = (content.command or content.text) if content else None
        return CostlyStep(
            step=step.id,
            stream=stream,
            key=held.key,
            text=subject_of(step, words) if step.request else one_line(words),
            size=held.entered,
            calls=held.calls,
            tokens=held.tokens,
            cost_usd=self._dollars([held]),
        )

    def _dollars(self, held: Iterable[Held]) -> float | None:
        return round(sum(it.cost for it in held) / NANO, 9) if self._is_priced else None


def _contents(step: Step) -> Iterator[tuple[str, Ref]]:
    """What a step adds to the context. A tool that ran within another adds only through that one's result."""
    found: list[tuple[str, Ref | None]] = []
    if step.kind in (StepKind.TOOL, StepKind.AGENT_CALL) and step.within is None:
        found = [("tool_requests", step.content), (f"tool:{step.name or 'unknown'}", step.result)]
    elif step.kind in _KEYS and step.name != "prompt_snapshot":  # That is Claude Code's copy of the system prompt.
        found = [(_KEYS[step.kind], step.content), ("injected", step.result)]
    return ((key, ref) for key, ref in found if ref)


def _label(key: str) -> str:
    return _LABELS.get(key) or f"Results of {key.removeprefix('tool:')}"


def _cause(last: Step, call: Step) -> str | None:
    if last.name != call.name:
        return "another model"
    pause = call.time - last.time if call.time and last.time else 0
    return f"a pause of {pause // 60_000} min" if pause >= CACHE_LIFE_MS else None
