"""Decides how much of a source `include` and `exclude` allow.

That is all of it, none of it, or the part before a *move*: the first line written in a folder that is left out.
"""

import contextlib
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from asz_agent.privacy.projects import ProjectFilter
from asz_agent.privacy.worktrees import Worktrees
from asz_agent.reading.files import UNREADABLE, OpenFile, signature
from asz_agent.reading.json_lines import whole_lines
from asz_agent.runtimes.base import RowSource, Runtime
from asz_agent.settings import AgentSettings
from asz_proto.session_data_pb2 import SHAPE_LINES, Shape

_MOVED = "its session moved into a folder that is left out"
_CWD = re.compile(rb'"(?:cwd|originalCwd)"\s*:\s*("(?:[^"\\\n]|\\.)*+")')
_TIME = re.compile(rb'"timestamp"\s*:\s*"(\d{4}-[^"\n]*)"')
_REMEMBERED_FILES = 128


class Verdict(NamedTuple):
    end: int | None = None  # No record from this offset on may be read.
    objection: str | None = None  # Why the source, or its end, is left out.


class _Search(NamedTuple):
    """How far a file was searched for a move."""

    end: int
    moved_at: bytes | None  # The time of the line that stopped the search, or b"" if it has none. None without a move.
    stat: os.stat_result
    edges: int  # See `OpenFile.edges`.


class Admission:
    """Applies the project filter to every runtime. A runtime only says in which folders a session worked."""

    def __init__(self, settings: AgentSettings) -> None:
        self.projects = ProjectFilter(settings.include, settings.exclude)
        self._worktrees = Worktrees(settings.state_dir)
        self._searches: dict[tuple[str, bytes | None], _Search] = {}

    def __bool__(self) -> bool:
        """Says whether any filter is set."""
        return bool(self.projects)

    def objection(self, folder: str | None, others: Iterable[str | None] = ()) -> str | None:
        """Returns why the sessions in a folder are not sent, or None. `others` are more folders that they can reach."""
        if not (self and folder):
            return self.projects.objection(folder)
        folders = [folder, *filter(None, others)]
        origins = [origin for reachable in folders for origin in self._worktrees.origins_of(reachable)]
        if objection := self.projects.objection(folder, [*folders, *origins]):
            self._worktrees.remember(folder)
        return objection

    def of_file(self, runtime: Runtime, file: OpenFile, shape: Shape) -> Verdict:
        if not self:
            return Verdict()
        path = Path(file.path)
        if objection := self.objection(runtime.project(path), runtime.other_projects(path)):
            return Verdict(0, objection)
        moves = []
        for main in runtime.main_files(path):
            with contextlib.suppress(*UNREADABLE), contextlib.closing(OpenFile(str(main))) as opened:
                moves.append(self._search(runtime, opened, None).moved_at)
        return self.of_content(runtime, file, shape, min((time for time in moves if time is not None), default=None))

    def of_content(self, runtime: Runtime, file: OpenFile, shape: Shape, since: bytes | None = None) -> Verdict:
        """Decides by a file's lines alone.

        `since` is when the session's main transcript moved. A record is then sent only if it is known to be older.
        """
        if not self or shape != SHAPE_LINES:
            return Verdict() if since is None else Verdict(0, _MOVED)
        search = self._search(runtime, file, since)
        return Verdict(search.end, None if search.moved_at is None else _MOVED)

    def objection_to_rows(self, runtime: Runtime, source: RowSource) -> str | None:
        if not self or not source.transcripts:
            return self.objection(source.project, [source.repository, *source.other_projects])
        for path in source.transcripts:
            try:
                with contextlib.closing(OpenFile(str(path))) as file:
                    objection = self.of_file(runtime, file, SHAPE_LINES).objection
            except UNREADABLE:
                objection = self.objection(None)
            if objection:
                return objection
        return None

    def first_move(self, runtime: Runtime, lines: bytes) -> int | None:
        """Returns the offset of the first line that was written in an excluded folder."""
        suspects = {cwd for cwd in set(_CWD.findall(lines)) if self.objection(_decoded(cwd, str))}
        if not suspects:
            return None
        for match in _CWD.finditer(lines):
            if match[1] in suspects:
                start = lines.rfind(b"\n", 0, match.start()) + 1
                record = _decoded(_line_at(lines, start), dict)
                # The key may be a tool's argument. In a damaged line that cannot be checked, so it counts.
                folder = runtime.working_folder(record) if record else _decoded(match[1], str)
                if folder and isinstance(folder, str) and self.objection(folder):
                    return start
        return None

    def _search(self, runtime: Runtime, file: OpenFile, since: bytes | None) -> _Search:
        stat, end, moved_at = file.stat(), 0, None
        if (known := self._searches.pop((file.path, since), None)) and signature(known.stat) == signature(stat):
            self._searches[file.path, since] = known
            return known
        grew = known and os.path.samestat(stat, known.stat) and stat.st_size > known.stat.st_size
        if known and grew and file.edges(known.end) == known.edges:
            end = known.end
        for lines in whole_lines(file.at(end)):
            stops = (self.first_move(runtime, lines), None if since is None else _first_since(lines, since))
            if (stop := min((it for it in stops if it is not None), default=None)) is not None:
                end, moved_at = end + stop, _time_of(_line_at(lines, stop)) or b""
                break
            end += len(lines)
        self._searches[file.path, since] = search = _Search(end, moved_at, stat, file.edges(end))
        if len(self._searches) > _REMEMBERED_FILES:
            del self._searches[next(iter(self._searches))]
        return search


def names_a_folder(lines: bytes) -> bool:
    return bool(_CWD.search(lines))


def _first_since(lines: bytes, since: bytes) -> int | None:
    """Returns the offset of the first line that is not known to be older than `since`."""
    start = 0
    for line in lines.split(b"\n"):
        if line.strip() and (_time_of(line) or since) >= since:
            return start
        start += len(line) + 1
    return None


def _time_of(line: bytes) -> bytes | None:
    """Returns a line's latest timestamp as text, which sorts correctly because a runtime uses only one format."""
    return max(_TIME.findall(line), default=None)


def _line_at(lines: bytes, start: int) -> bytes:
    return lines[start : lines.find(b"\n", start) + 1 or None]


def _decoded(data: bytes, kind: type) -> Any:
    try:
        return msgspec.json.decode(data.decode("utf-8-sig", "replace"), type=kind)
    except (msgspec.DecodeError, RecursionError):
        return None
