"""The tab that shows where a session's input tokens went."""

from asz_collector.features.cost import context
from asz_collector.rendering.pages import Html, PageRequest, page
from asz_collector.rendering.responses import render_tab


@page("/sessions/{id}/context")
def context_tab(request: PageRequest) -> Html:
    return render_tab(request, "cost/context.html", bill=context.context_bill(request.session))
