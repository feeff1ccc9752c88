"""Lets adapters go on writing Records under the name of a runtime that has a dialect of its own."""

from collections.abc import Iterable, Sequence

from asz_assembler.records import Section
from asz_collector.core.sources import SessionName, Source, Unit
from asz_collector.dialects.base import Content, Dialect, Filing, SessionReader
from asz_collector.dialects.session_data import DIALECT as RECORDS

_KIND = "records"


class AlongsideRecords:
    def __init__(self, own: Dialect) -> None:
        self._own = own

    def route(self, source: Source, current: frozenset[SessionName], units: Iterable[Unit]) -> Filing:
        return (RECORDS if source.kind == _KIND else self._own).route(source, current, units)

    def reader(self, session: SessionName) -> SessionReader:
        return _Reader(self._own.reader(session), RECORDS.reader(session))

    def content(self, source: Source, unit: Unit, part: str) -> Content:
        return (RECORDS if source.kind == _KIND else self._own).content(source, unit, part)


class _Reader:
    def __init__(self, own: SessionReader, records: SessionReader) -> None:
        self._own, self._records = own, records

    def read(self, source: Source, units: Sequence[Unit]) -> None:
        (self._records if source.kind == _KIND else self._own).read(source, units)

    def sections(self) -> Iterable[Section]:
        return [*self._own.sections(), *self._records.sections()]
