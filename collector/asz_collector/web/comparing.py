"""The route and the page that compare two groups of sessions."""

from aiohttp import web

from asz_collector.core.errors import Ambiguous, BadRequest, NotFound
from asz_collector.features.compare import comparison
from asz_collector.queries.parameters import Filters
from asz_collector.queries.view import Json
from asz_collector.web.responses import render_filtered
from asz_collector.web.routing import HTML, JSON, Call, Routes

routes = Routes(JSON)


@routes.on("/api/compare", comparison.Sides, Filters)
def get_comparison(call: Call) -> Json:
    """Two groups of sessions, or two sessions: each measure per session, and an interval of the difference."""
    return comparison.compare(call.view, call.query(comparison.Sides), call.query(Filters))


@routes.on("/compare", comparison.Sides, Filters, media_type=HTML)
def comparison_page(call: Call) -> web.Response:
    sides = call.query(comparison.Sides)

    def results(filters: Filters) -> Json:
        try:
            return {"found": comparison.compare(call.view, sides, filters)} if sides.a and sides.b else {}
        except (BadRequest, NotFound, Ambiguous) as error:
            return {"problem": str(error)}

    writers = {"written": comparison.written, "between": comparison.written_interval}
    return render_filtered(call, "compare.html", results, sides=sides, offers=comparison.offers(call.view), **writers)
