"""Claude Desktop runs Claude Code with a config folder for each task: `<org>/<account>/local_<id>/.claude`."""

import sys
from pathlib import Path

import platformdirs

from asz_agent.runtimes.base import FileSource, Skipped
from asz_agent.runtimes.claude_code import ClaudeCode

_TASK = "local_"
_PROJECTS = (".claude", "projects")
_DEEPEST_TASK = 4


class ClaudeDesktop(ClaudeCode):
    name = "claude-desktop"
    wraps = ClaudeCode.name
    folders = ("local-agent-mode-sessions",)
    project_folders = tuple(
        f"local-agent-mode-sessions/{'*/' * depth}{_TASK}*/.claude/projects/*" for depth in range(_DEEPEST_TASK)
    )

    def homes(self) -> list[Path]:
        homes = [platformdirs.user_config_path("Claude", appauthor=False, roaming=True)]
        if sys.platform == "win32":  # The Store's package keeps its own copy of the roaming folder.
            homes += platformdirs.user_data_path().glob("Packages/*Claude_*/LocalCache/Roaming/Claude")
        return homes

    def enters(self, parts: tuple[str, ...]) -> bool:
        """Enters only the transcript folders, because a task's folder also holds the user's own files."""
        below = _below_task(parts)
        return len(parts) < _DEEPEST_TASK if below is None else below[:2] == _PROJECTS[: len(below)]

    def identify(self, parts: tuple[str, ...]) -> FileSource | Skipped:
        below = _below_task(parts) or ()
        return super().identify(below[2:]) if below[:2] == _PROJECTS else Skipped("not a session file")


def _below_task(parts: tuple[str, ...]) -> tuple[str, ...] | None:
    return next((parts[at + 1 :] for at, part in enumerate(parts[:_DEEPEST_TASK]) if part.startswith(_TASK)), None)


RUNTIME = ClaudeDesktop()
