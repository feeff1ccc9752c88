"""Renders whole pages, and the parts that a page fetches."""

from collections.abc import Callable, Mapping
from typing import Any

from asz_collector.queries import store_status
from asz_collector.queries.parameters import Filters
from asz_collector.rendering import navigation
from asz_collector.rendering.environment import templates
from asz_collector.rendering.filter_bar import filter_bar
from asz_collector.rendering.pages import Html, PageRequest
from asz_collector.rendering.replay import Replay

THEME_COOKIE = "asz_theme"


def render(request: PageRequest, template: str, status: int = 200, **context: Any) -> Html:
    """Renders a template that extends base.html."""
    shared = {
        "viewer": request.caller,
        "path": request.address,
        "given": request.given,
        "in_bar": navigation.in_bar(request),
        "is_list_open": request.cookies.get("asz_list") != "closed",
        "incomplete": store_status.incompleteness(request.view),
    }
    return render_anonymous(template, status, theme=request.cookies.get(THEME_COOKIE), **shared | context)


def render_filtered(
    request: PageRequest, template: str, results: Callable[[Filters], Mapping[str, Any]], **context: Any
) -> Html:
    """Renders a template that extends filtered.html. `results` adds context, unless a filter is unreadable."""
    bar = filter_bar(request)
    found = {} if bar.problems else results(bar.filters)
    return render(request, template, 400 if bar.problems else 200, filtering=bar, **{**context, **found})


def render_tab(request: PageRequest, template: str, **context: Any) -> Html:
    """Renders a template that extends session_tab.html."""
    return render(request, template, r=Replay(request.session), **context)


def render_anonymous(template: str, status: int = 200, **context: Any) -> Html:
    """Renders a page that reads nothing from the store, for a caller who may not have been admitted."""
    return Html(templates.get_template(template).render(context), status)


def part(template: str, macro: str, *arguments: Any) -> Html:
    """Renders a piece of a page, which the page fetches when it comes into view and again when its session changes."""
    return Html(getattr(templates.get_template(template).module, macro)(*arguments))
