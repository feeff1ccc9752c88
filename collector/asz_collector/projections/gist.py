"""A step's text in one line, for findings, digests and briefs."""

import re

from asz_assembler.model import Step

LINE_LENGTH = 100

_MARKUP = re.compile(r"\x1b\[[0-9;]*m|</?tool_use_error>")
_ERROR = re.compile(r"error|exception|fail|fatal|denied|not found|no such|cannot", re.IGNORECASE)
_EXIT = re.compile(r"(?:Error: )?Exit code:? \d+")
_TAIL_LENGTH = 4000
_END_LENGTH = 100_000


def one_line(text: str | None, length: int = LINE_LENGTH) -> str:
    line = " ".join((text or "")[: 8 * length].replace("\x00", " ").split())
    return line if len(line) <= length else f"{line[: length - 1]}…"


def plain_output(text: str) -> str:
    """Returns a program's output without colours and carriage returns. Of a very long one, only the two ends."""
    if len(text) > 2 * _END_LENGTH:
        text = f"{text[:_END_LENGTH]}\n{text[-_END_LENGTH:]}"
    return _MARKUP.sub("", text).replace("\r\n", "\n").replace("\r", "\n")


def error_line(text: str | None) -> str:
    """Returns the last line that mentions an error, since programs say last what went wrong, or else the first line."""
    text = text or ""
    last = reversed(_MARKUP.sub("", text[-_TAIL_LENGTH:]).splitlines())
    first = _MARKUP.sub("", text[:_TAIL_LENGTH]).splitlines()
    telling = next((line for line in last if _ERROR.search(line) and not _EXIT.fullmatch(line)), None)
    opening = next((line for line in first if line.strip() and not _EXIT.fullmatch(line)), text)
    return one_line((telling or opening).strip("=- "))


def file_name(path: str) -> str:
    return path.replace("\\", "/").rpartition("/")[2]


def subject_of(step: Step, words: str | None) -> str:
    """Returns a tool and its file, or else these `words` of its request."""
    paths = step.request.paths if step.request else ()
    what = one_line(", ".join(map(file_name, paths)) or words, 80)
    return f"{step.name} `{what}`" if what else step.name or "A tool"
