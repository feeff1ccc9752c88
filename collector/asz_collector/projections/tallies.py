"""Keeps a session's totals current by taking back what changed and adding what replaced it."""

from collections.abc import Callable, Hashable, Iterator
from typing import Any, Generic, NamedTuple, TypeVar

from asz_assembler.model import Step, StepKind, Stream, Talk, Unplaced
from asz_assembler.records import MAIN
from asz_assembler.structure import Numbered, Structure
from asz_collector.core import counters
from asz_collector.core.counters import COUNTERS
from asz_collector.projections import totals
from asz_collector.projections.attribute_sets import AttributeSets
from asz_collector.projections.pricing import Pricer
from asz_collector.projections.totals import Amounts
from asz_collector.projections.verdicts import NOTHING_TO_REPORT, Verdict, ended_in_error, talk_failed
from asz_collector.store import bodies
from asz_collector.store.sql import AnyRow

K = TypeVar("K", bound=Hashable)

_POSITIONS = {name: position for position, name in enumerate(COUNTERS)}
_NOTHING = (0,) * len(COUNTERS)


class Bucket(NamedTuple):
    """The key of a row of `rollups`."""

    quarter: int
    branch: str = ""
    model: str = ""
    tool: str = ""
    node: str = ""
    attribute_set: int = 0


class Share(NamedTuple):
    """What one object adds to the totals, and in which bucket."""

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


def step_bucket(step: Step, attribute_set: int) -> Bucket:
    model = step.name if step.kind is StepKind.MODEL_CALL else step.model
    tool = step.name if step.request else None
    node = step.name if step.kind is StepKind.NODE else step.node
    return Bucket(counters.quarter(step.time), step.branch or "", model or "", tool or "", node or "", attribute_set)


def step_share(stream: str, step: Step, cost: int | None, verdict: Verdict, attribute_set: int) -> Share:
    return Share(step.time, step_bucket(step, attribute_set), totals.of_step(stream, step, cost, verdict))


def talk_share(stream: str, talk: Talk, failed: bool, attribute_set: int) -> Share:
    bucket = Bucket(counters.quarter(talk.started), talk.branch or "", attribute_set=attribute_set)
    return Share(talk.started, bucket, totals.of_talk(stream, talk, failed))


def stream_shares(pricer: Pricer, stream: Stream, attribute_set: int) -> Iterator[Share]:
    bucket = Bucket(counters.quarter(stream.started), attribute_set=attribute_set)
    yield Share(stream.started, bucket, totals.of_stream(stream))
    for reported in stream.usage:
        cost = pricer.cost(reported.model, reported.usage, reported.time, reported.calls or 1)
        amounts = totals.of_usage(stream.id, reported.usage, cost, reported.calls or 1)
        bucket = Bucket(counters.quarter(reported.time), model=reported.model or "", attribute_set=attribute_set)
        yield Share(reported.time, bucket, amounts)


def unplaced_share(unplaced: Unplaced) -> Share:
    return Share(unplaced.time, Bucket(counters.quarter(unplaced.time)), totals.of_unplaced(unplaced))


def stored_step_share(row: AnyRow) -> Share:
    """Returns the share of a row of `steps`."""
    verdict = Verdict(row.failure, row.tests, row.tests_inferred)
    return step_share(row.stream, bodies.decode(Step, row.body), row.cost, verdict, row.attribute_set)


def stored_talk_share(row: AnyRow) -> Share:
    """Returns the share of a row of `talks`."""
    return talk_share(row.stream, bodies.decode(Talk, row.body), bool(row.failed_talks), row.attribute_set)


def stored_stream_shares(pricer: Pricer, row: AnyRow) -> Iterator[Share]:
    """Yields the shares of a row of `streams`."""
    return stream_shares(pricer, bodies.decode(Stream, row.body), row.attribute_set)


