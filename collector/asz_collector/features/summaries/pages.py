"""The pages of the digest and of lessons, and the tab with a session's brief."""

from asz_collector.features.summaries import brief, digest, text
from asz_collector.features.summaries.lessons import lessons
from asz_collector.features.summaries.types import LessonOptions
from asz_collector.queries.parameters import MAX_LIMIT, Filters, Paging
from asz_collector.rendering.environment import url
from asz_collector.rendering.pages import Html, PageRequest, Redirect, page
from asz_collector.rendering.responses import render_filtered, render_tab


@page("/digest")
def digest_page(request: PageRequest) -> Html | Redirect:
    if request.given.keys().isdisjoint(set(Filters.__struct_fields__) - {"tz"}):
        return Redirect(url("/digest", request.given, since=digest.DEFAULT_PERIOD))
    return render_filtered(
        request, "summaries/digest.html", lambda filters: {"digest": digest.digest(request.view, filters)}, text=text
    )


@page("/lessons", Filters, LessonOptions)
def lessons_page(request: PageRequest) -> Html:
    def results(filters: Filters) -> dict[str, object]:
        return {"found": lessons(request.view, filters, request.parameters(LessonOptions), Paging(limit=MAX_LIMIT))}

    return render_filtered(request, "summaries/lessons.html", results, text=text)


@page("/sessions/{id}/brief")
def brief_tab(request: PageRequest) -> Html:
    return render_tab(request, "summaries/brief.html", brief=brief.brief(request.session))
