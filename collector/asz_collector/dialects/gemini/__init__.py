"""Gemini CLI's chats, as a log of changes or as one document. docs/runtimes.md gives the rules."""

from collections.abc import Iterable
from itertools import islice

from asz_collector.core.sources import SessionName, Source, Unit
from asz_collector.dialects.base import Content, Filing, SessionReader
from asz_collector.dialects.gemini.chat import Chat, parent_of
from asz_collector.dialects.gemini.messages import MARKER, content_at
from asz_collector.dialects.kit.decoding import label
from asz_collector.dialects.kit.lines import lines_of
from asz_collector.dialects.kit.notes import NoteReader, noted_session
from asz_collector.dialects.kit.readers import HEAD_UNITS, BySource, filed_under


class Gemini:
    def route(self, source: Source, current: frozenset[SessionName], units: Iterable[Unit]) -> Filing:
        if session := noted_session(source):
            return filed_under(source, session)
        unnamed = filed_under(source, source.name)
        if current and current != unnamed.sessions:
            return Filing(current)
        head = (line.value for unit in islice(units, HEAD_UNITS) for line in lines_of(unit, MARKER))
        session = next(filter(None, (label(it.get("sessionId")) for it in head)), None)
        return filed_under(source, session, parent_of(source)) if session else unnamed

    def reader(self, session: SessionName) -> SessionReader:
        return BySource(lambda source: NoteReader(source) if noted_session(source) else Chat(source))

    def content(self, source: Source, unit: Unit, part: str) -> Content:
        return content_at(unit, part)


DIALECT = Gemini()
