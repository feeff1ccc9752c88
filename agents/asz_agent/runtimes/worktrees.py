"""Asks a git worktree on this machine which checkout it was made from."""

import contextlib
import re
from pathlib import Path

_LINK = re.compile(r"gitdir: (.+)[/\\]\.git[/\\]worktrees[/\\]")


def checkout_of(folder: str | None) -> str | None:
    """None unless the folder lies in a linked worktree, whose `.git` is a file that names the checkout's."""
    start = Path(folder or "")
    with contextlib.suppress(OSError, ValueError):
        for root in (start, *start.parents) if start.is_absolute() else ():
            if (git := root / ".git").exists():
                link = _LINK.match(git.read_text("utf-8")) if git.is_file() else None
                return link and (link[1] if Path(link[1]).is_absolute() else str((root / link[1]).resolve()))
    return None
