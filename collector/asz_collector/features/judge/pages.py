"""The page of the judge's verdicts."""

from asz_collector.features.judge import report
from asz_collector.queries.parameters import Filters
from asz_collector.rendering.pages import Html, PageRequest, page
from asz_collector.rendering.responses import render_filtered


@page("/judge", Filters)
def judge_page(request: PageRequest) -> Html:
    return render_filtered(request, "judge/judge.html", lambda filters: report.report(request.view, filters))
