"""The figures of one app, and the list of all apps. An app is a `service.name`, and a run is one of its Talks."""

import math
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from msgspec.structs import replace

from asz_collector.core.clock import is_plausible, now_ms, rfc3339
from asz_collector.core.errors import NotFound
from asz_collector.core.figures import is_cost_partial
from asz_collector.features.apps.types import App, Apps, Edge, Figures, NamedFigures, NamedRuns, PeriodFigures
from asz_collector.projections.attribute_sets import APP
from asz_collector.projections.histogram import RELATIVE_ERROR
from asz_collector.projections.period_sums import HOUR_MS
from asz_collector.projections.timings import RunKind
from asz_collector.queries.arguments import check_text
from asz_collector.queries.parameters import Filters
from asz_collector.queries.timings import Runs, runs_by
from asz_collector.queries.totals.grouped_sums import Sums
from asz_collector.queries.totals.groups import summed
from asz_collector.queries.totals.measures import MEASURES
from asz_collector.queries.totals.periods import DAY_HOURS, summed_by
from asz_collector.queries.view import View

MAX_PERIODS = 130
DAYS_DRAWN_BY_HOUR = 3

_COST = MEASURES["cost"].counters


def list_apps(view: View, filters: Filters) -> Apps:
    """Lists the apps, the one with the most runs first."""
    costs = _by_key(summed_by(view, filters, "app", _COST))
    found = [
        NamedFigures(name=name, **_figures(runs, costs[name]))
        for (name,), runs in runs_by(view, filters, RunKind.TALK, ["app"]).items()
        if name
    ]
    return {"apps": sorted(found, key=lambda it: (-it["runs"], it["name"]))}


def of_app(filters: Filters, name: str) -> Filters:
    check_text("app", name)
    others = (it for it in filters.values("attr") if it.partition("=")[0].strip() != APP)
    return replace(filters, attr=(*others, f"{APP}={name}"))


def app_figures(view: View, name: str, filters: Filters) -> App:
    filters, hours = of_app(filters, name), DAY_HOURS
    talks = runs_by(view, filters, RunKind.TALK, ["start", "app_version"])
    if not talks and not runs_by(view, of_app(Filters(), name), RunKind.TALK, ()):
        raise NotFound("no app has that name; `asz apps` lists them")
    days = [start for start, _ in talks if _is_plausible(start)]
    if days and max(days) - min(days) < DAYS_DRAWN_BY_HOUR * DAY_HOURS:
        hours = 1
        talks = runs_by(view, filters, RunKind.TALK, ["start", "app_version"], hours)
    costs = _by_key(summed_by(view, filters, "start", _COST, hours))
    by_version = defaultdict(list)
    for (_, version), runs in sorted(talks.items()):
        by_version[version].append(runs)
    width, periods = _periods(talks, costs, hours)
    nodes, edges = _graph(view, filters)
    return {
        "name": name,
        "totals": _figures(Runs.merged(talks.values()), [row for rows in costs.values() for row in rows]),
        "unit": "hour" if width == 1 else "day" if width == DAY_HOURS else "days",
        "periods": periods,
        "versions": [NamedRuns(name=key, **Runs.merged(runs).figures()) for key, runs in by_version.items() if key],
        "nodes": nodes,
        "edges": edges,
        "tools": _calls(view, filters, RunKind.TOOL),
        "models": _calls(view, filters, RunKind.MODEL),
        "percentile_error": RELATIVE_ERROR,
    }


def _is_plausible(hour: int) -> bool:
    """Says whether an hour can be charted.

    A run with a wrong clock counts in the totals, but would distort the axis.
    """
    return is_plausible(hour * HOUR_MS, now_ms())


def _periods(
    talks: dict[tuple[int, str], Runs], costs: dict[int, list[Sums]], hours: int
) -> tuple[int, list[PeriodFigures]]:
    """Returns every period from the first run to the last, and their width in hours."""
    dated = sorted(key for key in talks if _is_plausible(key[0]))
    if not dated:
        return hours, []
    first, end = dated[0][0], dated[-1][0] + hours
    width = hours * math.ceil((end - first) / (hours * MAX_PERIODS))
    runs, new_versions = defaultdict(list), defaultdict(list)
    seen = {version for start, version in dated if start == first}
    for start, version in dated:
        runs[(start - first) // width].append(talks[start, version])
        if version and version not in seen:
            new_versions[(start - first) // width].append(version)
        seen.add(version)
    periods = []
    for number, start in enumerate(range(first, end, width)):
        since, until = rfc3339(start * HOUR_MS), rfc3339((start + width) * HOUR_MS)
        period_costs = [row for hour in range(start, start + width, hours) for row in costs[hour]]
        figures = _figures(Runs.merged(runs[number]), period_costs)
        periods.append(PeriodFigures(since=since, until=until, new_versions=new_versions[number], **figures))
    return width, periods


def _graph(view: View, filters: Filters) -> tuple[list[NamedFigures], list[Edge]]:
    by_node: dict[str, list[Runs]] = defaultdict(list)
    followed: dict[tuple[str, str], int] = defaultdict(int)
    for (name, previous), runs in runs_by(view, filters, RunKind.NODE, ["name", "previous"]).items():
        by_node[name].append(runs)
        for source in filter(None, previous.split("\n")):
            followed[source, name] += runs.buckets.total()
    costs = _by_key(summed_by(view, filters, "node", _COST))
    nodes = [NamedFigures(name=name, **_figures(Runs.merged(runs), costs[name])) for name, runs in by_node.items()]
    edges = [Edge(source=source, target=target, runs=runs) for (source, target), runs in sorted(followed.items())]
    return sorted(nodes, key=_slowest_first), edges


def _calls(view: View, filters: Filters, kind: RunKind) -> list[NamedRuns]:
    found = (NamedRuns(name=name, **runs.figures()) for (name,), runs in runs_by(view, filters, kind).items())
    return sorted(found, key=_slowest_first)


def _slowest_first(it: NamedRuns | NamedFigures) -> tuple[int, str]:
    return -(it["p95_ms"] or 0), it["name"]


def _by_key(found: Iterable[Sums]) -> defaultdict[Any, list[Sums]]:
    rows = defaultdict(list)
    for row in found:
        rows[row.value].append(row)
    return rows


def _figures(runs: Runs, costs: list[Sums]) -> Figures:
    sums = summed(costs)
    return Figures(**runs.figures(), cost_usd=sums["cost_usd"], cost_is_lower_bound=is_cost_partial(sums))
