"""The routes that look across sessions for what was seen before."""

from asz_collector.queries import errors, search
from asz_collector.queries.parameters import Filters, Paging
from asz_collector.queries.view import Json
from asz_collector.web.routing import JSON, Call, Routes

routes = Routes(JSON)


@routes.on("/api/search", search.Search, Filters, search.HitPaging)
def get_search(call: Call) -> Json:
    """Steps that hold the words, or their starts or other forms; with no hit, `suggestions`."""
    return search.search(call.view, call.query(search.Search), call.query(Filters), call.query(search.HitPaging))


@routes.on("/api/errors", errors.ErrorListing, Filters, Paging)
def get_errors(call: Call) -> Json:
    """Failed tool calls in groups of one message, the most frequent first, and apart from them a person's refusals."""
    return errors.list_errors(call.view, call.query(Filters), call.query(errors.ErrorListing), call.query(Paging))
