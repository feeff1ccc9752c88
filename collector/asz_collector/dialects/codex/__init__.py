"""Codex CLI rollouts, from 0.20 on. docs/runtimes.md gives the rules."""

from collections.abc import Iterable
from itertools import islice

from asz_collector.core.sources import SessionName, Source, Unit
from asz_collector.dialects.base import Content, Filing
from asz_collector.dialects.codex.content import content_at
from asz_collector.dialects.codex.lines import lines_of
from asz_collector.dialects.codex.reader import CodexReader
from asz_collector.dialects.codex.thread import thread_of
from asz_collector.dialects.kit.notes import noted_session
from asz_collector.dialects.kit.readers import HEAD_UNITS, filed_under


class Codex:
    def route(self, source: Source, current: frozenset[SessionName], units: Iterable[Unit]) -> Filing:
        if current:
            return Filing(current)
        if session := noted_session(source):
            return filed_under(source, session)
        head = (line for unit in islice(units, HEAD_UNITS) for line in lines_of(unit))
        thread = thread_of(source, next((line for line in head if line.type), None))
        return filed_under(source, thread.id, thread.owner)

    def reader(self, session: SessionName) -> CodexReader:
        return CodexReader(session.id)

    def content(self, source: Source, unit: Unit, part: str) -> Content:
        return content_at(unit, part)


DIALECT = Codex()
