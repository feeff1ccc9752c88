"""The digest's page, and the tab with a session's brief."""

from asz_collector.features.summaries import brief, digest
from asz_collector.rendering.environment import url
from asz_collector.rendering.pages import Html, PageRequest, Redirect, page
from asz_collector.rendering.responses import render_filtered, render_tab


@page("/digest")
def digest_page(request: PageRequest) -> Html | Redirect:
    if not (request.query.get("since") or request.query.get("until")):
        return Redirect(url("/digest", request.given, since=digest.DEFAULT_PERIOD))
    return render_filtered(
        request, "summaries/digest.html", lambda filters: {"digest": digest.digest(request.view, filters)}
    )


@page("/sessions/{id}/brief")
def brief_tab(request: PageRequest) -> Html:
    return render_tab(request, "summaries/brief.html", brief=brief.brief(request.session))
