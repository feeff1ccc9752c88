"""Claude Code's files under `projects/<slug>/`, in the layouts of versions 1.0 to 2.1."""

import contextlib
import glob
import itertools
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import msgspec

from asz_agent.reading.files import COMPRESSED
from asz_agent.runtimes.base import SAFE_SESSION_ID, FileSource, RowSource, Skipped, first_objects
from asz_agent.runtimes.claude_fields import FIELDS
from asz_agent.runtimes.claude_index import INDEX, titles_in
from asz_agent.runtimes.notes import WithNotes, note
from asz_agent.runtimes.worktrees import checkout_of
from asz_proto.session_data_pb2 import SHAPE_DOCUMENT, SHAPE_LINES

_PART = "([^/]+)"
_CHILD = f"{_PART}/subagents/(?:workflows/{_PART}/)?agent-{_PART}"

# A transcript that Claude Code has set aside: ID.orphaned-TIME-SUFFIX.jsonl or ID.jsonl.superseded-TIME.
_SET_ASIDE = re.compile(r"(.+?)(?:(\.orphaned-[^/]+)\.jsonl|\.jsonl(\.(?:superseded|orphaned)-[^/]+))")

_MAIN = re.compile(r"(?!agent-)[^.]+\.jsonl")

# The path below the slug. Its groups, joined by slashes, are the source's name.
_LAYOUT = [
    (kind, shape, re.compile(pattern))
    for kind, shape, pattern in (
        ("flat-agent", SHAPE_LINES, rf"agent-{_PART}\.jsonl"),
        ("transcript", SHAPE_LINES, rf"{_PART}\.jsonl"),
        ("subagent", SHAPE_LINES, rf"{_CHILD}\.jsonl"),
        ("sidecar", SHAPE_DOCUMENT, rf"{_CHILD}\.meta\.json"),
        ("model-calls", SHAPE_LINES, rf"{_PART}/subagents/model-calls/calls\.jsonl\.record"),
        ("journal", SHAPE_LINES, rf"{_PART}/subagents/workflows/{_PART}/journal\.jsonl"),
        ("manifest", SHAPE_DOCUMENT, rf"{_PART}/workflows/{_PART}\.json"),
        ("script", SHAPE_DOCUMENT, rf"{_PART}/(?:workflows/)?scripts/{_PART}"),
        ("tool-result", SHAPE_DOCUMENT, rf"{_PART}/tool-results/{_PART}"),
        ("title", SHAPE_DOCUMENT, rf"{_PART}/custom-title\.json"),
    )
]


class _DesktopTask(msgspec.Struct, rename="camel"):
    user_selected_folders: tuple[str, ...] = ()
    title: str | None = None


class ClaudeCode(WithNotes):
    name = "claude-code"
    home_variable = "CLAUDE_CONFIG_DIR"
    default_home = "~/.claude"
    folders = ("projects",)
    project_folders: tuple[str, ...] = ("projects/*",)
    fields = FIELDS
    text_kinds = ("manifest", "script", "tool-result", "title")

    def identify(self, parts: tuple[str, ...]) -> FileSource | Skipped:
        below_slug = "/".join(parts[1:])
        if below_slug.startswith("memory/"):
            return Skipped("memory, not a session")
        if aside := _SET_ASIDE.fullmatch(below_slug):
            below_slug = f"{aside[1]}.jsonl"
        for kind, shape, pattern in _LAYOUT:
            if match := pattern.fullmatch(below_slug):
                # Stores already hold orphaned transcripts under their whole names.
                suffix = (aside[2] or aside[3]) if aside and kind == "transcript" else ""
                return FileSource(kind, "/".join(filter(None, match.groups())) + suffix, shape, session=match[1])
        return Skipped("not a session file")

    def project(self, path: Path) -> str | None:
        """Reads the project from `cwd`, since the slug maps many characters to one."""
        records = itertools.chain.from_iterable(map(first_objects, _files_with_cwd(path)))
        return next((cwd for record in records if isinstance(cwd := record.get("cwd"), str)), None)

    def other_projects(self, path: Path) -> tuple[str, ...]:
        """Returns the folders that a Claude Desktop task was given, since its `cwd` is inside a virtual machine."""
        return _desktop_task(path).user_selected_folders

    def working_folder(self, record: dict[str, Any]) -> object:
        """Returns a line's folder. For a worktree it is the checkout, which still counts once the worktree is gone."""
        worktree = record.get("worktreeSession")
        return worktree.get("originalCwd") if isinstance(worktree, dict) else record.get("cwd")

    def databases(self, home: Path) -> Iterable[Path]:
        return home.glob(f"projects/*/{INDEX}")

    def notes(self, path: Path) -> Iterable[RowSource]:
        if path.name == INDEX:
            yield from titles_in(path)
        elif path.parents[1].name == "projects" and _MAIN.fullmatch(path.name):
            facts = {"repository": checkout_of(self.project(path)), "title": _desktop_task(path).title}
            yield from (note(path.stem, [path], **{name: fact}) for name, fact in facts.items() if fact)

    def transcripts_of(self, home: Path, session: str) -> Iterator[Path]:
        """Yields the main files of the session with this id, which is untrusted."""
        if SAFE_SESSION_ID.fullmatch(session):
            for pattern in self.project_folders:
                yield from home.glob(f"{pattern}/{session}.jsonl")

    def main_files(self, path: Path) -> Iterator[Path]:
        projects, (slug, session, *below) = _located(path)
        if not below and session.startswith("agent-"):
            named = (record["sessionId"] for record in first_objects(path) if "sessionId" in record)
            session = str(next(named, ""))
        elif not below:
            return
        if (beside := projects / slug / f"{session}.jsonl").is_file():
            yield beside
        elif below:
            # A script can land under another slug than its session.
            yield from projects.glob(f"*/{glob.escape(session)}.jsonl")


def _desktop_task(path: Path) -> _DesktopTask:
    projects, _ = _located(path)
    task = projects.parent.parent
    with contextlib.suppress(OSError, msgspec.DecodeError):
        if task.name.startswith("local_"):
            return msgspec.json.decode(task.with_name(f"{task.name}.json").read_bytes(), type=_DesktopTask)
    return _DesktopTask()


def _files_with_cwd(path: Path) -> Iterator[Path]:
    """Yields the files that can show where the session of `path` ran, the best first."""
    projects, (slug, session, *below) = _located(path)
    if not below:
        yield path
        return
    yield from RUNTIME.main_files(path)
    # A child can lack a main file.
    yield from (projects / slug / session).glob("subagents/**/agent-*.jsonl")


def _located(path: Path) -> tuple[Path, tuple[str, ...]]:
    """Returns the folder `projects`, and the path below it."""
    depth = next(depth for depth in range(2, len(path.parts)) if _lies_in_projects(path.parts[-depth - 1 :]))
    return path.parents[depth - 1], path.parts[-depth:]


def _lies_in_projects(parts: tuple[str, ...]) -> bool:
    top, *folders, name = parts
    return top == "projects" and isinstance(RUNTIME.identify((*folders, name.removesuffix(COMPRESSED))), FileSource)


RUNTIME = ClaudeCode()
