"""Where one session's input tokens went, call by call. The sums are recorded, and the split is an estimate."""

import heapq
from collections import defaultdict
from collections.abc import Iterable
from itertools import groupby
from typing import NamedTuple

from asz_assembler.model import Step, Stream
from asz_assembler.records import StreamKind
from asz_collector.core.clock import rfc3339
from asz_collector.core.counters import NANO
from asz_collector.dialects.without_text import require_text
from asz_collector.features.cost.types import Bill, CacheMiss, CostlyStep, Growth, Part, Point, label_of
from asz_collector.projections.context_split import UNEXPLAINED, Held
from asz_collector.projections.rules import stored_rules
from asz_collector.projections.short_text import one_line, subject_of
from asz_collector.projections.stream_costs import OTHER_MODEL, PAUSE, Miss, Sizes, StreamCosts, bands_of
from asz_collector.projections.totals import context_tokens
from asz_collector.queries.lookup import Session
from asz_collector.queries.session.citations import named, steps_of
from asz_collector.queries.session.structure import objects
from asz_collector.store.schema.structure import streams

COSTLIEST = 10


class _InStream(NamedTuple):
    stream: str
    held: Held


def context_bill(session: Session) -> Bill:
    require_text(session.facts, whole=True)
    builder = _BillBuilder(session)
    described = {it.id: it for it in objects(session, streams, Stream)}
    for name, group in groupby(steps_of(session), lambda it: it.stream):
        builder.follow(described[name], [it.step for it in group])
    for stream in described.values():
        builder.add_reported(stream)
    return builder.bill()


class _BillBuilder:
    def __init__(self, session: Session) -> None:
        self._session, self._pricer = session, stored_rules(session.view.connection).pricer
        self._held: list[_InStream] = []
        self._misses: list[CacheMiss] = []
        self._growth: list[Growth] = []
        self._is_priced = False

    def follow(self, stream: Stream, steps: list[Step]) -> None:
        costs = StreamCosts(stream, steps[0], self._pricer, Sizes(self._session.facts.cwd))
        points: list[Point] = []
        for step in steps:
            if (call := costs.advance(step, self._session.evidence.content)) and call.size:
                self._is_priced |= call.costs is not None
                if call.miss:
                    self._misses.append(_cache_miss(stream.id, step, call.miss))
                points.append(
                    Point(
                        step=step.id,
                        time=rfc3339(step.time),
                        tokens=call.size,
                        cache_read=call.bands[0].tokens,
                        compacted=bool(call.previous and call.previous.epoch != step.epoch),
                        missed=bool(call.miss),
                    )
                )
        costs.context.settle()
        self._held += [_InStream(stream.id, it) for it in costs.context.everything if it.tokens]
        if points:
            growth = Growth(stream=stream.id, label=stream.label, calls=points)
            self._growth.insert(0 if stream.kind is StreamKind.MAIN else len(self._growth), growth)

    def add_reported(self, stream: Stream) -> None:
        """Adds the usage that a runtime keeps only for the whole stream, which cannot be split."""
        for report in stream.usage:
            costs = self._pricer.cost_by_kind(report.model, report.usage, report.time, report.calls or 1)
            self._is_priced |= costs is not None
            cost = sum(band.tokens * band.price for band in bands_of(report.usage, costs))
            held = Held(UNEXPLAINED, None, 0, tokens=context_tokens(report.usage), cost=cost)
            self._held.append(_InStream(stream.id, held))

    def bill(self) -> Bill:
        by_key: dict[str, list[Held]] = defaultdict(list)
        for _, it in self._held:
            by_key[it.key].append(it)
        parts = [
            Part(key=key, label=label_of(key), tokens=sum(it.tokens for it in held), cost_usd=self._dollars(held))
            for key, held in by_key.items()
        ]
        of_steps = (it for it in self._held if it.held.step)
        costliest = heapq.nlargest(COSTLIEST, of_steps, key=lambda it: (it.held.cost, it.held.tokens))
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


def _cache_miss(stream: str, call: Step, miss: Miss) -> CacheMiss:
    causes = {OTHER_MODEL: "another model", PAUSE: f"a pause of {miss.pause_ms // 60_000} min"}
    return CacheMiss(
        step=call.id,
        stream=stream,
        time=rfc3339(call.time),
        tokens=miss.tokens,
        cost_usd=None if miss.extra_cost is None else round(miss.extra_cost / NANO, 6),
        likely_cause=causes.get(miss.cause or ""),
    )