class Tallies:
    def __init__(self, pricer: Pricer) -> None:
        self._pricer = pricer
        self.talks: Tally[Numbered] = Tally()
        self.streams: Tally[str] = Tally()
        self.buckets: Tally[Bucket] = Tally()
        self.attributes = AttributeSets()
        self.costs: dict[Numbered, int | None] = {}
        self.verdicts: dict[str, Verdict] = {}  # By step id. Most steps have none.
        self.failed_talks: set[Numbered] = set()
        self.unknown_records = 0
        # What was counted again in this round, with its earlier value. It includes what only got other attributes.
        self.changed_steps: dict[Numbered, Step | None] = {}
        self.changed_talks: dict[Numbered, Talk | None] = {}
        self._stream_sets: dict[str, int] = {}

    @property
    def session(self) -> tuple[int, ...]:
        return tuple(map(sum, zip(_NOTHING, *self.streams.sums.values(), strict=True)))

    def verdict(self, step: Step) -> Verdict:
        return self.verdicts.get(step.id, NOTHING_TO_REPORT)

    def step_columns(self, key: Numbered, step: Step) -> tuple[Any, ...]:
        """Returns the columns of `steps` from `failed` to `attribute_set`."""
        verdict, attributes = self.verdict(step), self.attributes.of_talk(key[0], step.talk)
        return bool(verdict.failure) or ended_in_error(step), self.costs.get(key), *verdict, attributes.id

    def talk_columns(self, key: Numbered) -> tuple[int, ...]:
        return *self.talks[key], self.attributes.of_talk(*key).id

    def stream_columns(self, name: str) -> tuple[int, ...]:
        return *self.streams[name], self._stream_sets.get(name, 0)

    def absorb(self, structure: Structure, judge: Callable[[Step], Verdict]) -> None:
        """Counts the structure's changes. Call it once before each `Structure.forget_changes`."""
        for tally in (self.talks, self.streams, self.buckets):
            tally.changed.clear()
        new_sets = self.attributes.differences(structure)
        self.changed_talks = {key: structure.talks.get(key) for key in new_sets} | structure.talks.before
        self.changed_steps = dict(_steps_of(structure, new_sets)) | structure.steps.before
        self._count_steps_and_talks(self.changed_steps, self.changed_talks, -1)

        self.attributes.assign(new_sets)
        steps = {key: structure.steps.get(key) for key in self.changed_steps}
        talks = {key: structure.talks.get(key) for key in self.changed_talks}
        for key, step in steps.items():
            if step and step.usage is not None:
                self.costs[key] = self._pricer.cost(step.name, step.usage, step.time)
            if step and (verdict := judge(step)) is not NOTHING_TO_REPORT:
                self.verdicts[step.id] = verdict
        self.failed_talks.update(key for key, talk in talks.items() if talk and talk_failed(structure, key[0], talk))
        self._count_steps_and_talks(steps, talks, 1)
        self._count_streams(structure)
        for key, old in structure.unplaced.before.items():
            for unplaced, sign in ((old, -1), (structure.unplaced.get(key), 1)):
                if unplaced:
                    share = unplaced_share(unplaced)
                    self.unknown_records += 0 if share.amounts else sign
                    self._add(key[0], None, share, sign)

    def _count_steps_and_talks(
        self, steps: dict[Numbered, Step | None], talks: dict[Numbered, Talk | None], sign: int
    ) -> None:
        """Counts the changed steps and Talks. Subtracting an old one also forgets its cost and its verdict."""
        for key, step in steps.items():
            if step:
                attributes = self.attributes.of_talk(key[0], step.talk)
                share = step_share(key[0], step, self.costs.get(key), self.verdict(step), attributes.id)
                self._add(key[0], step.talk, share, sign)
                if sign < 0:
                    self.costs.pop(key, None)
                    self.verdicts.pop(step.id, None)
        for key, talk in talks.items():
            if talk:
                share = talk_share(key[0], talk, key in self.failed_talks, self.attributes.of_talk(*key).id)
                self._add(*key, share, sign)
                if sign < 0:
                    self.failed_talks.discard(key)

    def _count_streams(self, structure: Structure) -> None:
        """Counts the changed streams. A sub-agent has the attributes of its one Talk, the main stream the session's."""
        for name in {MAIN, *structure.streams.before, *(stream for stream, _ in self.changed_talks)}:
            new = structure.streams.get(name)
            attributes = self.attributes.of_session if name == MAIN else self.attributes.of_talk(name, 0)
            old, old_set = structure.streams.before.get(name, new), self._stream_sets.get(name, 0)
            if (old, old_set) == (new, attributes.id):
                continue
            self._stream_sets[name] = attributes.id
            self.streams.changed.add(name)
            for stream, set_id, sign in ((old, old_set, -1), (new, attributes.id, 1)):
                for share in stream_shares(self._pricer, stream, set_id) if stream else ():
                    self._add(name, None, share, sign)

    def _add(self, stream: str, talk: int | None, share: Share, sign: int) -> None:
        if share.amounts:
            self.streams.add(stream, share.amounts, sign)
            self.buckets.add(share.bucket, share.amounts, sign)
            if talk is not None:
                self.talks.add((stream, talk), share.amounts, sign)


def _steps_of(structure: Structure, talks: dict[Numbered, Any]) -> Iterator[tuple[Numbered, Step]]:
    for stream, number in talks:
        if talk := structure.talks.get((stream, number)):
            for seq in range(talk.first_seq, talk.last_seq + 1):
                if (step := structure.steps.get((stream, seq))) and step.talk == number:
                    yield (stream, seq), step
