"""The tab with a session's annotations."""

from msgspec import Struct

from asz_collector.rendering.pages import Html, PageRequest, page
from asz_collector.rendering.responses import render_tab


class Place(Struct, frozen=True, kw_only=True):
    step: str | None = None


@page("/sessions/{id}/annotations", Place)
def annotations_page(request: PageRequest) -> Html:
    step = request.parameters(Place).step
    return render_tab(request, "annotations/annotations.html", step=step and request.session.step(step).id)
