"""The little that checks need of a step's text. It is read on demand and kept, since steps are judged many times."""

import re
import zlib
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from asz_assembler.model import Step
from asz_assembler.records import Category, Ref
from asz_collector.dialects.base import Content, Edit
from asz_collector.dialects.commands import ContentReader, failed_call
from asz_collector.projections.causes import Cause, cause_of
from asz_collector.projections.short_text import one_line, subject_of
from asz_collector.projections.verdicts import NOTHING_TO_REPORT, FailureKind, Verdict

T = TypeVar("T")

QUOTE_LENGTH = 160
# A complaint is at the start. Pasted logs follow it.
_COMPLAINT_LENGTH = 400
_FAILS = r"(?:(?:does|do|did|is|wo|ca) ?n.?t|not) (?:\w+ )?(?:work|help|fix|build|pass|load|run|show)"
_COMPLAINT = re.compile(
    rf"\b(?P<again>still (?:\w+ ){{0,3}}?(?:{_FAILS}|fail|broken|crash|wrong|error|hang)"
    r"|(?<!this )same (?:error|problem|issue))"
    rf"|\b(?:{_FAILS}|(?:fails|failed|broken) again)",
    re.IGNORECASE,
)
# What differs between two runs that fail alike: durations, clock times, addresses and temporary names.
_NOISE = re.compile(r"\d+\.\d+|\d+ ?m?s\b|\d+:\d\d:\d\d|0x[0-9a-f]+|\b[0-9a-f]{8,}\b|/tmp/\S+")
_PRINTS = re.compile(
    r"\b(?:e?print(?:ln|f)?!?|F?[pP]rint(?:ln|f)?|console\.\w+|[lL]og(?:ger|ging)?\.\w+|t\.Logf?|dbg!|breakpoint"
    r"|Write(?:Line)?|var_dump|set_trace)\(|\b(?:debugger|DEBUG|puts|echo|binding\.pry)\b"
)
_IMPORT = re.compile(r"""(?:import|use|using|#include|from \S+ import) .*|(?:\w+ )?"[\w./-]+"|[()]""")
_SENTENCE_END = re.compile(r"[.?!]\s|\n")
_UNFINISHED = re.compile(r'<status>(?:running|pending)|retrieval_status\W+(?:not_ready|timeout)|"timed_out": ?true')
_NAMES_LENGTH, _END_LENGTH = 1000, 1500


def read_nothing(_: Ref) -> None:
    return None


class Wording:
    def __init__(self, read: ContentReader = read_nothing, verdicts: Mapping[str, Verdict] | None = None) -> None:
        self.read = read
        self._verdicts = {} if verdicts is None else verdicts
        self._known: dict[tuple[Ref, object], Any] = {}
        self._causes: dict[Step, Cause] = {}

    def verdict(self, step: Step) -> Verdict:
        return self._verdicts.get(step.id, NOTHING_TO_REPORT)

    def subject(self, step: Step) -> str:
        """Returns a tool call in a few words, such as "Bash `make test`"."""
        step = failed_call(step)
        is_prose = step.request is not None and step.request.category is Category.OTHER
        words = self._of(step.content, _command)
        return subject_of(step, None if is_prose and len(words) > QUOTE_LENGTH else words)

    def command(self, step: Step) -> str:
        return self._of(step.content, _command)

    def cause(self, step: Step) -> Cause:
        if step not in self._causes:
            self._causes[step] = cause_of(step, self.verdict(step).failure or FailureKind.TOOL, self.read)
        return self._causes[step]

    def error(self, step: Step) -> str:
        """Returns the line that says most about why the step failed."""
        return one_line(self.cause(step).line, QUOTE_LENGTH)

    def failure(self, step: Step) -> object:
        """Returns a value that is equal for two calls that failed in the same way."""
        return self.cause(step).test or self._of(failed_call(step).result, _failure)

    def is_throwaway(self, edit: Step) -> bool:
        """Says whether the edit only added debug output, or only changed imports. Taking that back is ordinary work."""
        return self._of(edit.content, _is_throwaway)

    def settles(self, step: Step, child: str) -> bool:
        """Says whether a call names the child, and its result does not say that the child is still at work."""
        return child in self._of(step.content, _names) and not self._of(step.result, _unfinished)

    def said(self, ref: Ref | None) -> str:
        return self._of(ref, _said)

    def complaint(self, ref: Ref | None) -> int:
        """Returns 1 if a person seems to say that something fails, 2 that it still does, and otherwise 0."""
        return self._of(ref, _complaint)

    def complaint_text(self, ref: Ref | None) -> str:
        return self._of(ref, _complaint_text)

    def _of(self, ref: Ref | None, extract: Callable[[Content], T]) -> T:
        if ref is not None and (ref, extract) not in self._known and (content := self.read(ref)) is not None:
            self._known[ref, extract] = extract(content)
        known: T = self._known[ref, extract] if ref and (ref, extract) in self._known else extract(Content())
        return known


def _command(content: Content) -> str:
    return one_line(content.command or content.description or content.text, 400)


def _failure(content: Content) -> int:
    """Digests an output. A long one is identified by its ends and its number of lines."""
    text = content.text or ""
    ends = text
    if len(text) > 2 * _END_LENGTH:
        ends = text[:_END_LENGTH].rpartition("\n")[0] + text[-_END_LENGTH:].partition("\n")[2]
    return zlib.crc32(_NOISE.sub("", ends).encode(), text.count("\n"))


def _is_throwaway(content: Content) -> bool:
    before = {line.strip() for edit in content.edits for line in _side(edit, is_after=False)} - {""}
    after = {line.strip() for edit in content.edits for line in _side(edit, is_after=True)} - {""}
    adds_output = any(map(_PRINTS.search, after - before)) and not any(map(_PRINTS.search, before - after))
    return adds_output or (before != after and all(map(_IMPORT.fullmatch, before ^ after)))


def _side(edit: Edit, is_after: bool) -> list[str]:
    if edit.diff is None:
        return ((edit.after if is_after else edit.before) or "").splitlines()
    return [line[1:] for line in edit.diff.splitlines() if line.startswith("+" if is_after else "-")]


def _names(content: Content) -> str:
    return (content.text or "")[:_NAMES_LENGTH]


def _unfinished(content: Content) -> bool:
    return bool(_UNFINISHED.search(content.text or ""))


def _said(content: Content) -> str:
    return one_line(content.text, QUOTE_LENGTH)


def _complaint(content: Content) -> int:
    found = _COMPLAINT.finditer((content.text or "")[:_COMPLAINT_LENGTH])
    return max((2 if match["again"] else 1 for match in found), default=0)


def _complaint_text(content: Content) -> str:
    sentences = _SENTENCE_END.split((content.text or "")[: 2 * _COMPLAINT_LENGTH])
    return one_line(next(filter(_COMPLAINT.search, sentences), content.text), QUOTE_LENGTH)
