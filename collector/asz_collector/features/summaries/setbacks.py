"""Finds the failures in a session that an instruction could prevent, each with what fixed it if the steps show that."""

import re
from collections.abc import Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from itertools import islice
from typing import NamedTuple

from asz_assembler.model import Step
from asz_assembler.records import Category, Outcome
from asz_collector.dialects.commands import command_of, failed_call, result_of
from asz_collector.projections.causes import Cause, cause_in_output, cause_of
from asz_collector.projections.shell_words import simple_commands
from asz_collector.projections.short_text import file_name, one_line, plain_output
from asz_collector.projections.stream_costs import Sizes, command_name
from asz_collector.queries.lookup import Session

MAX_QUOTE = 140
MAX_LINT_LINES = 400
SIMILAR_COMMAND, SIMILAR_NAME = 0.6, 0.7
# How many of the next calls can hold the fix of a command, of a missing file, and of a lint rule.
NEXT_CALLS, NEXT_CALLS_FOR_FILE, NEXT_CALLS_FOR_EDIT = 2, 6, 30

_LINT_RULE = "Lint rule "
_LINTS = re.compile(r"lint|ruff|flake8|mypy|rubocop|shellcheck")
_ONLY_READ = ("cat", "grep", "rg", "ls", "echo", "git", "gh", "head", "tail", "sed", "find", "which")
_PLAIN_WORD = re.compile(r"\w[\w:-]*")
_TASK_LABEL = re.compile(r"^\s*(?:\[[\w:.-]+\] )?")
_LINT_PLACE = re.compile(r"(\S+?\.\w{1,5})(?::\d+){1,2}:? (?:error: )?(.*)")
# These happen in the course of any work, or name no cause.
_ORDINARY = (
    *("Compile error", "Test ", "Tests failed", "Git stopped at a merge conflict", "CI check"),
    *("A command failed and printed no error", "A search found nothing", "(no message)"),
)
# These differ only in a path, which the cause leaves out.
_BY_LINE = ("A command named a file that does not exist", "cd: the folder does not exist")
_FILE_TOOLS = (Category.READ, Category.EDIT, Category.WRITE, Category.SEARCH)
_IS_MISSING = re.compile(r"does not exist|no such file|not found(?! in file)", re.IGNORECASE)


class Fix(NamedTuple):
    step: Step
    text: str


class _Report(NamedTuple):
    text: str
    file: str
    source: str  # The line of code that the linter printed below it, if it prints one.


class Setback(NamedTuple):
    cause: str  # The same wherever it recurs.
    step: Step
    quote: str
    line: str  # The draft of an instruction.
    fix: Fix | None
    missing_path: str | None = None
    lint_rule: str | None = None
    linter: str | None = None  # The command that reported it.


