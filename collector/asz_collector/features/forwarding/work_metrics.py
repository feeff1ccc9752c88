"""Metrics about the agents' work. They are counted in the store, as one more destination of the same spans.

So each span counts once with any number of collectors, and a rebuild counts nothing again.
"""

from bisect import bisect_left
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import NamedTuple

import msgspec
from msgspec import Struct
from sqlalchemy import Connection, select

from asz_assembler.model import TalkKind
from asz_assembler.records import Qualification
from asz_collector.access.teams import owners_by_team
from asz_collector.core.clock import now_ms
from asz_collector.core.counters import NANO
from asz_collector.core.settings import Settings
from asz_collector.dialects.otel.forwarded import SpanKind
from asz_collector.features.forwarding.encoding import error_type, operation_name
from asz_collector.features.forwarding.forwarder import Delivered, Forwarder
from asz_collector.features.forwarding.progress import Ledger
from asz_collector.features.forwarding.spans import WorkSpan
from asz_collector.features.forwarding.structure import SessionStructure
from asz_collector.projections.totals import context_tokens, is_tool_call
from asz_collector.projections.verdicts import FailureKind
from asz_collector.queries.parameters import Filters
from asz_collector.store import bodies
from asz_collector.store.base import Store
from asz_collector.store.schema.forwarding import work_metrics

# A Talk that ended more than `idle_gap` plus this long ago is not counted, since old history would show as a spike.
LATE_SECONDS = 1200
# Nor are steps that are older than this, in a Talk that is resumed.
OLDEST_STEP_MS = 86_400_000
MAX_GROUPS = 200  # Combinations of runtime, model, app and team.
OTHER = "other"
SPANS_PER_COMMIT = 2000

_GROUP_LABELS = ("runtime", "gen_ai.request.model", "app", "team")
_FAILURE_KINDS = {
    SpanKind.TOOL: (FailureKind.TOOL, FailureKind.TEST),
    SpanKind.MODEL_CALL: (FailureKind.MODEL,),
    SpanKind.TALK: (FailureKind.NODE,),
}


class Metric(NamedTuple):
    name: str  # As OTLP has it.
    prometheus_name: str
    unit: str
    description: str
    bounds: tuple[float, ...] = ()  # Of a histogram's buckets. Without any, it is a counter.


TOKEN_USAGE = Metric(
    "gen_ai.client.token.usage",
    "gen_ai_client_token_usage",
    "{token}",
    "Tokens of a model call. Input includes cached tokens.",
    tuple(4**power for power in range(14)),
)
DURATION = Metric(
    "gen_ai.client.operation.duration",
    "gen_ai_client_operation_duration_seconds",
    "s",
    "Duration of a model call, tool call, graph node or Talk, where the runtime measured it.",
    tuple(2**power / 100 for power in range(18)),
)
CACHED_TOKENS = Metric(
    "asz.cached_tokens", "asz_cached_tokens", "{token}", "Input tokens read from or written to a cache."
)
COST = Metric("asz.cost", "asz_cost_usd", "{USD}", "Estimated cost of model calls in US dollars.")
UNPRICED = Metric(
    "asz.calls_without_cost", "asz_calls_without_cost", "{call}", "Model calls with no usage or no price."
)
OPERATIONS_DONE = Metric(
    "asz.operations", "asz_operations", "{operation}", "Model requests, tool calls, graph nodes and Talks."
)
FAILURES = Metric(
    "asz.failures", "asz_failures", "{failure}", "Failed tool calls, test runs, model requests and nodes."
)
FAILED_TALKS = Metric("asz.failed_talks", "asz_failed_talks", "{talk}", "Talks that ended in a crash or a model error.")
METRICS = {
    it.name: it
    for it in (TOKEN_USAGE, DURATION, CACHED_TOKENS, COST, UNPRICED, OPERATIONS_DONE, FAILURES, FAILED_TALKS)
}

Labels = tuple[tuple[str, str], ...]


class Series(Struct, array_like=True):
    started: int
    sum: float = 0
    buckets: list[int] = []  # Not cumulative. The last is for values above every bound.

    def observe(self, metric: Metric, value: float) -> None:
        self.sum += value
        if metric.bounds:
            self.buckets = self.buckets or [0] * (len(metric.bounds) + 1)
            self.buckets[bisect_left(metric.bounds, value)] += 1


def stored_series(connection: Connection) -> dict[tuple[Metric, Labels], Series]:
    rows = connection.execute(select(work_metrics).order_by(*work_metrics.primary_key))
    return {
        (METRICS[row.name], msgspec.json.decode(row.labels, type=Labels)): bodies.decode(Series, row.body)
        for row in rows
        if row.name in METRICS
    }


def metrics_counter(store: Store, settings: Settings) -> Forwarder:
    ledger = Ledger(store, "(metrics about the work)")
    ledger.register()
    return Forwarder(settings, ledger, Filters(since=f"{settings.idle_gap + LATE_SECONDS:.0f}s"), _MetricsSink(store))


