"""The templates, and what they may call."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import quote, urlencode

import jinja2
import msgspec
from aiohttp import web

from asz_collector import figures
from asz_collector.errors import AszError
from asz_collector.web import assets, markup


def session_url(link_id: str, *rest: str) -> str:
    return "/".join(("/sessions", *(quote(part, safe="") for part in (link_id, *rest))))


def url(path: str, base: Mapping[str, Any] | None = None, /, **changes: Any) -> str:
    query = urlencode({key: value for key, value in {**(base or {}), **changes}.items() if value not in (None, "")})
    return f"{path}?{query}" if query else path


def _indented_json(value: object) -> str:
    return msgspec.json.format(msgspec.json.encode(value), indent=2).decode()


templates = jinja2.Environment(
    loader=jinja2.PackageLoader("asz_collector.web"),
    autoescape=True,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
templates.globals |= {"session_url": session_url, "url": url, "static": assets.URL}
templates.filters |= {
    "compact": figures.compact,
    "tokens": figures.tokens,
    "dollars": figures.dollars,
    "cost": figures.cost,
    "duration": figures.duration,
    "percent": figures.percent,
    "counted": figures.counted,
    "last_part": figures.last_part,
    "markdown": markup.markdown,
    "code": markup.code,
    "plain": markup.plain,
    "diff_lines": markup.diff_lines,
    "highlighted": markup.highlighted,
    "first_line": markup.first_line,
    "indented_json": _indented_json,
    "words": lambda name: str(name).replace("_", " "),
}


def page(template: str, status: int = 200, **context: Any) -> web.Response:
    return _html(templates.get_template(template).render(context), status)


def part(template: str, macro: str, *arguments: Any) -> web.Response:
    """A piece of a page, which the page fetches when it comes into view and again when its session changes."""
    return _html(getattr(templates.get_template(template).module, macro)(*arguments), 200)


def error_page(error: AszError) -> web.Response:
    return page("error.html", error.status, error=error)


def _html(text: str, status: int) -> web.Response:
    return web.Response(text=text, content_type="text/html", status=status)
