"""The little that checks need of a step's text. It is read on demand and kept, since steps are judged many times."""

import re
import zlib
from collections.abc import Callable
from typing import Any, TypeVar

from asz_assembler.model import Step
from asz_assembler.records import Ref
from asz_collector.dialects.base import Content
from asz_collector.projections.gist import error_line, one_line, subject_of

T = TypeVar("T")
ReadContent = Callable[[Ref], Content | None]

# A complaint is at the start. Pasted logs follow it.
_COMPLAINT_LENGTH = 400
_FAILS = r"(?:(?:does|do|did|is|wo|ca) ?n.?t|not) (?:\w+ )?(?:work|help|fix|build|pass|load|run|show)"
_COMPLAINT = re.compile(
    rf"\b(?P<again>still (?:\w+ ){{0,3}}?(?:{_FAILS}|fail|broken|crash|wrong|error|hang)|same (?:error|problem|issue))"
    rf"|\b(?:{_FAILS}|(?:fails|failed|broken) again)",
    re.IGNORECASE,
)
# What differs between two runs that fail alike: durations, clock times, addresses and temporary names.
_NOISE = re.compile(r"\d+\.\d+|\d+ ?m?s\b|\d+:\d\d:\d\d|0x[0-9a-f]+|\b[0-9a-f]{8,}\b|/tmp/\S+")
_NEVER_RAN = re.compile(r"(?:<tool_use_error>)?(?:Sibling tool call errored|Cancelled: parallel tool call)")
_UNFINISHED = re.compile(r'<status>(?:running|pending)|retrieval_status\W+(?:not_ready|timeout)|"timed_out": ?true')
_NAMES_LENGTH, _END_LENGTH = 1000, 1500


def read_nothing(_: Ref) -> None:
    return None


class Wording:
    def __init__(self, read: ReadContent = read_nothing) -> None:
        self.read = read
        self._known: dict[tuple[Ref, object], Any] = {}

    def subject(self, step: Step) -> str:
        """A tool call in a few words, such as "Bash `make test`"."""
        return subject_of(step, self._of(step.content, _command))

    def command(self, step: Step) -> str:
        return self._of(step.content, _command)

    def error(self, step: Step) -> str:
        """The line that says most, of a tool's result or an API error."""
        return self._of(step.result if step.request else step.content, _error)

    def failure(self, step: Step) -> int:
        """Equal for two calls that failed in the same way."""
        return self._of(step.result, _failure)

    def was_called_off(self, step: Step) -> bool:
        """The client dropped the call, since one beside it had failed."""
        return self._of(step.result, _never_ran)

    def settles(self, step: Step, child: str) -> bool:
        """Whether a call names the child, and its result does not say that the child is still at work."""
        return child in self._of(step.content, _names) and not self._of(step.result, _unfinished)

    def said(self, ref: Ref | None) -> str:
        return self._of(ref, _said)

    def complaint(self, ref: Ref | None) -> int:
        """1 where a person seems to say that something fails, 2 that it still does, else 0."""
        return self._of(ref, _complaint)

    def _of(self, ref: Ref | None, extract: Callable[[Content], T]) -> T:
        if ref is not None and (ref, extract) not in self._known and (content := self.read(ref)) is not None:
            self._known[ref, extract] = extract(content)
        known: T = self._known[ref, extract] if ref and (ref, extract) in self._known else extract(Content())
        return known


def _command(content: Content) -> str:
    return one_line(content.command or content.description or content.text, 400)


def _error(content: Content) -> str:
    return error_line(content.text)


def _failure(content: Content) -> int:
    """A long output is known by its ends and its number of lines."""
    text = content.text or ""
    ends = (
        text
        if len(text) <= 2 * _END_LENGTH
        else text[:_END_LENGTH].rpartition("\n")[0] + text[-_END_LENGTH:].partition("\n")[2]
    )
    return zlib.crc32(_NOISE.sub("", ends).encode(), text.count("\n"))


def _never_ran(content: Content) -> bool:
    return bool(_NEVER_RAN.match(content.text or ""))


def _names(content: Content) -> str:
    return (content.text or "")[:_NAMES_LENGTH]


def _unfinished(content: Content) -> bool:
    return bool(_UNFINISHED.search(content.text or ""))


def _said(content: Content) -> str:
    return one_line(content.text)


def _complaint(content: Content) -> int:
    found = _COMPLAINT.finditer((content.text or "")[:_COMPLAINT_LENGTH])
    return max((2 if match["again"] else 1 for match in found), default=0)
