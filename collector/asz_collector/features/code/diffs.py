"""What a session did to each file, as one diff."""

import re
from dataclasses import dataclass, field

from msgspec.structs import replace

from asz_assembler.model import Step, StepKind, Talk
from asz_assembler.records import MAIN, Category
from asz_collector.dialects.base import Edit
from asz_collector.dialects.commands import runs_command
from asz_collector.dialects.without_text import require_text
from asz_collector.features.code import patches, paths, shell
from asz_collector.features.code.types import DiffQuery, FileDiff, NetDiff, Reason
from asz_collector.projections.recorded_edits import edits_of
from asz_collector.projections.short_text import file_name
from asz_collector.projections.work import is_edit
from asz_collector.queries.lookup import Session
from asz_collector.queries.session.citations import in_time, named, steps_of
from asz_collector.queries.session.structure import objects
from asz_collector.store.schema.structure import talks

_MASK = re.compile(r"\*{4}")
_ESCAPES = {ord("\\"): "\\\\", ord('"'): '\\"', **{code: f"\\{code:03o}" for code in range(32)}}


@dataclass
class _File:
    """One file, followed through a session. A text of None is a file that does not exist."""

    path: str
    is_known: bool = False
    start: str | None = None
    text: str | None = None
    edits: list[tuple[Step, Edit]] = field(default_factory=list)
    reasons: dict[str, str] = field(default_factory=dict)
    # The step ids of shell commands that ran since the whole text was last known.
    writer: str | None = None  # The first that names this file and seems to change it.
    may_have_written: str | None = None  # The first that may change any file.

    def record_text(self, step: Step, text: str | None) -> None:
        if not self.edits:
            self.start = text
            if self.writer and not (self.is_known and text == self.text):
                self._mark_partial("a shell command may have changed it before the first edit", self.writer)
        elif self.is_known and text != self.text:
            self._mark_partial("something other than these edits changed it", step.id)
        self.is_known, self.text, self.writer, self.may_have_written = True, text, None, None

    def edit(self, step: Step, edit: Edit) -> None:
        is_new = edit.before == "" and edit.diff is None and not self.text and not edit.whole
        if edit.whole or is_new:
            self.record_text(step, edit.before if edit.whole else self.text)
        elif command := self.writer or (self.is_known and self.may_have_written):
            self._mark_partial("a shell command may have changed it in between", command)
        is_first = not self.edits
        self.edits.append((step, edit))
        if edit == Edit(edit.path):
            self._mark_partial("the text of an edit is not recorded", step.id)
        elif edit.whole or _deletes(step, edit):
            self.text = edit.after if edit.whole else None
        elif self.is_known and (text := patches.applied(self.text or "", edit)) is not None:
            self.text = text
        elif self.is_known:
            self.is_known = False
            self._mark_partial("an edit does not fit the text before it in exactly one place", step.id)
        if is_first and not self.is_known and not self.reasons:
            self._mark_partial("its text before the first edit is not recorded", step.id)

    def finish(self, rewound_steps: set[str]) -> None:
        # A later whole text has shown whether the rewind restored the file.
        last_whole = max((at for at, (_, edit) in enumerate(self.edits) if edit.whole), default=0)
        if undone := next((step.id for step, _ in self.edits[last_whole:] if step.id in rewound_steps), None):
            self._mark_partial("an edit's Talk was rewound, which may have restored it", undone)
        if self.writer:
            self._mark_partial("a shell command may have changed it after the last edit", self.writer)

    def _mark_partial(self, why: str, step: str) -> None:
        self.reasons.setdefault(why, step)


def net_diff(session: Session, query: DiffQuery) -> NetDiff:
    require_text(session.facts, whole=True)
    described = [_describe(session, it) for it in _trace_files(session, query.path) if it.edits]
    return NetDiff(
        **named(session),
        files=[it for it in described if it["diff"]],
        unchanged=[it["path"] for it in described if not it["diff"]],
    )


