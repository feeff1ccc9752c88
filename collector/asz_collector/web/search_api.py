"""The routes that search."""

from asz_collector.queries import search
from asz_collector.queries.parameters import Filters
from asz_collector.queries.view import Json
from asz_collector.web.routing import JSON, Call, Routes

routes = Routes(JSON)


@routes.on("/api/search", search.Search, Filters, search.HitPaging)
def get_search(call: Call) -> Json:
    """Steps whose text holds every word and quoted phrase, newest first."""
    return search.search(call.view, call.query(search.Search), call.query(Filters), call.query(search.HitPaging))
