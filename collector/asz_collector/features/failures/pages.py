"""The page of recurring errors."""

from asz_collector.features.failures import groups
from asz_collector.features.failures.types import ErrorListing
from asz_collector.queries.parameters import Filters, Paging
from asz_collector.rendering.pages import Html, PageRequest, page
from asz_collector.rendering.responses import render_filtered

STEPS_IN_A_LIST, STEPS_OF_ONE = 5, 500


@page("/errors", ErrorListing, Filters, Paging)
def errors_page(request: PageRequest) -> Html:
    group = request.parameters(ErrorListing).group
    listing = ErrorListing(group=group, steps=STEPS_OF_ONE if group else STEPS_IN_A_LIST)
    paging = request.parameters(Paging)
    return render_filtered(
        request, "failures/errors.html", lambda it: groups.list_errors(request.view, it, listing, paging)
    )
