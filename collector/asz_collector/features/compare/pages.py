"""The page that compares two groups of sessions."""

from asz_collector.core.errors import Ambiguous, BadRequest, NotFound
from asz_collector.features.compare import comparison, text
from asz_collector.features.compare.types import Sides
from asz_collector.queries.parameters import Filters
from asz_collector.queries.types import Json
from asz_collector.rendering.pages import Html, PageRequest, page
from asz_collector.rendering.responses import render_filtered


@page("/compare", Sides, Filters)
def comparison_page(request: PageRequest) -> Html:
    sides = request.parameters(Sides)

    def results(filters: Filters) -> Json:
        try:
            return {"found": comparison.compare(request.view, sides, filters)} if sides.a and sides.b else {}
        except (BadRequest, NotFound, Ambiguous) as error:
            return {"problem": str(error)}

    writers = {"written": text.written, "between": text.written_interval}
    return render_filtered(
        request, "compare/compare.html", results, sides=sides, offers=comparison.offers(request.view), **writers
    )
