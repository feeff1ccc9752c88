"""Claude Code's files under `projects/<slug>/`, in the layouts of versions 1.0 to 2.1."""

import itertools
import re
from collections.abc import Iterator
from pathlib import Path

from asz_agent.runtimes.base import FileSource, Runtime, Skipped, first_objects
from asz_proto.session_data_pb2 import SHAPE_DOCUMENT, SHAPE_LINES

_PART = "([^/]+)"
_CHILD = f"{_PART}/subagents/(?:workflows/{_PART}/)?agent-{_PART}"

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


class ClaudeCode(Runtime):
    name = "claude-code"
    home_variable = "CLAUDE_CONFIG_DIR"
    default_home = "~/.claude"
    folders = ("projects",)

    def identify(self, parts: tuple[str, ...]) -> FileSource | Skipped:
        below_slug = "/".join(parts[1:])
        if below_slug.startswith("memory/"):
            return Skipped("memory, not a session")
        for kind, shape, pattern in _LAYOUT:
            if match := pattern.fullmatch(below_slug):
                return FileSource(kind, "/".join(filter(None, match.groups())), shape, session=match[1])
        return Skipped("not a session file")

    def project(self, path: Path) -> str | None:
        """Taken from `cwd`, since the slug turns many characters into one."""
        records = itertools.chain.from_iterable(map(first_objects, _witnesses(path)))
        return next((cwd for record in records if isinstance(cwd := record.get("cwd"), str)), None)


def _witnesses(path: Path) -> Iterator[Path]:
    """The files that can tell where the session of `path` ran, the best first."""
    projects = next(folder for folder in path.parents[1:] if _is_projects(folder, path))
    slug, session, *below = path.relative_to(projects).parts
    if not below:
        yield path
        return
    yield projects / slug / f"{session}.jsonl"
    # A script can land under another slug than its session, and a child can lack a main file.
    yield from (other / f"{session}.jsonl" for other in projects.iterdir() if other.name != slug)
    yield from (projects / slug / session).glob("subagents/**/agent-*.jsonl")


def _is_projects(folder: Path, path: Path) -> bool:
    return folder.name == "projects" and isinstance(RUNTIME.identify(path.relative_to(folder).parts), FileSource)


RUNTIME = ClaudeCode()