class _MetricsSink(NamedTuple):
    store: Store

    def opened(self) -> AbstractContextManager[None]:
        return nullcontext()

    def batch(self) -> "_MetricsBatch":
        return _MetricsBatch(self.store)


class _MetricsBatch:
    def __init__(self, store: Store) -> None:
        self._store, self._spans = store, 0
        self._observed: list[tuple[Metric, Labels, Labels, float]] = []
        self._teams: dict[str, str] | None = None

    def add(self, session: SessionStructure, span: WorkSpan) -> bool:
        if span.end >= now_ms() - OLDEST_STEP_MS:
            app = dict(span.place.main.talk.attributes).get("service.name", "")
            values = session.row.runtime, _model(span) or "", app, self._team(session)
            group = tuple(zip(_GROUP_LABELS, values, strict=True))
            self._observed += ((metric, group, labels, value) for metric, labels, value in _observations(span))
        self._spans += 1
        return self._spans < SPANS_PER_COMMIT

    def _team(self, session: SessionStructure) -> str:
        """Returns the owner's team.

        Someone in several teams counts for the first by name, so that sums over teams are right.
        """
        if self._teams is None:
            by_team = reversed(owners_by_team(session.connection).items())
            self._teams = {owner: team for team, owners in by_team for owner in owners}
        return self._teams.get(session.row.owner, "")

    def deliver(self) -> Delivered:
        return Delivered(self._spans)

    def commit(self, connection: Connection) -> None:
        if not self._observed:
            return
        stored, changed = stored_series(connection), {}
        groups = {labels[: len(_GROUP_LABELS)] for _, labels in stored}
        for metric, group, labels, value in self._observed:
            if group not in groups and len(groups) >= MAX_GROUPS:
                group = tuple((name, OTHER) for name in _GROUP_LABELS)
            groups.add(group)
            key = (metric, group + labels)
            if key not in stored:
                stored[key] = Series(now_ms())
            changed[key] = stored[key]
            changed[key].observe(metric, value)
        rows = [
            (metric.name, msgspec.json.encode(labels).decode(), bodies.encode(it))
            for (metric, labels), it in changed.items()
        ]
        self._store.put(connection, work_metrics, rows)


def _model(span: WorkSpan) -> str | None:
    if span.reported:
        return span.reported.model
    if span.step and span.kind in (SpanKind.MODEL_CALL, SpanKind.MODEL_ERROR):
        return span.step.name if span.kind is SpanKind.MODEL_CALL else span.step.model
    return None


def _observations(span: WorkSpan) -> Iterator[tuple[Metric, Labels, float]]:
    # A zero makes the series exist, since Prometheus sees no increase in one that begins at 1.
    for kind in {*_FAILURE_KINDS.get(span.kind, ()), *filter(None, [span.failure])}:
        yield FAILURES, (("kind", str(kind)),), int(span.failure == kind)
    if (operation := _operation(span)) is None:
        return
    named: Labels = (("gen_ai.operation.name", operation),)
    if span.kind is not SpanKind.USAGE:
        yield OPERATIONS_DONE, named, 1
    if span.kind is SpanKind.TALK:
        yield FAILED_TALKS, (), int(span.failed)
    if span.is_measured:
        yield DURATION, (*named, ("error.type", error_type(span) or "")), (span.end - span.start) / 1000
    if span.kind in (SpanKind.MODEL_CALL, SpanKind.USAGE):
        yield from _usage_observations(span, named)


def _operation(span: WorkSpan) -> str | None:
    """Returns a span's operation.

    As in the totals, a sub-agent is not a Talk, and a script's command is not a tool call.
    """
    if span.kind is SpanKind.TALK and (span.talk.talk.kind is not TalkKind.PROMPT or span.talk.talk.inherited):
        return None
    if span.kind is SpanKind.TOOL and not (span.step and is_tool_call(span.step)):
        return None
    return "graph_node" if span.kind is SpanKind.NODE else operation_name(span)


def _usage_observations(span: WorkSpan, named: Labels) -> Iterator[tuple[Metric, Labels, float]]:
    usage = span.reported.usage if span.reported else span.step.usage if span.step else None
    is_reported_later = span.step is not None and span.step.usage_qualification is Qualification.OBSERVED_REPORT_ONLY
    yield UNPRICED, (), int(span.cost is None and not is_reported_later)
    if span.cost is not None:
        yield COST, (), span.cost / NANO
    if usage:
        yield TOKEN_USAGE, (*named, ("gen_ai.token.type", "input")), context_tokens(usage)
        yield TOKEN_USAGE, (*named, ("gen_ai.token.type", "output")), usage.output or 0
        yield CACHED_TOKENS, (("cache", "read"),), usage.cache_read or 0
        yield CACHED_TOKENS, (("cache", "write"),), usage.cache_write or 0
