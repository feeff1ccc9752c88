"""The page of failures, by their cause."""

from msgspec.structs import replace

from asz_collector.features.failures import groups, text
from asz_collector.features.failures.types import ErrorListing
from asz_collector.queries.arguments import parse
from asz_collector.queries.parameters import Filters, Paging
from asz_collector.rendering.pages import Html, PageRequest, page
from asz_collector.rendering.responses import render_filtered

STEPS_IN_A_LIST, STEPS_OF_ONE = 5, 500


@page("/errors", ErrorListing, Filters, Paging)
def errors_page(request: PageRequest) -> Html:
    listing = parse(ErrorListing, {"all": False, **request.arguments})
    listing = replace(listing, steps=STEPS_OF_ONE if listing.group else STEPS_IN_A_LIST)
    paging = request.parameters(Paging)
    return render_filtered(
        request,
        "failures/errors.html",
        lambda it: groups.list_errors(request.view, it, listing, paging),
        where=text.where,
        detail=text.detail,
        kind_names=text.KIND_NAMES,
    )
