"""The routes that look across sessions for what was seen before."""

from asz_collector.features.failures import groups
from asz_collector.features.search import hits
from asz_collector.queries.parameters import Filters, Paging
from asz_collector.queries.view import Json
from asz_collector.web.routing import JSON, Call, Routes

routes = Routes(JSON)


@routes.on("/api/search", hits.Search, Filters, hits.HitPaging)
def get_search(call: Call) -> Json:
    """Steps that hold the words, or their starts or other forms; with no hit, `suggestions`."""
    return hits.search(call.view, call.query(hits.Search), call.query(Filters), call.query(hits.HitPaging))


@routes.on("/api/errors", groups.ErrorListing, Filters, Paging)
def get_errors(call: Call) -> Json:
    """Failed tool calls in groups of one message, the most frequent first, and apart from them a person's refusals."""
    return groups.list_errors(call.view, call.query(Filters), call.query(groups.ErrorListing), call.query(Paging))
