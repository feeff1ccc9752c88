"""Works out the columns and the axes of a chart of days."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import date, timedelta
from itertools import groupby
from typing import Any, NamedTuple

from msgspec.structs import replace

from asz_collector.queries.dashboard import plausible_days
from asz_collector.queries.parameters import Filters
from asz_collector.queries.totals.measures import Measure

MAX_COLUMNS = 130
LABELS = 5
COLOURS = 5  # Further values of a split chart share one more.
_MINUTE_MS = 60_000


class Column(NamedTuple):
    label: str
    title: str
    sums: Mapping[str, Any]
    period: Mapping[str, str | None]  # The filters that select just what it counts.
    days: Sequence[str] = ()


class Chart(NamedTuple):
    unit: str
    columns: list[Column]
    ticks: list[float]
    labelled: range
    outside: list[Column]  # What a wrong clock has dated, which would leave no room for the rest.


def chart_of_days(days: Sequence[Mapping[str, Any]], measure: Measure, filters: Filters) -> Chart:
    """Builds a chart from every day of a period, in order. A long period is drawn in weeks or months."""
    first, last = plausible_days()
    drawn = [it for it in days if first <= date.fromisoformat(it["key"]) <= last]
    unit = "day" if len(drawn) <= MAX_COLUMNS else "week" if len(drawn) <= 7 * MAX_COLUMNS else "month"

    def start(day: Mapping[str, Any]) -> date:
        it = date.fromisoformat(day["key"])
        return it if unit == "day" else it - timedelta(days=it.weekday() if unit == "week" else it.day - 1)

    columns = [_column(list(held), measure, filters) for _, held in groupby(drawn, start)]
    early = [it for it in days if it["key"] < first.isoformat()]
    late = [it for it in days if it["key"] > last.isoformat()]
    outside = [_column(held, measure, filters) for held in (early, late) if held]
    top = max((measure.amount(it.sums) for it in columns), default=0)
    step = max(math.ceil(len(columns) / LABELS), 1)
    labelled = range(step // 2, len(columns), step)
    return Chart(unit, columns, _ticks(top, measure), labelled, [it for it in outside if measure.concerns(it.sums)])


class Split(NamedTuple):
    names: list[str | None]  # The largest values, each with a colour of its own.
    has_others: bool
    stacks: list[list[float]]  # For each column, the amount of each name, and last that of the others.


def split_chart(chart: Chart, days: Mapping[str | None, Mapping[str | None, float]]) -> Split:
    whole: Counter[str | None] = Counter()
    columns: list[Counter[str | None]] = [Counter() for _ in chart.columns]
    for column, amounts in zip(chart.columns, columns, strict=True):
        for day in column.days:
            amounts.update(days.get(day, {}))
        whole.update(amounts)
    names = [name for name, _ in (+whole).most_common(COLOURS)]
    stacks: list[list[float]] = [
        [*(it[name] for name in names), sum(amount for name, amount in it.items() if name not in names)]
        for it in columns
    ]
    return Split(names, len(+whole) > len(names), stacks)


def _column(days: Sequence[Mapping[str, Any]], measure: Measure, filters: Filters) -> Column:
    first, last = (date.fromisoformat(days[end]["key"]) for end in (0, -1))
    sums = {name: sum(day[name] or 0 for day in days) for name in ("cost_usd", *measure.counters) if name in days[0]}
    title = f"{first.day} {first:%b %Y}" + (f" to {last.day} {last:%b %Y}" if last != first else "")
    label = f"{first:%b %Y}" if len(days) > 7 else f"{first.day} {first:%b %Y}"
    if not measure.concerns(sums):
        return Column(label, title, sums, {})
    since, until = clipped(filters, first.isoformat(), (last + timedelta(days=last < date.max)).isoformat())
    return Column(label, title, sums, {"since": since, "until": until}, [it["key"] for it in days])


def clipped(filters: Filters, since: str | None, until: str | None) -> tuple[str | None, str | None]:
    """Returns the part of a column's period that the filters select, since their period can begin or end within it."""
    own = replace(filters, since=since, until=until)
    since = filters.since if filters.since and (filters.since_ms or 0) > (own.since_ms or 0) else own.since
    until = filters.until if filters.until and (filters.until_ms or 0) < (own.until_ms or 0) else own.until
    return since, until


def _ticks(top: float, measure: Measure) -> list[float]:
    unit = 0.01 if measure.key == "cost" else 1
    if measure.key == "active_ms":
        unit = next((it for it in (60 * _MINUTE_MS, _MINUTE_MS) if top >= 2 * it), 1000)
    return round_ticks(top, unit)


def round_ticks(top: float, unit: float) -> list[float]:
    """Returns ticks from 0 to `top` or a little above, in at most four round multiples of `unit`."""
    least = max(top / unit / 4, 1)
    power = 10 ** math.floor(math.log10(least))
    step = unit * next(power * it for it in (1, 2, 5, 10) if power * it >= least)
    return [step * number for number in range(max(math.ceil(top / step), 1) + 1)]
