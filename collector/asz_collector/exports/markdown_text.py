"""Escapes transcript text for a Markdown document, so that it can neither load anything nor break the structure."""

import re

from markdown_it import MarkdownIt

from asz_agent.terminal import printable
from asz_collector.rendering.markup import MAX_PARSED, without_codes

_MARKUP = re.compile(r"[\\`*\[\]<>&~|$]|(?<![^\W_])_|_(?![^\W_])|:(?=//)")
_OPENS_BLOCK = re.compile(r"^(\d*)([#=+.)-])")
_CODE_OR_ACTIVE = re.compile(r"(?P<code>(`+)[^`].*?\2(?!`)|\\.)|<|!(?=\[)")
_ACTIVE = {"html_block", "html_inline", "image"}
_VIEWER = MarkdownIt("commonmark").enable("table")


def inline(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", printable(text))


def code_span(text: str) -> str:
    ticks, shown = _fence(text, 1), printable(text)
    return f"{ticks} {shown} {ticks}" if "`" in text else f"`{shown}`"


def fenced(text: str, language: str = "") -> str:
    fence = _fence(text, 3)
    return "\n".join([fence + re.sub(r"\W", "", language), *_lines(text), fence]) + "\n"


def as_typed(text: str) -> str:
    """Quotes a person's text literally.

    Indented text goes into a code fence, since Markdown keeps indentation only there.
    """
    lines = _lines(text)
    if any(line[:1].isspace() and line.strip() for line in lines):
        return fenced(text)
    escaped = [_OPENS_BLOCK.sub(r"\1\\\2", inline(line)) for line in lines]
    return _quoted([f"{line}  " if line else line for line in escaped])


def as_written(text: str) -> str:
    """Quotes a model's Markdown.

    HTML tags and images become text, and if that fails, all of it goes into a code fence.
    """
    if len(text) > MAX_PARSED:
        return fenced(text)
    lines = _lines(text)
    blocks = (token.map for token in _VIEWER.parse("\n".join(lines)) if token.type in ("fence", "code_block"))
    in_code = {number for span in blocks if span for number in range(*span)}
    written = _quoted([it if at in in_code else _CODE_OR_ACTIVE.sub(_inert, it) for at, it in enumerate(lines)])
    parsed = (each for token in _VIEWER.parse(written) for each in (token, *(token.children or ())))
    return fenced(text) if any(token.type in _ACTIVE for token in parsed) else written


def _inert(match: re.Match[str]) -> str:
    return match["code"] or f"\\{match[0]}"


def _quoted(lines: list[str]) -> str:
    return "".join(f"> {line}\n" if line else ">\n" for line in lines)


def _lines(text: str) -> list[str]:
    return ["\t".join(map(printable, line.split("\t"))) for line in without_codes(text).splitlines()]


def _fence(text: str, least: int) -> str:
    return "`" * max(least, max(map(len, re.findall("`+", text)), default=0) + 1)
