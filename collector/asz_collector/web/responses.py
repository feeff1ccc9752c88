"""Pages and their parts as responses."""

from collections.abc import Callable, Mapping
from typing import Any

from aiohttp import web

from asz_collector.queries.parameters import Filters
from asz_collector.rendering.environment import templates
from asz_collector.rendering.replay import Replay
from asz_collector.web.filter_bar import filter_bar, given
from asz_collector.web.routing import Call

THEME_COOKIE = "asz_theme"


def render(call: Call, template: str, status: int = 200, **context: Any) -> web.Response:
    """A page that extends base.html."""
    request = call.request
    shared = {"viewer": call.caller, "path": request.rel_url.raw_path, "given": given(call)}
    return page(template, status, theme=request.cookies.get(THEME_COOKIE), **shared | context)


def render_filtered(
    call: Call, template: str, results: Callable[[Filters], Mapping[str, Any]], **context: Any
) -> web.Response:
    """A page that extends filtered.html. `results` gives more context, and is not called if a filter is unreadable."""
    bar = filter_bar(call)
    found = {} if bar.problems else results(bar.filters)
    return render(call, template, 400 if bar.problems else 200, filtering=bar, **{**context, **found})


def render_tab(call: Call, template: str, **context: Any) -> web.Response:
    """A page that extends session_tab.html."""
    return render(call, template, r=Replay(call.session), **context)


def page(template: str, status: int = 200, **context: Any) -> web.Response:
    """For a caller who has not been let in."""
    return _html(templates.get_template(template).render(context), status)


def part(template: str, macro: str, *arguments: Any) -> web.Response:
    """A piece of a page, which the page fetches when it comes into view and again when its session changes."""
    return _html(getattr(templates.get_template(template).module, macro)(*arguments), 200)


def _html(text: str, status: int) -> web.Response:
    return web.Response(text=text, content_type="text/html", status=status)
