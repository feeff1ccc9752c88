"""Paths as several machines and worktrees write them."""

import posixpath
import re

from asz_assembler.records import SessionFacts
from asz_collector.projections.worktrees import split_worktree

_WINDOWS = re.compile(r"[A-Za-z]:[/\\]|.*\\")
_ABSOLUTE = re.compile(r"[/\\~]|[A-Za-z]:[/\\]")


def plain(path: str) -> str:
    return posixpath.normpath(path.replace("\\", "/"))


def resolved(path: str, cwd: str | None) -> str:
    """Returns the path with forward slashes, made absolute where the folder is known."""
    return plain(path if _ABSOLUTE.match(path) or not cwd or path.startswith(f"{cwd}/") else f"{cwd}/{path}")


def ends_with(path: str, ending: str) -> bool:
    """Compares whole components. A worktree stands for its repository, and on Windows case does not count."""
    whole, end = plain(path), plain(ending.strip())
    pairs = [(whole, end), ("".join(split_worktree(whole)), "".join(split_worktree(end)))]
    if _WINDOWS.match(path) or _WINDOWS.match(ending):
        pairs = [(one.lower(), other.lower()) for one, other in pairs]
    return any(f"/{one}".endswith(f"/{other.lstrip('/')}") for one, other in pairs)


def is_same_file(recorded: str, in_repository: str) -> bool:
    """Says whether a recorded path can be this file of a repository, which may be cloned anywhere."""
    if _ABSOLUTE.match(recorded):
        return ends_with(recorded, in_repository)
    relative = plain(recorded).rpartition("../")[2]
    return ends_with(relative, in_repository) or ends_with(in_repository, relative)


def within(path: str, facts: SessionFacts) -> str | None:
    """Makes a resolved path relative to the session's folder. Returns None for a path outside it."""
    if (root := facts.cwd or facts.repository) and path.startswith(start := plain(root).rstrip("/") + "/"):
        return path.removeprefix(start)
    return None if _ABSOLUTE.match(path) else path
