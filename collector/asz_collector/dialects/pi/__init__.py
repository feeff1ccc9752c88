"""The sessions of Pi and Oh My Pi. docs/runtimes.md gives the rules."""

from collections.abc import Iterable
from itertools import islice

from asz_collector.core.sources import SessionName, Source, Unit
from asz_collector.dialects.base import Content, Filing, SessionReader
from asz_collector.dialects.kit.decoding import label
from asz_collector.dialects.kit.lines import lines_of
from asz_collector.dialects.kit.readers import HEAD_UNITS, BySource, filed_under
from asz_collector.dialects.pi.content import MARKER, content_at
from asz_collector.dialects.pi.entries import Entries, session_in
from asz_collector.dialects.session_data.alongside import AlongsideRecords


class Pi:
    def route(self, source: Source, current: frozenset[SessionName], units: Iterable[Unit]) -> Filing:
        file, _, child = source.name.partition("/")
        by_name = filed_under(source, session_in(file))
        if child or current:
            return Filing(current) if current else by_name
        head = (line.value for unit in islice(units, HEAD_UNITS) for line in lines_of(unit, MARKER))
        session = next((label(it.get("id")) for it in head if it.get("type") == "session"), None)
        return filed_under(source, session) if session else by_name

    def reader(self, session: SessionName) -> SessionReader:
        # The client writes a file of version 1 anew when it loads it.
        return BySource(Entries, supersedes=True)

    def content(self, source: Source, unit: Unit, part: str) -> Content:
        return content_at(unit, part)


DIALECT = AlongsideRecords(Pi())
