"""The rows of one session in Hermes Agent's state.db. docs/runtimes.md gives the rules."""

from collections.abc import Iterable

from asz_collector.core.sources import SessionName, Source, Unit
from asz_collector.dialects.base import Content, Filing, SessionReader
from asz_collector.dialects.hermes.messages import content_at
from asz_collector.dialects.hermes.reader import Database
from asz_collector.dialects.kit.readers import BySource, filed_under


class Hermes:
    def route(self, source: Source, current: frozenset[SessionName], units: Iterable[Unit]) -> Filing:
        return filed_under(source, source.name)

    def reader(self, session: SessionName) -> SessionReader:
        return BySource(lambda source: Database(session.id, source))

    def content(self, source: Source, unit: Unit, part: str) -> Content:
        return content_at(unit, part)


DIALECT = Hermes()
