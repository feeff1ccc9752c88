"""Copilot CLI's session events. docs/runtimes.md gives the rules."""

from collections.abc import Iterable

from asz_collector.core.sources import SessionName, Source, Unit
from asz_collector.dialects.base import Content, Filing, SessionReader
from asz_collector.dialects.copilot.content import content_at
from asz_collector.dialects.copilot.events import Events
from asz_collector.dialects.copilot.workspace import Workspace
from asz_collector.dialects.kit.readers import BySource, filed_under


class Copilot:
    def route(self, source: Source, current: frozenset[SessionName], units: Iterable[Unit]) -> Filing:
        return filed_under(source, source.name)

    def reader(self, session: SessionName) -> SessionReader:
        return BySource(lambda source: Workspace(source) if source.kind == "workspace" else Events(source))

    def content(self, source: Source, unit: Unit, part: str) -> Content:
        return content_at(unit, part)


DIALECT = Copilot()
