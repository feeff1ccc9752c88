"""Codex CLI keeps one rollout file a thread, and later moves, compresses or rewrites it under the same name."""

import re
from itertools import islice
from pathlib import Path

from asz_agent.runtimes.base import FileSource, Runtime, Skipped, first_objects

# A reverted thread goes on in a file named `<thread id>_<rollout id>`.
_ROLLOUT = re.compile(r"rollout-(?:\d{4}-\d\d-\d\dT\d\d-\d\d-\d\d-)?(?P<name>(?P<thread>[^_]+).*)\.jsonl")


class Codex(Runtime):
    name = "codex"
    home_variable = "CODEX_HOME"
    default_home = "~/.codex"
    folders = ("sessions", "archived_sessions")

    def identify(self, parts: tuple[str, ...]) -> FileSource | Skipped:
        match = _ROLLOUT.fullmatch(parts[-1])
        return FileSource("rollout", match["name"], session=match["thread"]) if match else Skipped("not a rollout")

    def project(self, path: Path) -> str | None:
        for header in islice(first_objects(path), 1):
            if isinstance(payload := header.get("payload"), dict) and isinstance(cwd := payload.get("cwd"), str):
                return cwd
        return None


RUNTIME = Codex()
