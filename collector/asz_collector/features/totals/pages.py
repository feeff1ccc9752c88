"""The dashboard, and the list behind each of its numbers."""

from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from asz_collector.queries import sessions
from asz_collector.queries.dashboard import dashboard, split_days
from asz_collector.queries.parameters import Filters, Paging
from asz_collector.queries.totals import breakdown
from asz_collector.queries.totals.measures import MEASURES
from asz_collector.rendering.charts import chart_of_days, split_chart
from asz_collector.rendering.filter_bar import filter_bar
from asz_collector.rendering.pages import Html, PageRequest, page
from asz_collector.rendering.responses import render, render_filtered

DEFAULT_PERIOD = "30 days"


class Chart(Struct, frozen=True, kw_only=True):
    measure: Literal["cost", "tokens", "talks", "tool_calls", "errors", "tool_errors", "active_ms"] = "cost"
    split: Literal["project", "model", "runtime"] | None = None
    all: bool = False  # With no dates, all time and not DEFAULT_PERIOD.


@page("/dashboard", Filters, Chart)
def dashboard_page(request: PageRequest) -> Html:
    bar, chart = filter_bar(request), request.parameters(Chart)
    if bar.problems:
        return render(request, "totals/dashboard.html", 400, filtering=bar)
    if not (chart.all or bar.filters.since or bar.filters.until):
        recent = replace(bar.filters, since=bar.periods[DEFAULT_PERIOD])
        if sessions.any_is_active(request.view, recent):
            bar.filters, bar.given["since"] = recent, str(recent.since)
    board, measure = dashboard(request.view, bar.filters, chart.measure), MEASURES[chart.measure]
    # Every link and form spells the period out, so that none falls back to the default.
    spelt_out = request.given | bar.given | {"all": "true"}
    days = chart_of_days(board["day"], measure, bar.filters)
    split = chart.split and split_chart(days, split_days(request.view, bar.filters, chart.measure, chart.split))
    context: dict[str, Any] = {"board": board, "measure": measure, "chart": days, "split": split}
    return render(request, "totals/dashboard.html", filtering=bar, given=spelt_out, **context)


@page("/breakdown", Filters, breakdown.CountedSessions, Paging)
def breakdown_page(request: PageRequest) -> Html:
    counted, paging = request.parameters(breakdown.CountedSessions), request.parameters(Paging)
    return render_filtered(
        request, "totals/breakdown.html", lambda filters: breakdown.by_session(request.view, filters, counted, paging)
    )
