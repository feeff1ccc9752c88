"""Derives the repository that a git worktree belongs to from the worktree's path alone."""

import re

_SLASH, _NAME = r"[/\\]", r"[^/\\]+"
_HOME = rf"(?:(?:[A-Za-z]:)?{_SLASH}(?:home|Users){_SLASH}{_NAME}|/root){_SLASH}"
_FOLDER = rf"\.(?:\w+[/\\-])?worktrees{_SLASH}"  # .worktrees, .claude/worktrees, .claude-worktrees
_PLACES = [
    re.compile(pattern)
    for pattern in (
        # A folder in the user's home holds the worktrees of all repositories, and gives only their names.
        rf"(?P<repository>{_HOME}\.codex{_SLASH}worktrees){_SLASH}{_NAME}(?P<name>{_SLASH}{_NAME})",
        rf"(?P<repository>{_HOME}{_FOLDER}{_NAME})(?P<name>){_SLASH}{_NAME}",
        rf"(?!{_HOME}\.)(?P<repository>.*?[^/\\])(?P<name>)(?:{_SLASH}{_FOLDER}|[.-]worktrees{_SLASH}){_NAME}",
    )
]


def split_worktree(path: str) -> tuple[str, str]:
    """Returns the repository and the path below the worktree.

    A path outside any worktree is returned whole, with "".
    """
    for place in _PLACES if "worktrees" in path else ():
        if match := place.match(path):
            return match["repository"] + match["name"], path[match.end() :]
    return path, ""
