"""Records written as JSON lines, by which anyone can add a runtime. docs/adapters.md describes them."""

import re
from collections.abc import Iterable, Iterator, Sequence

from asz_assembler.records import Section
from asz_collector.core.sources import SessionName, Source, Unit
from asz_collector.dialects.base import Content, Filing
from asz_collector.dialects.kit.decoding import label
from asz_collector.dialects.runtimes import accepts_records
from asz_collector.dialects.session_data.conversion import content_at, records_of
from asz_collector.dialects.session_data.lines import Line, lines_of

_RUNTIME = re.compile(r"[a-z0-9][a-z0-9.-]{0,39}")
_SEPARATORS = re.compile(r"[\s_]+")


def _named_session(source: Source, line: Line) -> SessionName | None:
    """Returns the session that a line names.

    A runtime that does not accept Records is ignored, so that a line cannot add to that runtime's sessions.
    """
    if not (line.message.session or line.message.runtime):
        return None
    runtime = _SEPARATORS.sub("-", line.message.runtime.strip().lower())
    allowed = _RUNTIME.fullmatch(runtime) and accepts_records(runtime)
    return SessionName(runtime if allowed else source.runtime, label(line.message.session) or source.name)


def _session_of_file(source: Source) -> SessionName:
    return SessionName(source.runtime, source.name)


class _File:
    """The newest generation of a source."""

    def __init__(self, source: Source, generation: int) -> None:
        self.generation = generation
        self.session = _session_of_file(source)
        self.section = Section(str(source.id), (source.name, source.copy, source.host), [], True, source.name)


class SessionDataReader:
    def __init__(self, session: SessionName) -> None:
        self._session = session
        self._files: dict[int, _File] = {}

    def read(self, source: Source, units: Sequence[Unit]) -> None:
        for unit in units:
            file = self._files.get(source.id)
            if file is None or file.generation != unit.location.generation:
                file = self._files[source.id] = _File(source, unit.location.generation)
            for line in lines_of(unit):
                file.session = _named_session(source, line) or file.session
                if file.session == self._session:
                    file.section.records += records_of(line, self._session.runtime)

    def sections(self) -> Iterator[Section]:
        for file in self._files.values():
            if (section := file.section).records or section.replaces:
                file.section = Section(section.key, section.order, [], False, section.copy_of)
                yield section


class SessionData:
    def route(self, source: Source, current: frozenset[SessionName], units: Iterable[Unit]) -> Filing:
        sessions = set(current)
        for unit in units:
            for line in lines_of(unit):
                if named := _named_session(source, line):
                    sessions.add(named)
                elif not sessions or unit.location.offset == 0:
                    sessions.add(_session_of_file(source))
        return Filing(frozenset(sessions or {_session_of_file(source)}))

    def reader(self, session: SessionName) -> SessionDataReader:
        return SessionDataReader(session)

    def content(self, source: Source, unit: Unit, part: str) -> Content:
        return content_at(unit, part)


DIALECT = SessionData()
