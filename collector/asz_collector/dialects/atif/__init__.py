"""ATIF, the Agent Trajectory Interchange Format. `ingest/atif.py` stores a file as one line for each of its steps.

A line has `stream`, and either `trajectory` (a document without its steps and sub-agents) or `step`.
A step that started sub-agents has `children`: their streams, by the position of its result.
"""

from collections.abc import Iterable

from asz_collector.core.sources import SessionName, Source, Unit
from asz_collector.dialects.atif.content import content_of
from asz_collector.dialects.atif.reader import TrajectoryReader
from asz_collector.dialects.base import Content, Filing, SessionReader
from asz_collector.dialects.kit.lines import line_at
from asz_collector.dialects.kit.loose import as_object
from asz_collector.dialects.kit.readers import BySource, filed_under


class _Atif:
    def route(self, source: Source, current: frozenset[SessionName], units: Iterable[Unit]) -> Filing:
        """Files a source by its name, which is the session's id, a slash, and a digest of how the file begins."""
        return filed_under(source, source.name.rpartition("/")[0] or source.name)

    def reader(self, session: SessionName) -> SessionReader:
        return BySource(TrajectoryReader, supersedes=True)

    def content(self, source: Source, unit: Unit, part: str) -> Content:
        line, own_part = line_at(unit, part, "stream")
        return content_of(as_object(line.get("step")), own_part)


DIALECT = _Atif()
