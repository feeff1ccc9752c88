"""Codex CLI keeps one rollout file for each thread, and later moves, compresses or rewrites it under the same name."""

import contextlib
import functools
import re
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from asz_agent.reading.files import COMPRESSED
from asz_agent.runtimes.base import FileSource, RowSource, Skipped, first_objects
from asz_agent.runtimes.codex_fields import FIELDS
from asz_agent.runtimes.notes import WithNotes, note
from asz_agent.runtimes.worktrees import checkout_of

# A reverted thread goes on in a file named `<thread id>_<rollout id>`.
_ROLLOUT = re.compile(r"rollout-(?:\d{4}-\d\d-\d\dT\d\d-\d\d-\d\d-)?(?P<name>(?P<thread>[^_]+).*)\.jsonl")
_INDEX = "session_index.jsonl"
# The app makes its worktrees in `worktrees/<id>/<name of the repository>` under its home.
WORKTREE = re.compile(r".*[/\\]\.?codex[^/\\]*[/\\]worktrees[/\\][^/\\]+[/\\](?P<name>[^/\\]+)")


class Codex(WithNotes):
    name = "codex"
    home_variable = "CODEX_HOME"
    default_home = "~/.codex"
    folders = ("sessions", "archived_sessions")
    fields = FIELDS

    def identify(self, parts: tuple[str, ...]) -> FileSource | Skipped:
        match = _ROLLOUT.fullmatch(parts[-1])
        return FileSource("rollout", match["name"], session=match["thread"]) if match else Skipped("not a rollout")

    def project(self, path: Path) -> str | None:
        return _start_of(path).cwd

    def other_projects(self, path: Path) -> Iterable[str]:
        return filter(None, [_repository(path)])

    def working_folder(self, record: dict[str, Any]) -> str | None:
        match record:
            case {"type": "session_meta" | "turn_context", "payload": {"cwd": str(cwd)}}:
                return cwd
            case {"type": "event_msg", "payload": {"thread_settings": {"cwd": str(cwd)}}}:
                return cwd
        return None

    def databases(self, home: Path) -> Iterable[Path]:
        return [home / _INDEX]

    def notes(self, path: Path) -> Iterator[RowSource]:
        if path.name == _INDEX:
            rollouts = _rollouts(path.parent)
            for titled, title in _titles(path).items():
                if titled in rollouts:
                    yield note(titled, rollouts[titled], title=title)
        elif (thread := _thread(path)) and (repository := _repository(path)):
            yield note(thread, [path], repository=repository)


class _Entry(msgspec.Struct):
    id: str
    thread_name: str


def _titles(index: Path) -> dict[str, str]:
    """Returns each thread's title. The last line for a thread wins."""
    titles = {}
    with contextlib.suppress(OSError):
        for line in index.read_text("utf-8-sig", "replace").split("\n"):
            with contextlib.suppress(ValueError, RecursionError):
                entry = msgspec.json.decode(line, type=_Entry)
                titles[entry.id] = entry.thread_name
    return titles


def _thread(path: Path) -> str | None:
    match = _ROLLOUT.fullmatch(path.name.removesuffix(COMPRESSED))
    return match["thread"] if match else None


def _rollouts(home: Path) -> dict[str, list[Path]]:
    found = defaultdict(list)
    for path in (path for folder in Codex.folders for path in (home / folder).rglob("rollout-*")):
        if (thread := _thread(path)) and path.is_file():
            found[thread].append(path)
    return found


class _Start(NamedTuple):
    """Where a thread began."""

    cwd: str | None = None
    repository_url: str | None = None


def _start_of(rollout: Path) -> _Start:
    match next(first_objects(rollout), None):
        case {"payload": {"cwd": str(cwd), "git": {"repository_url": str(address)}}}:
            return _Start(cwd, address)
        case {"payload": {"cwd": str(cwd)}}:
            return _Start(cwd)
    return _Start()


def _repository(rollout: Path) -> str | None:
    """Returns the checkout that a thread's worktree was made from."""
    cwd, address = _start_of(rollout)
    if (stated := checkout_of(cwd)) or not (worktree := WORKTREE.match(cwd or "")):
        return stated
    # The app's worktree is gone. Other threads may have run in a checkout of that name, with the same address.
    home = next(folder.parent for folder in rollout.parents if folder.name in Codex.folders)
    named = re.compile(rf".*?[/\\]{re.escape(worktree['name'])}(?![^/\\])")
    folders = _checkouts(home, minute=int(time.monotonic() / 60)).get(address or "", ())
    candidates = {match[0] for match in map(named.match, folders) if match}
    return candidates.pop() if len(candidates) == 1 else None


@functools.lru_cache(maxsize=1)
def _checkouts(home: Path, minute: int) -> dict[str, set[str]]:
    """Returns the folders outside worktrees that threads ran in, by repository URL. `minute` only expires the cache."""
    found = defaultdict(set)
    for cwd, address in (_start_of(paths[0]) for paths in _rollouts(home).values()):
        if cwd and address and not WORKTREE.match(cwd):
            found[address].add(cwd)
    return found


RUNTIME = Codex()
