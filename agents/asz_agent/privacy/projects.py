"""The `include` and `exclude` settings: which projects may leave the machine."""

import fnmatch
import os
import re
import unicodedata
from collections.abc import Iterable, Sequence

from asz_agent.config import SettingsError

UNKNOWN_PROJECT = "its project is unknown, and include or exclude is set"

_ANCHORED = re.compile(r"[/*]|[a-z]:")
# Likely mistakes in a pattern, with advice. They are allowed if a folder really has that name.
_MISTAKES = (
    (re.compile(r"[\x00-\x1f]"), "YAML read a backslash in it as an escape; use single quotes"),
    (
        re.compile(r"(?:[,;]\s*|\s+(?:- )?)(?:[/~*]|[A-Za-z]:[/\\])|(?<=..):[/~]|,$"),
        "give each folder an item of its own",
    ),
    (re.compile(r"\{.*,.*\}"), "braces are not expanded; give each folder an item of its own"),
    (re.compile(r"\$\{?[A-Za-z_]|%\w+%"), "it names a variable that is not set"),
)


class ProjectFilter:
    """Matches folders against patterns. Each is a folder or a glob, and covers everything below it. `exclude` wins."""

    def __init__(self, include: Sequence[str], exclude: Sequence[str], *, setting: str = "exclude") -> None:
        """`setting` is the name that error messages use for `exclude`."""
        self._include = _patterns("include", include)
        # Excluding everything in a folder excludes the folder itself too.
        self._exclude = {re.sub(r"(?<=[^/*]/)\*\*?/$", "", it) for it in _patterns(setting, exclude)}

    def __bool__(self) -> bool:
        return bool(self._include or self._exclude)

    def objection(self, project: str | None, others: Iterable[str] = ()) -> str | None:
        """Returns why a project's sessions are not sent, or None. `others` are more folders that they can reach."""
        if not self:
            return None
        if not project:
            return UNKNOWN_PROJECT
        folder = _normal(project)
        if any(_covers(self._exclude, it) for it in (folder, *map(_normal, others))):
            return "its project is excluded"
        if self._include and not _covers(self._include, folder):
            return "its project is not included"
        return None


def _patterns(setting: str, patterns: Sequence[str]) -> set[str]:
    """Validates and normalises patterns. A runtime may record a folder with its links resolved, so both forms count."""
    expanded = [os.path.expanduser(os.path.expandvars(it.strip())) for it in patterns]  # noqa: PTH111 - a glob is no Path
    for pattern in expanded:
        for mistake, advice in _MISTAKES:
            if mistake.search(pattern.removeprefix("\\\\?\\")) and not os.path.isdir(pattern):  # noqa: PTH112
                raise SettingsError(f"{setting}: {pattern!r} is not a folder: {advice}")
        if not _ANCHORED.match(_normal(pattern)):
            raise SettingsError(f"{setting}: expected a full path, or a glob such as */name, got {pattern!r}")
    resolved = (os.path.realpath(pattern) for pattern in expanded if os.path.isabs(pattern))  # noqa: PTH117
    return {_normal(pattern) for pattern in (*expanded, *resolved)}


def _normal(path: str) -> str:
    """Normalises letter case, accents and slashes, whose differences macOS and Windows ignore."""
    return unicodedata.normalize("NFC", path).casefold().replace("\\", "/").removeprefix("//?/").rstrip("/") + "/"


def _covers(patterns: set[str], folder: str) -> bool:
    return any(folder.startswith(pattern) or fnmatch.fnmatchcase(folder, f"{pattern}*") for pattern in patterns)
