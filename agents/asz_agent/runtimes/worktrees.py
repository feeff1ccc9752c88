"""Asks a git worktree on this machine which checkout it was made from."""

import contextlib
import re
from pathlib import Path

_LINK = re.compile(r"gitdir: ([^\r\n]+)")
_IN_CHECKOUT = re.compile(r"(.+)[/\\]\.git[/\\]worktrees[/\\]")


def checkout_of(folder: str | None) -> str | None:
    """Returns the checkout that the folder's worktree was made from, or None if it is not in such a worktree."""
    found = _IN_CHECKOUT.match(git_folder_of(folder) or "")
    return found[1] if found else None


def git_folder_of(folder: str | None) -> str | None:
    """Returns where git keeps the data of a worktree or a submodule, whose `.git` is a file that names that place."""
    start = Path(folder or "")
    if not start.is_absolute():
        return None
    with contextlib.suppress(OSError, ValueError):
        for root in (start, *start.parents):
            if (git := root / ".git").exists():
                link = _LINK.match(git.read_text("utf-8")) if git.is_file() else None
                return link and (link[1] if Path(link[1]).is_absolute() else str((root / link[1]).resolve()))
    return None
