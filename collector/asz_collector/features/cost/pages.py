"""The page that explains the cost, and the tab that shows a session's context call by call."""

from asz_collector.features.cost import context
from asz_collector.features.cost.report import cost_report
from asz_collector.queries.parameters import Filters
from asz_collector.rendering.pages import Html, PageRequest, page
from asz_collector.rendering.responses import render_filtered, render_tab


@page("/cost", Filters)
def cost_page(request: PageRequest) -> Html:
    return render_filtered(request, "cost/cost.html", lambda filters: {"report": cost_report(request.view, filters)})


@page("/sessions/{id}/context")
def context_tab(request: PageRequest) -> Html:
    return render_tab(request, "cost/context.html", bill=context.context_bill(request.session))
