"""Stores what each session's cost went to: its parts by hour, and the items that have a cost of their own."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from copy import copy
from typing import NamedTuple, Self

from sqlalchemy import Connection, Table

from asz_assembler.model import Step, StepKind, Stream
from asz_collector.dialects.commands import ContentReader
from asz_collector.dialects.without_text import ATTRIBUTE as TEXT_KEPT
from asz_collector.projections.attribute_sets import AttributeSets
from asz_collector.projections.base import Change, Projection, Row, Subject
from asz_collector.projections.context_split import UNEXPLAINED
from asz_collector.projections.period_sums import HOUR_MS
from asz_collector.projections.rules import Rules
from asz_collector.projections.short_text import one_line
from asz_collector.projections.stream_costs import Call, Sizes, StreamCosts
from asz_collector.projections.sums import Totals
from asz_collector.projections.tallies import step_bucket
from asz_collector.projections.totals import context_tokens
from asz_collector.store.schema.base import of_session
from asz_collector.store.schema.cost import cost_items, cost_parts

OUTPUT, PROVIDER_TOOLS = "output", "provider_tools"
PROMPT, CACHE_MISS, LONG_CONTEXT = "prompt", "cache_miss", "long_context"
# The estimate of what compacting would save assumes that it happens at this size, that the model writes a summary,
# and that the new context begins with the system prompt and this much that is summarised or read again.
LONG_CONTEXT_TOKENS, SUMMARY_TOKENS, RESTART_TOKENS = 100_000, 4000, 25_000

_Rows = dict[tuple[Table, Row], Row]


class _Filtered(NamedTuple):
    """The columns that filters select by."""

    branch: str
    model: str
    tool: str
    node: str
    attribute_set: int


class _Compaction(NamedTuple):
    """Simulates compacting one context whenever it passes LONG_CONTEXT_TOKENS."""

    step: Step  # The call at which it first did.
    peak: int = 0
    dropped: int = 0
    saving: float = 0


class _Batches:
    """Turns a stream's steps into rows, one batch of calls at a time."""

    def __init__(self, stream: str, costs: StreamCosts, attribute_set: Callable[[int], int]) -> None:
        self._stream, self._costs, self._attribute_set = stream, costs, attribute_set
        self._batch: tuple[int, int, _Filtered] | None = None  # Its first call, its hour and its filtered columns.
        self._sums: Counter[str] = Counter()
        self._talks: dict[int, tuple[Step, int]] = {}  # The first call and the cost of each Talk in the batch.
        self._compaction: _Compaction | None = None

    def __copy__(self) -> Self:
        other = object.__new__(type(self))
        vars(other).update(vars(self), _costs=copy(self._costs), _sums=copy(self._sums), _talks=copy(self._talks))
        return other

    def advance(self, step: Step, read: ContentReader, rows: _Rows) -> None:
        if step.kind is StepKind.BOUNDARY:
            self._add_compaction(rows)
            self._compaction = None
        elif step.kind is StepKind.MODEL_CALL and step.usage and not step.inherited:
            place = hour_of(step.time), self._filtered(step)
            if self._batch is None or self._batch[1:] != place:
                self.finish(rows)
                self._batch = step.seq, *place
        if (call := self._costs.advance(step, read)) and step.usage:
            costs = call.costs or {}
            self._sums.update(costs, output_tokens=step.usage.output or 0)
            first, cost = self._talks.get(step.talk, (step, 0))
            self._talks[step.talk] = first, cost + sum(costs.values())
            if call.miss:
                self._add_item(
                    rows, step, CACHE_MISS, call.miss.cause or "", "", call.miss.tokens, call.miss.extra_cost
                )
            self._simulate_compaction(step, call)

    def finish(self, rows: _Rows) -> None:
        """Adds the rows of the present batch. Rounding goes to its largest part, so the sum is that of its calls."""
        if self._batch is None:
            return
        tokens: Counter[str] = Counter()
        exact: defaultdict[str, float] = defaultdict(float)
        for held, new_tokens, new_cost in self._costs.context.take():
            tokens[held.key] += new_tokens
            exact[held.key] += new_cost
            for source in held.sources if held.step and new_tokens else ():
                assert held.step
                size, cost = round(held.entered * source.share), held.cost * source.share
                self._add_item(rows, held.step, source.kind, source.role, source.name, size, cost)
        sums, costs = self._sums, Counter({key: round(cost) for key, cost in exact.items()})
        largest = max(exact, key=exact.__getitem__, default=UNEXPLAINED)
        costs[largest] += sums["input"] + sums["cache_read"] + sums["cache_write"] - costs.total()
        tokens[OUTPUT], costs[OUTPUT], costs[PROVIDER_TOOLS] = sums["output_tokens"], sums["output"], sums["other"]
        first, hour, filtered = self._batch
        for key in (key for key in costs if tokens[key] or costs[key]):
            rows[cost_parts, (self._stream, first, key)] = (hour, *filtered, tokens[key], costs[key])
        for call, cost in self._talks.values():
            self._add_item(rows, call, PROMPT, "", "", 0, cost)
        self._add_compaction(rows)
        self._batch, self._sums, self._talks = None, Counter(), {}

    def _simulate_compaction(self, step: Step, call: Call) -> None:
        before = context_tokens(call.previous.usage) if call.previous and call.previous.usage else 0
        # One huge request is no context that has grown.
        if self._compaction is None and not call.size > LONG_CONTEXT_TOKENS >= before > call.size / 2:
            return
        first, peak, dropped, saving = self._compaction or _Compaction(step)
        read, write, uncached = call.bands
        restart = (self._costs.context.system_tokens or 0) + RESTART_TOKENS
        dropped = min(dropped, max(call.size - restart, 0))
        carrying = read.price or (write.price or uncached.price) / 10 ** bool(write.tokens)
        if (size := call.size - dropped) > max(LONG_CONTEXT_TOKENS, 1.5 * restart):
            output = (step.usage and step.usage.output) or 0
            summary = SUMMARY_TOKENS * call.costs["output"] / output if call.costs and output else 0
            saving -= size * carrying + summary + RESTART_TOKENS * (write.price or uncached.price)
            dropped += size - restart
        self._compaction = _Compaction(first, max(peak, call.size), dropped, saving + dropped * carrying)

    def _add_compaction(self, rows: _Rows) -> None:
        if found := self._compaction:
            self._add_item(rows, found.step, LONG_CONTEXT, "", "", found.peak, found.saving)

    def _add_item(
        self, rows: _Rows, step: Step, kind: str, role: str, name: str, size: int, cost: float | None
    ) -> None:
        rows[cost_items, _item_key(self._stream, step, kind, role, name)] = _item_values(
            step, self._attribute_set(step.talk), size, round(cost or 0)
        )

    def _filtered(self, step: Step) -> _Filtered:
        return _Filtered(*step_bucket(step, self._attribute_set(step.talk))[1:])