def resolved_edits(session: Session, step: Step) -> list[Edit]:
    """Returns the edits of a step, with absolute paths where the session's folder is known."""
    evidence = session.evidence
    found = edits_of(
        step, session.row.runtime, evidence.content, lambda at: (evidence.source(at.source), evidence.unit(at))
    )
    return [replace(it, path=paths.resolved(it.path, session.facts.cwd)) for it in found]


def _trace_files(session: Session, ending: str | None) -> list[_File]:
    placed = list(in_time(steps_of(session, StepKind.TOOL, StepKind.COMMAND)))
    own_steps = [it.step for it in placed if not it.step.inherited]
    changed = {path for step in own_steps if is_edit(step) for path in _paths(session, step)}
    files = {it: _File(it) for it in sorted(changed) if not ending or paths.ends_with(it, ending)}
    for step in own_steps:
        if runs_command(step):
            command = (step.content and session.evidence.content(step.content).command) or ""
            may_have_written = step.id if shell.may_write_any(command) else None
            for file in files.values():
                file.writer = file.writer or (step.id if shell.writes(command, file_name(file.path)) else None)
                file.may_have_written = file.may_have_written or may_have_written
        elif step.went_through and files.keys() & _paths(session, step):
            for edit in resolved_edits(session, step):
                if edit.path in files and is_edit(step):
                    files[edit.path].edit(step, edit)
                elif edit.path in files and edit.whole:
                    files[edit.path].record_text(step, edit.before)
    rewound = {it.ordinal for it in objects(session, talks, Talk, talks.c.stream == MAIN) if it.rewound}
    rewound_steps = {step.id for stream, step in placed if stream == MAIN and step.talk in rewound}
    for file in files.values():
        file.finish(rewound_steps)
    return list(files.values())


def _paths(session: Session, step: Step) -> set[str]:
    return {paths.resolved(it, session.facts.cwd) for it in (step.request.paths if step.request else ())}


def _deletes(step: Step, edit: Edit) -> bool:
    """Says whether an edit deletes its file. Only a patch does, since writing nothing leaves an empty file."""
    return edit == Edit(edit.path, after="") and step.request is not None and step.request.category is Category.EDIT


def _describe(session: Session, file: _File) -> FileDiff:
    relative = paths.within(file.path, session.facts)
    old, new = (_quoted(f"{side}/{(relative or file.path).lstrip('/')}") for side in "ab")
    body = "" if file.reasons else patches.hunks(file.start, file.text)
    if _MASK.search(body) and (masked := _masked_step(session, file)):
        file.reasons["a secret in it is masked"] = masked
    if file.reasons:
        body = "".join(patches.shown(edit) for _, edit in file.edits)
        diff = f"--- {old}\n+++ {new}\n{body}"
    elif body:
        source = "/dev/null" if file.start is None else old
        target = "/dev/null" if file.text is None else new
        diff = f"--- {source}\n+++ {target}\n{body}"
    elif file.start == file.text:
        diff = ""
    elif file.start is None:
        # git's own header for an empty file names it from the repository's root, so a subfolder would skip it.
        diff = f"--- /dev/null\n+++ {new}\n@@ -0,0 +1 @@\n+\n\\ No newline at end of file\n"
    else:
        diff = f"diff --git {old.rstrip()} {new.rstrip()}\ndeleted file mode 100644\n"
    signs = [line[0] for line in patches.lines_of(body)]
    return FileDiff(
        path=file.path,
        relative_path=relative,
        diff=diff,
        qualification="partial" if file.reasons else "observed",
        reasons=[Reason(text=text, step=step) for text, step in file.reasons.items()],
        steps=list(dict.fromkeys(step.id for step, _ in file.edits)),
        added=signs.count("+"),
        removed=signs.count("-"),
    )


def _masked_step(session: Session, file: _File) -> str | None:
    return next((step.id for step, _ in file.edits if any(map(session.evidence.masked, step.evidence))), None)


def _quoted(name: str) -> str:
    """Quotes a name with odd characters or a space, as git does."""
    escaped = name.translate(_ESCAPES)
    if escaped != name:
        return f'"{escaped}"'
    return f"{name}\t" if " " in name else name
