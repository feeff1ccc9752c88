"""Shortens a step's text for findings, digests and briefs."""

import re

from asz_assembler.model import Step

LINE_LENGTH = 100

_MARKUP = re.compile(r"\x1b\[[0-9;]*m|</?tool_use_error>")
_END_LENGTH = 100_000


def one_line(text: str | None, length: int = LINE_LENGTH) -> str:
    line = " ".join((text or "")[: 8 * length].replace("\x00", " ").split())
    return line if len(line) <= length else f"{line[: length - 1]}…"


def plain_output(text: str) -> str:
    """Returns a program's output without colours and carriage returns. Of a very long one, only the two ends."""
    if len(text) > 2 * _END_LENGTH:
        text = f"{text[:_END_LENGTH]}\n{text[-_END_LENGTH:]}"
    return _MARKUP.sub("", text).replace("\r\n", "\n").replace("\r", "\n")


def file_name(path: str) -> str:
    return path.replace("\\", "/").rpartition("/")[2]


def subject_of(step: Step, words: str | None) -> str:
    """Returns a tool and its file, or else these `words` of its request."""
    paths = step.request.paths if step.request else ()
    what = one_line(", ".join(map(file_name, paths)) or words, 80)
    return f"{step.name} `{what}`" if what else step.name or "A tool"
