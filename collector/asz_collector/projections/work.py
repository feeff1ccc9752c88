"""Stores the files and lines that a session's steps changed, and the commits and pull requests that they made."""

from collections.abc import Iterator
from enum import StrEnum, auto

from sqlalchemy import Table

from asz_assembler.model import Step
from asz_assembler.records import Category, Outcome
from asz_collector.dialects.base import Edit
from asz_collector.dialects.commands import command_of, result_of
from asz_collector.dialects.kit.decoding import path_of
from asz_collector.projections import git_output, line_digests, shell_writes
from asz_collector.projections.base import Change, Projection, Row
from asz_collector.projections.git_output import Made
from asz_collector.projections.recorded_edits import edits_of
from asz_collector.projections.short_text import file_name
from asz_collector.projections.texts import Texts
from asz_collector.store.schema.work import commits, edit_lines, edits

MAX_NAME = 255

_OPENS_REQUEST = ("create_pull_request", "create_merge_request")
_READS_OUTPUT = ("write_stdin", "BashOutput", "TaskOutput", "read_bash", "process")


class Form(StrEnum):
    """How much the evidence says about the lines that an edit changed."""

    LINES = auto()  # The whole lines that it added and removed.
    FRAGMENT = auto()  # The replaced text and its replacement, which can begin and end inside a line.
    OVERWRITE = auto()  # The text that it wrote, but not what the file held before.


class Work(Projection):
    name, version = "work", 2
    tables = (edits, edit_lines, commits)

    def project(self, change: Change) -> None:
        if change.is_stored:
            return
        steps, runtime = self.subject.structure.steps, self.subject.name.runtime
        # All the old rows go first, since a step can have moved to another place.
        for (stream, _), old in steps.before.items():
            if old and (old.result or old.outcome):
                for table, key, _ in _rows(stream, old, runtime, change.texts):
                    change.rows[table][key] = None
        for place in steps.before:
            if (new := steps.get(place)) and (new.result or new.outcome):
                for table, key, values in _rows(place[0], new, runtime, change.texts):
                    change.rows[table][key] = values


def is_edit(step: Step) -> bool:
    """Says whether a step changed files.

    A failed or refused edit did not, and an inherited one counts at its origin.
    """
    edits = step.request is not None and step.request.category in (Category.EDIT, Category.WRITE)
    return edits and step.went_through and not step.inherited


def indexed_name(path: str) -> str:
    return file_name(path).lower()[-MAX_NAME:]


def _rows(stream: str, step: Step, runtime: str, texts: Texts) -> Iterator[tuple[Table, Row, Row]]:
    where = (stream, step.talk, step.time)
    written: list[Edit] = []
    if step.request and is_edit(step):
        for position, path in enumerate(step.request.paths):
            yield edits, (step.id, position), (indexed_name(path), path, *where)
        written = edits_of(step, runtime, texts.content, texts.record)
    elif not step.inherited:
        command = command_of(step, texts.content)
        for name, *made in _made(step, command, texts):
            yield commits, (step.id, name), (*made, *where)
        # A command that fails has usually written its file first, and failed in the test that follows.
        written = shell_writes.written_files(command) if command else []
    for position, edit in enumerate(written):
        changed, path = line_digests.changed_lines(edit), path_of(edit.path) or ""
        if path and (changed.added or changed.removed):
            values = (indexed_name(path), path, *where, _form(edit).value, *map(line_digests.pack, changed))
            yield edit_lines, (step.id, position), values


def _form(edit: Edit) -> Form:
    if edit.whole or edit.diff is not None or edit.before == "":
        return Form.LINES
    return Form.OVERWRITE if edit.before is None else Form.FRAGMENT


def _made(step: Step, command: str | None, texts: Texts) -> list[Made]:
    if command and git_output.may_make(command):
        output = result_of(step, texts.content).output
        return git_output.made_by(command, output, step.outcome is not Outcome.ERROR)
    if step.result is None:
        return []
    if step.name in _READS_OUTPUT:
        return git_output.made_earlier(texts.of(step.result) or "")
    if step.outcome is Outcome.OK and (step.name or "").endswith(_OPENS_REQUEST):
        return git_output.request_in(texts.of(step.result) or "")
    return []
