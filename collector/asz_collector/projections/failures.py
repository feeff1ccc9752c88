"""The tool calls that ended in an error, each with a digest of its message, so that those that recur can be counted."""

import re

from asz_agent.terminal import without_colours
from asz_assembler.model import Step
from asz_assembler.records import Category, Outcome, Refuser
from asz_collector.core.keys import digest
from asz_collector.projections import gist, totals
from asz_collector.projections.base import Change, Projection
from asz_collector.store.schema.search import failures

MESSAGE_CHARACTERS = 240
NO_MESSAGE = "(no message)"

_END_CHARACTERS = 10_000  # Of each end of a long output.
_WRAPPING = re.compile(r"</?tool_use_error>|\A(?:Error: )?Exit code:? \d+\n(?=\s*\S)")
_EXCEPTION = re.compile(r"(?:E +|Uncaught )?((?:[a-z_][\w.]*\.)?[A-Z]\w*(?:Error|Exception)(?: \[\w+\])?(?:: .*)?)$")
_DIAGNOSIS = re.compile(
    r"^(?:error|fatal|panic)\b.{0,30}:|^(?:--- FAIL:|FAILED) \w|^[\w./\\-]+:\d+:\d+:? (?!warn)\S|: (?:fatal )?error\b"
    r"|^E {3}\S|command not found|no such file or directory|permission denied",
    re.IGNORECASE,
)
_VARYING = re.compile(
    r"""(?P<url>\b[a-z]+://[^\s'"`)>]+)
    |(?P<path>(?<![\w@~.-])(?:[A-Za-z]:)?[\w@~.*-]*(?:[/\\]+[\w@~.*+-]*[\w*])+[/\\]?
        |(?<![\w.-])[\w-]+(?:\.[\w-]+)*?\.(?:[cm]?[jt]sx?|pyi?|go|rs|rb|java|kt|swift|[ch](?:pp)?|cs|php|sh|json[lc]?|ya?ml|toml
            |md|txt|csv|html|css|sql|xml|ini|cfg|conf|lock|log|db|png|pdf)\b(?![.(]\w))
    |(?P<id>\b[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}\b|\b0x[0-9a-fA-F]+\b
        |\b(?=[0-9a-f]*[a-f])(?=[a-f]*\d)[0-9a-f]{6,}\b|\b(?=[A-Za-z_]*\d+[A-Za-z])[A-Za-z]\w{13,}\b(?<!Error)|\b[a-z]+[_-]\d+\b)
    |(?P<n>(?<![A-Za-z\d])\d+(?:[.,:-]\d+|T\d\d)*)""",
    re.VERBOSE,
)
_ANY_PLACE = re.compile(r"<path>(?::<n>|\(<n>\))")


class Failures(Projection):
    name, version = "failures", 1
    tables = (failures,)

    def project(self, change: Change) -> None:
        if change.is_stored:
            return
        steps, rows = self.subject.structure.steps, change.rows[failures]
        rows.update(((old.id,), None) for old in steps.before.values() if old and _is_counted(old))
        for step in map(steps.get, steps.before):
            if step and _is_counted(step):
                refused_by = step.refusal.by.value if step.refusal else ""
                # A person's refusals are all worded alike, and so are grouped by what was refused.
                is_refusal = refused_by == Refuser.PERSON
                result = change.texts.of(step.result) if step.result and not is_refusal else None
                said = step.name or "" if is_refusal else message_of(step, result)
                names = (step.name or "", step.model or "", step.branch or "")
                rows[step.id,] = (digest(said, refused_by), refused_by, step.time, *names)


def _is_counted(step: Step) -> bool:
    return step.outcome is Outcome.ERROR and totals.is_tool_call(step) and not step.inherited


def message_of(step: Step, result: str | None) -> str:
    """The line that says what went wrong, with its paths, numbers and ids taken out."""
    is_program = step.request is not None and step.request.category in (Category.SHELL, Category.SCRIPT)
    line = gist.one_line(telling_line(result or "", is_program), 2 * MESSAGE_CHARACTERS)
    plain = _ANY_PLACE.sub("<path>", _VARYING.sub(lambda match: f"<{match.lastgroup}>", line))
    return gist.one_line(plain, MESSAGE_CHARACTERS) or NO_MESSAGE


def telling_line(text: str, is_program: bool) -> str:
    """A tool says it first. A program prints much else: its last exception tells most, or else its first diagnosis."""
    if len(text) > 2 * _END_CHARACTERS:
        text = f"{text[:_END_CHARACTERS]}\n{text[-_END_CHARACTERS:]}"
    is_tools_own = text.startswith("<tool_use_error>")
    text = _WRAPPING.sub("", without_colours(text))
    lines = [it.strip()[: 4 * MESSAGE_CHARACTERS] for it in text.splitlines() if it.strip()]
    if not lines or is_tools_own or not (is_program or "Traceback" in text):
        return lines[0].removeprefix("Error: ") if lines else ""
    raised = next(filter(None, map(_EXCEPTION.match, reversed(lines))), None)
    told = raised[1] if raised else next(filter(_DIAGNOSIS.search, lines), None) or gist.error_line(text)
    return told.removeprefix("Error: ")