class SetbackFinder:
    def __init__(self, session: Session, failures: Mapping[str, str]) -> None:
        """`failures` has the kind of failure of each step that failed, by its id."""
        self._read, self._failures, self._names = session.evidence.content, failures, Sizes(session.facts.cwd)
        self._reports: dict[str, dict[str, _Report]] = {}

    def setbacks(self, calls: Sequence[Step]) -> Iterator[Setback]:
        """Yields the setbacks in the tool calls of one stream."""
        for position, step in enumerate(calls):
            later = calls[position + 1 : position + 1 + NEXT_CALLS_FOR_EDIT]
            kind, command = self._failures.get(step.id), command_of(step, self._read)
            cause = cause_of(step, kind, self._read) if kind and not step.refusal else None
            # A linter's output is often piped, which hides its exit code.
            may_lint = command and (_linter(command) or _is_lint(cause))
            if command and may_lint and (broken := list(self._broken_rules(step, command, later))):
                yield from broken
            elif cause and not cause.message.startswith(_ORDINARY):
                yield from self._other(failed_call(step), command, cause, later)

    def found_paths(self, calls: Sequence[Step]) -> set[str]:
        done = (step.request for step in calls if step.outcome is Outcome.OK)
        return {self._names.file(path) for request in done if request for path in request.paths}

    def _broken_rules(self, step: Step, command: str, later: Sequence[Step]) -> Iterator[Setback]:
        for rule, (report, file, source) in self._lint_reports(step, command).items():
            quote = one_line(re.sub(r" \([a-z]\w+\)$", "", report), MAX_QUOTE)
            line = f'Follow the lint rule `{rule}`. It has reported, for example: "{quote}".'
            fix = self._edit_of(file, source, later)
            fix = fix if fix and self._is_gone(rule, fix, later) else None
            linter = _linter(command) or command_name(command)
            yield Setback(_LINT_RULE + rule, step, quote, line, fix, lint_rule=rule, linter=linter)

    def _lint_reports(self, step: Step, command: str) -> dict[str, _Report]:
        """Returns the first report of each rule in a command's output."""
        if step.id not in self._reports:
            output = plain_output(result_of(step, self._read).output)
            reports: dict[str, _Report] = {}
            lines = [_TASK_LABEL.sub("", line[:600]) for line in output.split("\n")]
            placed = ((number, found) for number, line in enumerate(lines) if (found := _LINT_PLACE.match(line)))
            for number, place in islice(placed, MAX_LINT_LINES):
                if _is_lint(cause := cause_in_output(command, place.string, ran_tests=False)):
                    source = "".join(lines[number + 1 : number + 2]).strip()
                    reports.setdefault(cause.message, _Report(place[2], file_name(place[1]), source))
            if not reports and _is_lint(cause := cause_in_output(command, output, ran_tests=False)):
                reports[cause.message] = _Report(cause.line, "", "")
            self._reports[step.id] = {message.removeprefix(_LINT_RULE): it for message, it in reports.items()}
        return self._reports[step.id]

    def _edit_of(self, name: str, source: str, later: Sequence[Step]) -> Fix | None:
        """Returns the next edit of the very line that the linter quoted, if it changed little else."""
        if not source:
            return None
        for step in later:
            paths = step.request.paths if step.request and step.outcome is Outcome.OK else ()
            if not step.content or name not in map(file_name, paths):
                continue
            for edit in self._read(step.content).edits:
                before, after = ([it.strip() for it in (text or "").split("\n")] for text in (edit.before, edit.after))
                changes = [it for it in SequenceMatcher(None, before, after).get_opcodes() if it[0] != "equal"]
                for _, start, end, new_start, new_end in changes:
                    if source in before[start:end]:
                        new = " ".join(line for line in after[new_start:new_end] if not line.startswith(("//", "#")))
                        is_exact = len(changes) == 1 and end - start == 1 and 0 < len(new) <= MAX_QUOTE
                        text = f"`{one_line(source, MAX_QUOTE)}` became `{one_line(new, MAX_QUOTE)}`"
                        return Fix(step, text) if is_exact else None
        return None

    def _is_gone(self, rule: str, fix: Fix, later: Sequence[Step]) -> bool:
        """Says whether the next run of a linter after the fix no longer reports the rule."""
        for step in (it for it in later if it.seq > fix.step.seq):
            if (command := command_of(step, self._read)) and _linter(command):
                reports = self._lint_reports(step, command)
                return rule not in reports and (bool(reports) or step.id not in self._failures)
        return False

    def _other(self, step: Step, command: str | None, cause: Cause, later: Sequence[Step]) -> Iterator[Setback]:
        quote, request = one_line(cause.line or cause.message, MAX_QUOTE), step.request
        if request is None or quote.startswith("Exit code"):
            return
        succeeded = [it for it in later[:NEXT_CALLS] if it.outcome is Outcome.OK and it.id not in self._failures]
        if command:
            fix = next(filter(None, (self._similar_command(command, it) for it in succeeded)), None)
            same = quote if cause.message in _BY_LINE else f"{command_name(command)}: {cause.message}"
            subject = f"`{one_line(command, MAX_QUOTE)}`"
            yield Setback(same, step, quote, f'{subject} has failed with "{quote}".', fix)
        elif request.category not in _FILE_TOOLS:
            same = f"{step.name}: {quote if '<name>' in cause.message else cause.message}"
            yield Setback(same, step, quote, f'The tool {step.name} has failed with "{quote}".', None)
        elif len(request.paths) == 1:
            # A slip with a file tool is a lesson only if it keeps happening with the same file.
            path = self._names.file(request.paths[0])
            shown = _in_project(path)
            if _IS_MISSING.search(cause.message):
                fix = self._similar_file(path, later)
                yield Setback(f"missing {path}", step, quote, f"`{shown}` does not exist.", fix, missing_path=path)
            elif "too large" in cause.message:
                line = f"`{shown}` is too large to read at once. Search it, or read a range of lines."
                yield Setback(f"large {path}", step, quote, line, None)

    def _similar_file(self, missing: str, later: Sequence[Step]) -> Fix | None:
        for step in later[:NEXT_CALLS_FOR_FILE]:
            request = step.request
            if request and request.category is Category.READ and request.paths and step.outcome is Outcome.OK:
                path = self._names.file(request.paths[0])
                if SequenceMatcher(None, file_name(missing), file_name(path)).ratio() >= SIMILAR_NAME:
                    return Fix(step, f"the agent then read `{_in_project(path)}`")
        return None

    def _similar_command(self, failed: str, step: Step) -> Fix | None:
        command = command_of(step, self._read)
        if not command or command == failed:
            return None
        if SequenceMatcher(None, failed[:300], command[:300]).ratio() >= SIMILAR_COMMAND:
            return Fix(step, f"`{one_line(command, MAX_QUOTE)}` ran without an error")
        return None


def _in_project(path: str) -> str:
    return path if re.match(r"[/~]|\w:", path) else path.partition("/")[2] or path


def _is_lint(cause: Cause | None) -> bool:
    return cause is not None and cause.message.startswith(_LINT_RULE)


def _linter(command: str) -> str | None:
    """Returns the words of a command line that run a linter."""
    commands = simple_commands(command) if _LINTS.search(command) else ()
    run = (" ".join(filter(_PLAIN_WORD.fullmatch, it.words[:3])) for it in commands if it.program not in _ONLY_READ)
    return next(filter(_LINTS.search, run), None)
