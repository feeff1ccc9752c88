"""Cursor's chats, from the editor's database and from transcripts. docs/runtimes.md gives the rules."""

from collections.abc import Iterable

from asz_collector.core.sources import SessionName, Source, Unit
from asz_collector.dialects.base import Content, Filing, SessionReader
from asz_collector.dialects.cursor import database, transcript
from asz_collector.dialects.cursor.reader import CursorReader
from asz_collector.dialects.kit.decoding import label
from asz_collector.dialects.kit.notes import noted_session
from asz_collector.dialects.kit.readers import filed_under
from asz_collector.dialects.kit.rows import row_of
from asz_collector.dialects.session_data.alongside import AlongsideRecords


class Cursor:
    def route(self, source: Source, current: frozenset[SessionName], units: Iterable[Unit]) -> Filing:
        if session := noted_session(source):
            return filed_under(source, session)
        if source.kind != database.KIND:
            parent, _, chat = source.name.rpartition("/")
            return filed_under(source, chat, parent or None)
        parents = (label(row.columns.get("parent")) for row in map(row_of, units) if row.table == "chat")
        if (named := next(filter(None, parents), None)) and named != source.name:
            return filed_under(source, source.name, named)
        return Filing(current) if current else filed_under(source, source.name)

    def reader(self, session: SessionName) -> SessionReader:
        return CursorReader(session.id)

    def content(self, source: Source, unit: Unit, part: str) -> Content:
        return database.content_at(unit, part) if source.kind == database.KIND else transcript.content_at(unit, part)


DIALECT = AlongsideRecords(Cursor())
