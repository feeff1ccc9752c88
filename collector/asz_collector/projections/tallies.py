"""Keeps a session's totals current by taking back what changed and adding what replaced it."""

from collections.abc import Hashable, Iterator
from typing import Generic, NamedTuple, TypeVar

from asz_assembler.model import Step, StepKind, Stream, Talk
from asz_assembler.structure import Collection, Numbered, Structure
from asz_collector.core import counters
from asz_collector.core.counters import COUNTERS
from asz_collector.projections import totals
from asz_collector.projections.pricing import Pricer
from asz_collector.projections.totals import Amounts

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")

_POSITIONS = {name: position for position, name in enumerate(COUNTERS)}
_NOTHING = (0,) * len(COUNTERS)


class Bucket(NamedTuple):
    """The key of a row of `rollups`."""

    quarter: int
    branch: str = ""
    model: str = ""
    tool: str = ""


class Share(NamedTuple):
    """What one object adds, and where."""

    time: int | None
    bucket: Bucket
    amounts: Amounts


class Tally(Generic[K]):
    def __init__(self) -> None:
        self.sums: dict[K, list[int]] = {}
        self.changed: set[K] = set()

    def __getitem__(self, key: K) -> tuple[int, ...]:
        return tuple(self.sums.get(key, _NOTHING))

    def add(self, key: K, amounts: Amounts, sign: int) -> None:
        sums = self.sums.get(key) or self.sums.setdefault(key, list(_NOTHING))
        for name, amount in amounts:
            sums[_POSITIONS[name]] += sign * amount
        self.changed.add(key)


def step_cost(pricer: Pricer, step: Step) -> int | None:
    return None if step.usage is None else pricer.cost(step.name, step.usage, step.time)


def step_share(stream: str, step: Step, cost: int | None) -> Share:
    quarter = counters.quarter(step.time)
    if step.kind is StepKind.MODEL_CALL:
        bucket = Bucket(quarter, step.branch or "", step.name or "")
    elif totals.is_tool_call(step):
        bucket = Bucket(quarter, step.branch or "", step.model or "", step.name or "")
    else:
        bucket = Bucket(quarter, step.branch or "")
    return Share(step.time, bucket, totals.of_step(stream, step, cost))


def talk_share(stream: str, talk: Talk) -> Share:
    return Share(talk.started, Bucket(counters.quarter(talk.started), talk.branch or ""), totals.of_talk(stream, talk))


def stream_shares(pricer: Pricer, stream: Stream) -> Iterator[Share]:
    yield Share(stream.started, Bucket(counters.quarter(stream.started)), totals.of_stream(stream))
    for reported in stream.usage:
        cost = pricer.cost(reported.model, reported.usage, reported.time, reported.calls or 1)
        amounts = totals.of_usage(stream.id, reported.usage, cost, reported.calls or 1)
        yield Share(reported.time, Bucket(counters.quarter(reported.time), model=reported.model or ""), amounts)


class Tallies:
    def __init__(self, pricer: Pricer) -> None:
        self._pricer = pricer
        self.talks: Tally[Numbered] = Tally()
        self.streams: Tally[str] = Tally()
        self.buckets: Tally[Bucket] = Tally()
        self.costs: dict[Numbered, int | None] = {}
        self.unknown_records = 0

    @property
    def session(self) -> tuple[int, ...]:
        return tuple(map(sum, zip(_NOTHING, *self.streams.sums.values(), strict=True)))

    def absorb(self, structure: Structure) -> None:
        """Counts the structure's changes. Call it once before each `forget_changes`."""
        for key, step, sign in _changes(structure.steps):
            cost = None
            if step.usage is not None and sign > 0:
                cost = self.costs[key] = step_cost(self._pricer, step)
            elif step.usage is not None:
                cost = self.costs.pop(key)
            self._add(key[0], step.talk, step_share(key[0], step, cost), sign)
        for (stream, number), talk, sign in _changes(structure.talks):
            self._add(stream, number, talk_share(stream, talk), sign)
        for name, described, sign in _changes(structure.streams):
            for share in stream_shares(self._pricer, described):
                self._add(name, None, share, sign)
        for (stream, _), unplaced, sign in _changes(structure.unplaced):
            amounts = totals.of_unplaced(unplaced)
            self.unknown_records += 0 if amounts else sign
            self._add(stream, None, Share(unplaced.time, Bucket(counters.quarter(unplaced.time)), amounts), sign)

    def forget_changes(self) -> None:
        for tally in (self.talks, self.streams, self.buckets):
            tally.changed.clear()

    def _add(self, stream: str, talk: int | None, share: Share, sign: int) -> None:
        if share.amounts:
            self.streams.add(stream, share.amounts, sign)
            self.buckets.add(share.bucket, share.amounts, sign)
            if talk is not None:
                self.talks.add((stream, talk), share.amounts, sign)


def _changes(collection: Collection[K, V]) -> Iterator[tuple[K, V, int]]:
    for key, old in collection.before.items():
        if old is not None:
            yield key, old, -1
        if (new := collection.get(key)) is not None:
            yield key, new, 1
