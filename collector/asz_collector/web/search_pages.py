"""The pages of search and of recurring errors."""

from aiohttp import web

from asz_assembler.model import StepKind
from asz_collector.core.errors import AszError
from asz_collector.features.failures import groups
from asz_collector.features.search import hits
from asz_collector.queries.parameters import Filters, Paging
from asz_collector.queries.view import Json
from asz_collector.web.responses import part, render_filtered
from asz_collector.web.routing import HTML, Call, Routes

STEPS_IN_A_LIST, STEPS_OF_ONE = 5, 500

routes = Routes(HTML)


def _found(call: Call, filters: Filters) -> Json:
    wanted, paging = call.query(hits.Search), call.query(hits.HitPaging)
    if not (wanted.q.strip() or wanted.failed):
        return {}
    try:
        return hits.search(call.view, wanted, filters, paging)
    except AszError as error:
        return {"problem": str(error)}


@routes.on("/search", hits.Search, Filters, hits.HitPaging)
def search_page(call: Call) -> web.Response:
    kinds = [(it.value, it.replace("_", " ").capitalize()) for it in StepKind if it not in hits.WITHOUT_TEXT]
    wanted = call.query(hits.Search)
    return render_filtered(call, "search.html", lambda it: {"found": _found(call, it)}, wanted=wanted, kinds=kinds)


@routes.on("/parts/search", hits.Search, Filters, hits.HitPaging)
def search_part(call: Call) -> web.Response:
    return part("parts/search.html", "hits", _found(call, call.query(Filters)))


@routes.on("/errors", groups.ErrorListing, Filters, Paging)
def errors_page(call: Call) -> web.Response:
    group = call.query(groups.ErrorListing).group
    listing = groups.ErrorListing(group=group, steps=STEPS_OF_ONE if group else STEPS_IN_A_LIST)
    paging = call.query(Paging)
    return render_filtered(call, "recurring.html", lambda it: groups.list_errors(call.view, it, listing, paging))
