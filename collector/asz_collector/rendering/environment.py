"""Sets up Jinja: where the templates are, and which functions and filters they may use."""

from collections.abc import Mapping
from datetime import date
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

import jinja2

from asz_collector.core import figures
from asz_collector.queries.totals.measures import MEASURES
from asz_collector.rendering import assets, gists, markup, navigation, pieces

_PACKAGE = Path(__file__).parents[1]


def session_url(link_id: str, *rest: str) -> str:
    return "/".join(("/sessions", *(quote(part, safe="") for part in (link_id, *rest))))


def conversation_url(link_id: str) -> str:
    """Returns the URL of the conversation that this session is in."""
    return f"/conversations/{quote(link_id, safe='')}"


def url(path: str, base: Mapping[str, Any] | None = None, /, **changes: Any) -> str:
    if changes.get("cursor", True) is None:
        changes["back"] = None  # The first page has none before it.
    query = urlencode(
        {key: value for key, value in {**(base or {}), **changes}.items() if value not in (None, "")}, doseq=True
    )
    return f"{path}?{query}" if query else path


def _is_date_or_none(text: object) -> bool:
    """Says whether a browser's date field can hold it."""
    try:
        return text is None or date.fromisoformat(str(text)).isoformat() == text
    except ValueError:
        return False


def _source(name: str) -> str | None:
    """Loads a template by name: a shared one, or FEATURE/NAME from that feature's `templates` folder."""
    feature, _, rest = name.partition("/")
    places = (_PACKAGE / "rendering" / "templates" / name, _PACKAGE / "features" / feature / "templates" / rest)
    return next((it.read_text("utf-8") for it in places if it.is_file()), None)


templates = jinja2.Environment(
    loader=jinja2.FunctionLoader(_source),
    autoescape=True,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
templates.globals |= {"session_url": session_url, "url": url, "static": assets.URL, "styles": assets.STYLES}
templates.globals |= {"pages": navigation.PAGES, "session_tabs": navigation.SESSION_TABS}
templates.globals |= {"conversation_url": conversation_url}
templates.globals |= {"measures": MEASURES, "pieces": pieces, "gists": gists}
templates.tests["date_or_none"] = _is_date_or_none
templates.filters |= {
    "with_code": markup.with_code,
    "classed": markup.classed,
    "short_paths": markup.short_paths,
    "compact": figures.compact,
    "tokens": figures.tokens,
    "dollars": figures.dollars,
    "cost": figures.cost,
    "duration": figures.duration,
    "latency": figures.latency,
    "tests": figures.tests,
    "test_result": figures.test_result,
    "percent": figures.percent,
    "counted": figures.counted,
    "last_part": figures.last_part,
    "markdown": markup.markdown,
    "code": markup.code,
    "plain": markup.plain,
    "laid_out": markup.laid_out,
    "diff_lines": markup.diff_lines,
    "highlighted": markup.highlighted,
    "first_line": markup.first_line,
    "indented_json": markup.indented_json,
    "words": lambda name: str(name).replace("_", " "),
}
