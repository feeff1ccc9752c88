"""Counts runs, failures, retries and percentiles of duration, for Talks, nodes, tools and models."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from msgspec.structs import replace
from sqlalchemy import BigInteger, ColumnElement, case, cast, exists, func, literal, select

from asz_collector.projections.histogram import percentile
from asz_collector.projections.period_sums import HOUR_MS
from asz_collector.projections.timings import RunKind
from asz_collector.queries.lookup import session_conditions, step_conditions
from asz_collector.queries.parameters import Filters
from asz_collector.queries.totals.partial_buckets import Period
from asz_collector.queries.totals.periods import DAY_HOURS, period_start, split
from asz_collector.queries.totals.types import RunFigures
from asz_collector.queries.view import View
from asz_collector.store.schema.base import same_session
from asz_collector.store.schema.structure import sessions
from asz_collector.store.schema.timings import period_timings, timings
from asz_collector.store.sql import AnyRow


@dataclass
class Runs:
    """A histogram of durations, with the counts of failures and retries."""

    buckets: Counter[int] = field(default_factory=Counter)
    failures: int = 0
    retries: int = 0

    @classmethod
    def merged(cls, parts: Iterable["Runs"]) -> Self:
        whole = cls()
        for part in parts:
            whole.buckets.update(part.buckets)
            whole.failures += part.failures
            whole.retries += part.retries
        return whole

    def figures(self, runs: int | None = None, failures: int | None = None) -> RunFigures:
        """Returns the figures. Only timed tool and model calls are stored as runs, so callers pass those counts in."""
        runs = self.buckets.total() if runs is None else runs
        failures = self.failures if failures is None else failures
        return RunFigures(
            runs=runs,
            failures=failures,
            failure_rate=round(failures / runs, 4) if runs else None,
            retries=self.retries,
            p50_ms=percentile(self.buckets, 50),
            p95_ms=percentile(self.buckets, 95),
        )


def runs_by(
    view: View, filters: Filters, kind: RunKind, by: Sequence[str] = ("name",), hours: int = DAY_HOURS
) -> defaultdict[tuple[Any, ...], Runs]:
    """Groups runs `by` app, app_version, name, previous or start (the hour in which a span of `hours` begins)."""
    found: defaultdict[tuple[Any, ...], Runs] = defaultdict(Runs)
    for *key, bucket, runs, failures, retries in _counts(view, filters, kind, by, hours):
        group = found[tuple(key)]
        group.buckets[bucket] += runs
        group.failures += failures
        group.retries += retries
    return found


def selected_runs(view: View, filters: Filters, kind: RunKind, period: Period | None) -> list[ColumnElement[bool]]:
    """Returns the filters as conditions on `timings`."""
    conditions = [view.visible(timings), timings.c.kind == kind.value, *step_conditions(filters, timings)]
    if len(of_sessions := session_conditions(view, replace(filters, attr=None))) > 1:
        conditions.append(exists().where(same_session(sessions, timings), *of_sessions))
    return [*conditions, timings.c.time >= period.since, timings.c.time < period.until] if period else conditions


def _counts(view: View, filters: Filters, kind: RunKind, by: Sequence[str], hours: int) -> Iterator[AnyRow]:
    parts = split(view, filters, period_timings, hours)
    if parts:
        column = period_timings.c
        keys = [*(period_start(column.start, hours) if it == "start" else column[it] for it in by), column.bucket]
        sums = (cast(func.sum(column[name]), BigInteger) for name in ("runs", "failures", "retries"))
        query = select(*keys, *sums).where(*parts.whole, column.kind == kind.value)
        yield from view.connection.execute(query.group_by(*keys))
    for period in parts.ends if parts else [Period.of(filters)]:
        column, zero = timings.c, literal(0, literal_execute=True)
        hour = case((column.time < zero, column.time), else_=column.time // literal(HOUR_MS, literal_execute=True))
        keys = [*(period_start(hour, hours) if it == "start" else column[it] for it in by), column.bucket]
        query = select(*keys, func.count(), func.count().filter(column.failed), func.count().filter(column.retry))
        yield from view.connection.execute(query.where(*selected_runs(view, filters, kind, period)).group_by(*keys))