class _UsedSets:
    """Remembers the attribute set that the rows of each Talk were given."""

    def __init__(self, attributes: AttributeSets, stream: str) -> None:
        self._attributes, self._stream = attributes, stream
        self._used: dict[int, int] = {}

    def use(self, talk: int) -> int:
        self._used[talk] = used = self._attributes.of_talk(self._stream, talk).id
        return used

    def has_changed(self, talk: int) -> bool:
        return self._used.get(talk) not in (None, self._attributes.of_talk(self._stream, talk).id)


class _FollowedStream:
    """Follows a stream's costs. The steps before its last model call rarely change, so only that call is recomputed."""

    def __init__(self, subject: Subject, stream: Stream, sizes: Sizes) -> None:
        self._subject, self._name, self.kind = subject, stream.id, stream.kind
        costs = StreamCosts(stream, subject.structure.steps.get((stream.id, 0)), subject.rules.pricer, sizes)
        self._sets = _UsedSets(subject.tallies.attributes, stream.id)
        self._batches = _Batches(stream.id, costs, self._sets.use)
        self._next, self._searched, self._last_call = 0, 0, -1
        self._settled: _Rows = {}
        self._latest: _Rows = {}

    @property
    def keys(self) -> set[tuple[Table, Row]]:
        return {*self._settled, *self._latest}

    def is_outdated_by(self, seq: int, old: Step | None, new: Step | None) -> bool:
        """Says whether the stream has to be followed again from its start."""
        self._searched = min(self._searched, seq)
        if seq > self._last_call:
            return False
        if old is None or new is None or old.kind is not new.kind:
            return True
        return self._sets.has_changed(new.talk) or (seq < self._next and _billed_fields(old) != _billed_fields(new))

    def changes(self, stream: Stream, read: ContentReader) -> dict[tuple[Table, Row], Row | None]:
        steps = self._subject.structure.steps
        newest_first = (steps[self._name, seq] for seq in range(stream.steps - 1, self._searched - 1, -1))
        self._last_call = next((it.seq for it in newest_first if it.kind is StepKind.MODEL_CALL), self._last_call)
        self._searched = stream.steps
        settled: _Rows = {}
        for seq in range(self._next, self._last_call):
            self._batches.advance(steps[self._name, seq], read, settled)
        self._next = max(self._next, self._last_call)
        self._settled |= settled
        before, self._latest = self._latest, dict(self._reported(stream))
        if self._last_call >= 0:
            last = copy(self._batches)
            last.advance(steps[self._name, self._last_call], read, self._latest)
            last.finish(self._latest)
        touched = {*before, *settled, *self._latest}
        rows = {key: self._latest.get(key) or self._settled.get(key) for key in touched}
        return {key: row for key, row in rows.items() if row != before.get(key)}

    def _reported(self, stream: Stream) -> Iterator[tuple[tuple[Table, Row], Row]]:
        """Yields the usage that a runtime keeps only for the whole stream, which cannot be split."""
        attribute_set = self._subject.tallies.stream_columns(stream.id)[-1]
        for number, it in enumerate(stream.usage, 1):
            costs = self._subject.rules.pricer.cost_by_kind(it.model, it.usage, it.time, it.calls or 1) or {}
            place = hour_of(it.time), *_Filtered("", it.model or "", "", "", attribute_set)
            output = costs.get("output", 0)
            yield (cost_parts, (stream.id, -number, OUTPUT)), (*place, it.usage.output or 0, output)
            rest = context_tokens(it.usage), sum(costs.values()) - output
            yield (cost_parts, (stream.id, -number, UNEXPLAINED)), (*place, *rest)


