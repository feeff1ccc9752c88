"""Pages and their parts as responses."""

from typing import Any

from aiohttp import web

from asz_collector.core.errors import AszError
from asz_collector.rendering.environment import templates


def page(template: str, status: int = 200, **context: Any) -> web.Response:
    return _html(templates.get_template(template).render(context), status)


def part(template: str, macro: str, *arguments: Any) -> web.Response:
    """A piece of a page, which the page fetches when it comes into view and again when its session changes."""
    return _html(getattr(templates.get_template(template).module, macro)(*arguments), 200)


def error_page(error: AszError) -> web.Response:
    return page("error.html", error.status, error=error)


def _html(text: str, status: int) -> web.Response:
    return web.Response(text=text, content_type="text/html", status=status)
