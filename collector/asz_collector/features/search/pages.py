"""The search page, and the hits that the search box fetches."""

from collections.abc import Mapping

from asz_assembler.model import StepKind
from asz_collector.core.errors import AszError
from asz_collector.features.search import hits
from asz_collector.features.search.types import HitPaging, Search
from asz_collector.queries.parameters import Filters
from asz_collector.rendering.pages import Html, PageRequest, page
from asz_collector.rendering.responses import part, render_filtered


def _found(request: PageRequest, filters: Filters) -> Mapping[str, object]:
    wanted, paging = request.parameters(Search), request.parameters(HitPaging)
    if not (wanted.q.strip() or wanted.failed):
        return {}
    try:
        return hits.search(request.view, wanted, filters, paging)
    except AszError as error:
        return {"problem": str(error)}


@page("/search", Search, Filters, HitPaging)
def search_page(request: PageRequest) -> Html:
    kinds = [(it.value, it.replace("_", " ").capitalize()) for it in StepKind if it not in hits.WITHOUT_TEXT]
    wanted = request.parameters(Search)
    return render_filtered(
        request, "search/search.html", lambda it: {"found": _found(request, it)}, wanted=wanted, kinds=kinds
    )


@page("/parts/search", Search, Filters, HitPaging)
def search_part(request: PageRequest) -> Html:
    return part("search/hits.html", "hits", _found(request, request.parameters(Filters)))
