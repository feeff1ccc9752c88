"""The pages about many sessions: the index and the agents."""

from typing import Any

from aiohttp import web
from msgspec.structs import replace

from asz_collector.core.errors import NotFound
from asz_collector.features.team import machines
from asz_collector.queries import filter_values, sessions
from asz_collector.queries.lookup import OF_STEPS
from asz_collector.queries.parameters import Filters, Paging
from asz_collector.web.filter_bar import given
from asz_collector.web.responses import part, render, render_filtered
from asz_collector.web.routing import HTML, Call, Routes

MAX_OFFERED = 500

routes = Routes(HTML)


def _index(call: Call, filters: Filters) -> dict[str, Any]:
    listing, asked = call.query(sessions.Listing), given(call)
    narrowed = not asked.keys() <= {"sort", "order", "cursor", "limit", "tz", "all"}
    # A filter has to show every session that it matches, not only the latest of each conversation.
    listing = replace(listing, fold=not narrowed)
    found = sessions.list_sessions(call.view, filters, listing, call.query(Paging))
    of_steps = {name: value for name, value in asked.items() if name in ("since", "until", "tz", *OF_STEPS)}
    context = {"listing": listing, "given": asked, "of_steps": of_steps, "narrowed": narrowed}
    return {**found, **context, "local": call.services.local}


@routes.on("/", Filters, sessions.Listing, Paging)
def index_page(call: Call) -> web.Response:
    return render_filtered(call, "index.html", lambda filters: {"index": _index(call, filters)})


@routes.on("/parts/sessions", Filters, sessions.Listing, Paging)
def index_part(call: Call) -> web.Response:
    return part("parts/index.html", "table", _index(call, call.query(Filters)))


@routes.on("/parts/filter-values/{name}")
def filter_values_part(call: Call) -> web.Response:
    if call.path["name"] not in filter_values.NAMES:
        raise NotFound("there is no such filter")
    return part("parts/filters.html", "options", filter_values.existing(call.view, call.path["name"])[:MAX_OFFERED])


@routes.on("/agents", Paging)
def agents_page(call: Call) -> web.Response:
    return render(call, "agents.html", **machines.list_agents(call.view, call.query(Paging)))
