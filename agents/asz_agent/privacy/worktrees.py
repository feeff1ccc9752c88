"""Finds the other folders that a session's folder stands for, which `exclude` covers too."""

import contextlib
import os
import re
from pathlib import Path

import msgspec

from asz_agent.runtimes.worktrees import git_folder_of

_BESIDE_CHECKOUT = re.compile(r"(.+?)[.-]worktrees[/\\]")


class Worktrees:
    """Remembers excluded worktrees, because nothing shows which repository a deleted one belonged to."""

    def __init__(self, state_dir: Path) -> None:
        self._path = state_dir / "worktrees.jsonl"
        self._known: dict[str, str] = {}
        with contextlib.suppress(OSError):
            for line in self._path.read_bytes().splitlines():
                with contextlib.suppress(ValueError):
                    self._known.update(msgspec.json.decode(line, type=dict[str, str]))

    def origins_of(self, folder: str) -> list[str]:
        """Returns the repository that the folder is a worktree of, and the target that it is a symbolic link to."""
        beside, target = _BESIDE_CHECKOUT.match(folder), None
        with contextlib.suppress(OSError, ValueError):
            target = os.path.realpath(folder)
        git_folder = git_folder_of(folder) or self._known.get(folder)
        return [origin for origin in (git_folder, beside and beside[1], target) if origin]

    def remember(self, folder: str) -> None:
        if (git_folder := git_folder_of(folder)) and self._known.get(folder) != git_folder:
            self._known[folder] = git_folder
            with contextlib.suppress(OSError, ValueError):
                self._path.parent.mkdir(0o700, parents=True, exist_ok=True)
                with self._path.open("ab") as file:
                    file.write(msgspec.json.encode({folder: git_folder}) + b"\n")