class Cost(Projection):
    name, version = "cost", 1
    tables = (cost_parts, cost_items)
    may_wait = True  # Each model call changes the cost of everything that its context holds.

    def __init__(self, subject: Subject, connection: Connection, has_rows: bool) -> None:
        super().__init__(subject, connection, has_rows)
        self._sizes = Sizes(None)
        self._streams: dict[str, _FollowedStream] = {}
        self._uses: dict[tuple[str, int], list[Row]] = {}
        self._changed: set[str] = set()
        self._outdated: set[str] = set()
        self._unwritten: dict[tuple[Table, Row], Row | None] = {}

    @classmethod
    def settings(cls, rules: Rules) -> object:
        return Totals.settings(rules)

    def project(self, change: Change) -> None:
        structure, tallies = self.subject.structure, self.subject.tallies
        for (table, key), row in self._unwritten.items():
            change.rows[table][key] = row
        self._unwritten = {}
        self._changed.update(structure.streams.before, tallies.streams.changed, (it for it, _ in tallies.changed_steps))
        self._outdated.update(self._outdated_streams())
        has_text = all(key != TEXT_KEPT for key, _ in structure.facts.attributes)
        if (structure.facts.cwd, has_text) != (self._sizes.folder, self._sizes.has_text):
            self._sizes, self._outdated = Sizes(structure.facts.cwd, has_text), set(self._streams)
        if change.put_off:
            self._measure_texts(change)
        else:
            self._follow_streams(change)
        self._count_uses(change)
        if change.is_stored:
            self._unwritten = self._differences_from_stored(change)

    def _measure_texts(self, change: Change) -> None:
        """Measures new texts while they are in memory. Later each would take a query."""
        for step in filter(None, map(self.subject.structure.steps.get, self.subject.tallies.changed_steps)):
            for ref in filter(None, (step.content, step.result)):
                self._sizes.of(ref, change.texts.content)

    def _differences_from_stored(self, change: Change) -> dict[tuple[Table, Row], Row | None]:
        """A collector that put rows off may have stopped before it wrote them."""
        found: dict[tuple[Table, Row], Row | None] = {}
        for table in self.tables:
            width, current = len(table.primary_key), change.rows[table]
            rows = change.connection.execute(table.select().where(of_session(table, self.subject.key)))
            stored = {tuple(row[2:width]): tuple(row[width:]) for row in rows}
            found |= {
                (table, key): current.get(key) for key in {*stored, *current} if stored.get(key) != current.get(key)
            }
        return found

    def _follow_streams(self, change: Change) -> None:
        structure, changed, outdated = self.subject.structure, self._changed, self._outdated
        self._changed, self._outdated = set(), set()
        for name in outdated:
            for table, key in self._streams.pop(name).keys:
                change.rows[table][key] = None
        for stream in filter(None, map(structure.streams.get, changed | outdated)):
            if stream.id not in self._streams:
                self._streams[stream.id] = _FollowedStream(self.subject, stream, self._sizes)
            for (table, key), row in self._streams[stream.id].changes(stream, change.texts.content).items():
                change.rows[table][key] = row

    def _outdated_streams(self) -> Iterator[str]:
        structure = self.subject.structure
        for name in structure.streams.before.keys() & self._streams.keys():
            if name not in structure.streams or structure.streams[name].kind is not self._streams[name].kind:
                yield name
        for (name, seq), old in self.subject.tallies.changed_steps.items():
            if name in self._streams and self._streams[name].is_outdated_by(seq, old, structure.steps.get((name, seq))):
                yield name

    def _count_uses(self, change: Change) -> None:
        """Counts each call of a skill or an MCP server, and each time that a skill's text was loaded."""
        steps, tallies, rows = self.subject.structure.steps, self.subject.tallies, change.rows[cost_items]
        for place in tallies.changed_steps.keys() & self._uses.keys():
            rows.update(dict.fromkeys(self._uses.pop(place)))
        for place in tallies.changed_steps:
            step = steps.get(place)
            if not (step and step.content and (step.request or step.kind is StepKind.INJECTED)) or step.inherited:
                continue
            for item in self._sizes.of(step.content, change.texts.content).setup:
                if item.role != "listed" and item.kind != "hook":
                    role = "loaded" if item.role == "text" else "failed" if tallies.verdict(step).failure else "called"
                    key = _item_key(place[0], step, item.kind, role, item.name)
                    rows[key] = _item_values(step, tallies.attributes.of_talk(place[0], step.talk).id, 0, 0)
                    self._uses.setdefault(place, []).append(key)


def hour_of(time: int | None) -> int:
    return -1 if time is None else time // HOUR_MS


def _item_key(stream: str, step: Step, kind: str, role: str, name: str) -> Row:
    return stream, step.id, kind, role, one_line(name, 300)


def _item_values(step: Step, attribute_set: int, size: int, cost: int) -> Row:
    time = -1 if step.time is None else step.time
    return step.talk, time, *step_bucket(step, attribute_set)[1:], size, cost


def _billed_fields(step: Step) -> tuple[object, ...]:
    place = step.id, step.talk, step.epoch, step.time, step.branch, step.node, step.within, step.inherited
    return place, step.name, step.model, step.usage, step.request, step.content, step.result
