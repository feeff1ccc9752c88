"""Turns a transcript's text into HTML in which it stays text."""

import difflib
import functools
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import msgspec
import pygments
from markdown_it import MarkdownIt
from markupsafe import Markup, escape
from pygments.formatters import HtmlFormatter
from pygments.lexer import Lexer
from pygments.lexers import get_lexer_by_name, get_lexer_for_filename
from pygments.util import ClassNotFound

# Parsers can take quadratic time on odd text, so longer text is shown plain.
MAX_PARSED = 20_000
MAX_DIFFED_LINES = 2000
_TERMINAL_CODES = re.compile(
    r"\x1b(?:\[[0-?]{0,36}[ -/]?[@-~]|\][^\x07\x1b\n]{0,2000}(?:\x07|\x1b\\)|[()][0-9A-Z]|[=>78M])"
)
_FORMATTER = HtmlFormatter(nowrap=True)
_DIFF_CLASSES = {"+": "added", "-": "removed", "@": "hunk"}


@functools.lru_cache(maxsize=256)
def _lexer(language: str, file_name: str) -> Lexer | None:
    find, name = (get_lexer_by_name, language) if language else (get_lexer_for_filename, file_name)
    try:
        return find(name, stripnl=False, ensurenl=False)
    except ClassNotFound:
        return None


def code(text: str, language: str | None = None, path: str = "") -> Markup:
    suffix = path.rpartition(".")[2][-20:]
    lexer = _lexer(language or "", f"file.{suffix}") if len(text) <= MAX_PARSED and (language or path) else None
    if lexer is None:
        return plain(text)
    coloured = pygments.highlight(without_codes(text), lexer, _FORMATTER)
    return Markup(coloured if text.endswith("\n") else coloured.removesuffix("\n"))


def without_codes(text: str) -> str:
    return _TERMINAL_CODES.sub("", text)


def plain(text: str) -> Markup:
    return escape(without_codes(text))


def indented_json(value: object) -> str:
    return msgspec.json.format(msgspec.json.encode(value), indent=2).decode()


def laid_out(record: str) -> str:
    """Indents a record if it is JSON. Only white space is added."""
    try:
        return msgspec.json.format(record, indent=1)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return record


def _link_open(renderer: Any, tokens: Any, index: int, options: Any, env: Any) -> Any:
    """Renders a link. Only web and mail links are kept, since one to a project file would lead to a missing page."""
    attributes = tokens[index].attrs
    if re.match("https?://|mailto:", attributes["href"], re.IGNORECASE):
        attributes |= {"rel": "noreferrer nofollow", "target": "_blank"}
    else:
        attributes["title"] = attributes.pop("href")
    return renderer.renderToken(tokens, index, options, env)


def _table_cell(renderer: Any, tokens: Any, index: int, options: Any, env: Any) -> Any:
    """Renders a table cell. The content security policy allows no style attribute, so alignment becomes a class."""
    if style := tokens[index].attrs.pop("style", None):
        tokens[index].attrs["class"] = style.partition(":")[2]
    return renderer.renderToken(tokens, index, options, env)


# An image would be fetched as soon as it is shown, which tells its host that the transcript was read.
_MARKDOWN = MarkdownIt(
    "js-default", {"breaks": True, "highlight": lambda text, language, _: str(code(text, language))}
).disable("image")
_MARKDOWN.add_render_rule("link_open", _link_open)
_MARKDOWN.add_render_rule("th_open", _table_cell)
_MARKDOWN.add_render_rule("td_open", _table_cell)


def markdown(text: str) -> Markup:
    return (
        Markup(_MARKDOWN.render(without_codes(text)))
        if len(text) <= MAX_PARSED
        else Markup("<pre>%s</pre>") % plain(text)
    )


def diff_lines(edit: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Yields each line of a change, with its CSS class."""
    before, after = (edit.get("before") or "").splitlines(), (edit.get("after") or "").splitlines()
    if edit.get("diff"):
        lines = edit["diff"].splitlines()
    elif before and after and len(before) + len(after) <= MAX_DIFFED_LINES:
        lines = list(difflib.unified_diff(before, after, lineterm="", n=MAX_DIFFED_LINES))[3:]
    else:
        lines = [*(f"-{line}" for line in before), *(f"+{line}" for line in after)]
    return classed(lines)


def classed(lines: Iterable[str]) -> Iterator[tuple[str, str]]:
    return ((_DIFF_CLASSES.get(line[:1], "same"), line) for line in lines)


def highlighted(text: str, spans: list[tuple[int, int]]) -> Markup:
    marked, done = Markup(), 0
    for start, end in spans:
        marked += text[done:start] + Markup("<mark>%s</mark>") % text[start:end]
        done = end
    return marked + text[done:]


def with_code(sentence: str) -> Markup:
    """Renders the text between backticks as code."""
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", str(escape(sentence))))


def first_line(text: str | None) -> str:
    return without_codes((text or "")[:400]).strip().partition("\n")[0][:200]


def short_paths(paths: Iterable[str | None]) -> dict[str, str]:
    """Shortens each path to the fewest trailing parts that distinguish it from the others."""
    parts = {path: re.split(r"[/\\]", path.rstrip("/\\")) for path in paths if path}
    short: dict[str, str] = {}
    for depth in range(1, max(map(len, parts.values()), default=0) + 1):
        ends = {path: "/".join(held[-depth:]) for path, held in parts.items() if path not in short}
        uses = Counter(ends.values())
        short |= {path: end for path, end in ends.items() if end and uses[end] == 1}
    return {path: short.get(path, path) for path in parts}
