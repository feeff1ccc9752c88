"""The pages about many sessions: the index, search, the dashboard and the agents."""

from datetime import date, datetime, timedelta
from operator import itemgetter
from typing import Any, Literal

from aiohttp import web
from msgspec import Struct
from msgspec.structs import replace

from asz_assembler.model import StepKind
from asz_collector.core import figures
from asz_collector.core.errors import NotFound
from asz_collector.queries import agents, filter_values, search, sessions
from asz_collector.queries.dashboard import dashboard
from asz_collector.queries.parameters import Filters, Paging
from asz_collector.web.responses import page, part, render, render_filtered
from asz_collector.web.routing import HTML, Call, Routes

DEFAULT_DAYS = 30
MAX_OFFERED = 500

routes = Routes(HTML)


class Chart(Struct, frozen=True, kw_only=True):
    measure: Literal["cost", "tokens", "talks", "tool_calls", "tool_errors", "active_ms"] = "cost"
    all: bool = False  # All time, not the last `DEFAULT_DAYS`.


def _given(call: Call) -> dict[str, str]:
    return {key: value for key, value in call.request.query.items() if value}


def _filters_given(call: Call) -> dict[str, str]:
    return {key: value for key, value in _given(call).items() if key in Filters.__struct_fields__}


def _index(call: Call, filters: Filters) -> dict[str, Any]:
    listing, given = call.query(sessions.Listing), _given(call)
    narrowed = not given.keys() <= {"sort", "order", "cursor", "limit", "tz", "all"}
    # A filter has to show every session that it matches, not only the latest of each conversation.
    listing = replace(listing, fold=not narrowed)
    found = sessions.list_sessions(call.view, filters, listing, call.query(Paging))
    context = {"listing": listing, "given": given, "filters": _filters_given(call), "narrowed": narrowed}
    return {**found, **context, "local": call.services.local}


@routes.on("/", Filters, sessions.Listing, Paging)
def index_page(call: Call) -> web.Response:
    return render_filtered(call, "index.html", lambda filters: {"index": _index(call, filters)})


@routes.on("/parts/sessions", Filters, sessions.Listing, Paging)
def index_part(call: Call) -> web.Response:
    return part("parts/index.html", "table", _index(call, call.query(Filters)))


def _hits(call: Call) -> dict[str, Any]:
    wanted = call.query(search.Search)
    paging = call.query(search.HitPaging)
    found = search.search(call.view, wanted, call.query(Filters), paging) if wanted.q.strip() else {}
    return {**found, "wanted": wanted, "given": _given(call)}


@routes.on("/search", search.Search, Filters, search.HitPaging)
def search_page(call: Call) -> web.Response:
    return page("search.html", caller=call.caller, found=_hits(call), kinds=list(StepKind))


@routes.on("/parts/search", search.Search, Filters, search.HitPaging)
def search_part(call: Call) -> web.Response:
    return part("parts/search.html", "hits", _hits(call))


@routes.on("/dashboard", Filters, Chart)
def dashboard_page(call: Call) -> web.Response:
    filters, chart, given = call.query(Filters), call.query(Chart), _filters_given(call)
    today = datetime.now(filters.zone).date()
    if not (chart.all or filters.since or filters.until):
        since = (today - timedelta(days=DEFAULT_DAYS - 1)).isoformat()
        recent = replace(filters, since=since)
        if sessions.list_sessions(call.view, recent, sessions.Listing(), Paging(limit=1))["sessions"]:
            filters, given["since"] = recent, since
        else:
            chart = replace(chart, all=True)

    def amount(totals: dict[str, Any]) -> Any:
        return {**totals, "tokens": figures.tokens(totals), "cost": totals["cost_usd"]}[chart.measure] or 0

    return page(
        "dashboard.html",
        caller=call.caller,
        board=dashboard(call.view, filters, chart.measure),
        filters=given,
        chart=chart,
        amount=amount,
        field=itemgetter,
        days_ago=lambda days: (today - timedelta(days=days - 1)).isoformat(),
        day_after=lambda day: (date.fromisoformat(day) + timedelta(days=1)).isoformat(),
    )


@routes.on("/parts/filter-values/{name}")
def filter_values_part(call: Call) -> web.Response:
    if call.path["name"] not in filter_values.NAMES:
        raise NotFound("there is no such filter")
    return part("parts/filters.html", "options", filter_values.existing(call.view, call.path["name"])[:MAX_OFFERED])


@routes.on("/agents", Paging)
def agents_page(call: Call) -> web.Response:
    return render(call, "agents.html", **agents.list_agents(call.view, call.query(Paging)))
