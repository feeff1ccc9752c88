"""The dashboard, and the list behind each of its numbers."""

from typing import Literal

from aiohttp import web
from msgspec import Struct
from msgspec.structs import replace

from asz_collector.queries import sessions
from asz_collector.queries.dashboard import dashboard
from asz_collector.queries.parameters import Filters, Paging
from asz_collector.queries.totals import breakdown
from asz_collector.queries.totals.measures import MEASURES
from asz_collector.rendering.charts import chart_of_days
from asz_collector.web.filter_bar import filter_bar, given
from asz_collector.web.responses import render, render_filtered
from asz_collector.web.routing import HTML, Call, Routes

DEFAULT_PERIOD = "30 days"

routes = Routes(HTML)


class Chart(Struct, frozen=True, kw_only=True):
    measure: Literal["cost", "tokens", "talks", "tool_calls", "tool_errors", "active_ms"] = "cost"
    all: bool = False  # With no dates, all time and not DEFAULT_PERIOD.


@routes.on("/dashboard", Filters, Chart)
def dashboard_page(call: Call) -> web.Response:
    bar, chart = filter_bar(call), call.query(Chart)
    if bar.problems:
        return render(call, "dashboard.html", 400, filtering=bar)
    if not (chart.all or bar.filters.since or bar.filters.until):
        recent = replace(bar.filters, since=bar.periods[DEFAULT_PERIOD])
        if sessions.any_is_active(call.view, recent):
            bar.filters, bar.given["since"] = recent, str(recent.since)
    board, measure = dashboard(call.view, bar.filters, chart.measure), MEASURES[chart.measure]
    # Every link and form spells the period out, so that none falls back to the default.
    spelt_out = given(call) | bar.given | {"all": "true"}
    days = chart_of_days(board["day"], measure, bar.filters)
    return render(call, "dashboard.html", filtering=bar, given=spelt_out, board=board, measure=measure, chart=days)


@routes.on("/breakdown", Filters, breakdown.CountedSessions, Paging)
def breakdown_page(call: Call) -> web.Response:
    counted, paging = call.query(breakdown.CountedSessions), call.query(Paging)
    return render_filtered(
        call, "breakdown.html", lambda filters: breakdown.by_session(call.view, filters, counted, paging)
    )
