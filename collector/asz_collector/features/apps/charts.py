"""The charts of an app over time."""

import math
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import NamedTuple

from asz_collector.core import figures
from asz_collector.features.apps.text import cost
from asz_collector.features.apps.types import App, PeriodFigures
from asz_collector.queries.parameters import Filters
from asz_collector.rendering.charts import LABELS, clipped, round_ticks

Bars = list[tuple[str, float]]
"""The class and the amount of each bar of a column. Later ones are drawn over earlier ones."""


class Column(NamedTuple):
    period: PeriodFigures
    label: str
    text: str
    bars: Bars
    since: str | None  # With `until`, the filters that select its runs.
    until: str | None
    names_version: bool  # There is room for the name of its new version.


class Chart(NamedTuple):
    id: str
    title: str
    legend: str
    sort: str  # The order of the runs that a column leads to.
    columns: list[Column]
    ticks: list[tuple[float, str]]
    labelled: range


class _Series(NamedTuple):
    id: str
    title: str
    legend: str
    sort: str
    unit: float  # The smallest step between ticks.
    written: Callable[[float], str]
    bars: Callable[[PeriodFigures], Bars]
    text: Callable[[PeriodFigures], str]


_SERIES = (
    _Series(
        id="runs",
        title="Runs",
        legend="Failed runs in red",
        sort="newest",
        unit=1,
        written=figures.compact,
        bars=lambda it: [("", it["runs"]), ("failed", it["failures"])],
        text=lambda it: f"{figures.counted(it['runs'], 'run')}, {it['failures']:,} failed",
    ),
    _Series(
        id="failure-rate",
        title="Failure rate",
        legend="",
        sort="failed",
        unit=0.01,
        written="{:.0%}".format,
        bars=lambda it: [("failed", it["failure_rate"] or 0)],
        text=lambda it: f"{figures.percent(it['failure_rate'])} of {figures.counted(it['runs'], 'run')}",
    ),
    _Series(
        id="latency",
        title="Latency",
        legend="Median, and the 95th percentile in a lighter shade",
        sort="slowest",
        unit=1,
        written=figures.latency,
        bars=lambda it: [("tail", it["p95_ms"] or 0), ("", it["p50_ms"] or 0)],
        text=lambda it: f"median {figures.latency(it['p50_ms'])}, 95th percentile {figures.latency(it['p95_ms'])}",
    ),
    _Series(
        id="cost",
        title="Estimated cost",
        legend="",
        sort="newest",
        unit=0.01,
        written=figures.dollars,
        bars=lambda it: [("", it["cost_usd"] or 0)],
        text=cost,
    ),
)


def charts(app: App, filters: Filters) -> list[Chart]:
    periods = app["periods"]
    labels = [_label(it, app["unit"]) for it in periods]
    bounds = [clipped(filters, it["since"], it["until"]) for it in periods]
    step = max(math.ceil(len(periods) / LABELS), 1)
    named = _with_room(periods)
    drawn = []
    for series in _SERIES if periods else ():
        columns = [
            Column(period, labels[at], series.text(period), series.bars(period), *bounds[at], at in named)
            for at, period in enumerate(periods)
        ]
        top = max(amount for column in columns for _, amount in column.bars)
        ticks = [(tick, series.written(tick)) for tick in round_ticks(top, series.unit)]
        labelled = range(step // 2, len(periods), step)
        drawn.append(Chart(series.id, series.title, series.legend, series.sort, columns, ticks, labelled))
    return drawn


def _label(period: PeriodFigures, unit: str) -> str:
    start = datetime.fromisoformat(period["since"] or "")
    return f"{start.day} {start:%b %H:%M}" if unit == "hour" else f"{start.day} {start:%b}"


def _with_room(periods: Sequence[PeriodFigures]) -> set[int]:
    """Returns the periods whose new version gets a label. Where labels would overlap, the later one wins."""
    named: list[int] = []
    for at in reversed(range(len(periods))):
        if periods[at]["new_versions"] and (not named or named[-1] - at >= len(periods) / LABELS):
            named.append(at)
    return set(named)
