"""The files that a session's steps changed, and the commits and pull requests that they made."""

from collections.abc import Iterator

from sqlalchemy import Table

from asz_assembler.model import Step, StepKind
from asz_assembler.records import Category, Outcome
from asz_collector.projections import git_output
from asz_collector.projections.base import Change, Projection, Row
from asz_collector.projections.gist import file_name
from asz_collector.projections.git_output import Made
from asz_collector.projections.texts import Texts
from asz_collector.store.schema.work import commits, edits

MAX_NAME = 255

_OPENS_REQUEST = ("create_pull_request", "create_merge_request")
_READS_OUTPUT = ("write_stdin", "BashOutput", "TaskOutput", "read_bash", "process")


class Work(Projection):
    name, version = "work", 1
    tables = (edits, commits)

    def project(self, change: Change) -> None:
        if change.is_stored:
            return
        steps = self.subject.structure.steps
        # All the old rows go first, since a step can have moved to another place.
        for (stream, _), old in steps.before.items():
            if old and (old.result or old.outcome):
                for table, key, _ in _rows(stream, old, change.texts):
                    change.rows[table][key] = None
        for place in steps.before:
            if (new := steps.get(place)) and (new.result or new.outcome):
                for table, key, values in _rows(place[0], new, change.texts):
                    change.rows[table][key] = values


def is_edit(step: Step) -> bool:
    """One that failed or was refused changed nothing, and an inherited one counts where it was made."""
    edits = step.request is not None and step.request.category in (Category.EDIT, Category.WRITE)
    return edits and step.outcome is Outcome.OK and not step.inherited


def runs_command(step: Step) -> bool:
    """The agent's shell or script, or a person's own shell line."""
    if step.request is None:
        return step.kind is StepKind.COMMAND
    return step.request.category in (Category.SHELL, Category.SCRIPT) and step.refusal is None


def indexed_name(path: str) -> str:
    return file_name(path).lower()[-MAX_NAME:]


def _rows(stream: str, step: Step, texts: Texts) -> Iterator[tuple[Table, Row, Row]]:
    where = (stream, step.talk, step.time)
    if step.request and is_edit(step):
        for position, path in enumerate(step.request.paths):
            yield edits, (step.id, position), (indexed_name(path), path, *where)
    elif not step.inherited:
        for name, *made in _made(step, texts):
            yield commits, (step.id, name), (*made, *where)


def _made(step: Step, texts: Texts) -> list[Made]:
    if step.result is None or step.content is None:
        return []
    if runs_command(step):
        content = texts.content(step.content)
        if content and content.command and git_output.may_make(content.command):
            output = "\n".join(texts.of(it) or "" for it in (step.result, *step.attachments))
            return git_output.made_by(content.command, output, step.outcome is not Outcome.ERROR)
    elif step.name in _READS_OUTPUT:
        return git_output.made_earlier(texts.of(step.result) or "")
    elif step.outcome is Outcome.OK and (step.name or "").endswith(_OPENS_REQUEST):
        return git_output.request_in(texts.of(step.result) or "")
    return []
