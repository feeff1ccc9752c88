"""OpenCode's sessions, as rows of its database or as one file for each object. docs/runtimes.md gives the rules."""

from collections.abc import Iterable

from asz_collector.core.sources import SessionName, Source, Unit
from asz_collector.dialects.base import Content, Filing, SessionReader
from asz_collector.dialects.kit.decoding import label
from asz_collector.dialects.kit.readers import filed_under
from asz_collector.dialects.opencode import version2
from asz_collector.dialects.opencode.objects import object_in
from asz_collector.dialects.opencode.parts import content_of
from asz_collector.dialects.opencode.reader import OpenCodeReader


class OpenCode:
    def route(self, source: Source, current: frozenset[SessionName], units: Iterable[Unit]) -> Filing:
        if current and source.kind == "rows":
            return Filing(current)
        for stored in (object_in(source, unit) for unit in units):
            if stored.session:
                parent = label(stored.fields.get("parentID")) if stored.table == "session" else None
                return filed_under(source, stored.session, parent)
        return Filing(current) if current else filed_under(source, source.name)

    def reader(self, session: SessionName) -> SessionReader:
        return OpenCodeReader(session.id)

    def content(self, source: Source, unit: Unit, part: str) -> Content:
        stored = object_in(source, unit)
        if stored.table == version2.TABLE:
            return version2.content_at(stored.fields, part)
        return content_of(stored.fields, part)


DIALECT = OpenCode()
