"""Reads what a Ref points at from the stored evidence."""

from sqlalchemy import Connection

from asz_assembler.records import Ref
from asz_collector.dialects import dialect_for
from asz_collector.dialects.base import Content
from asz_collector.dialects.without_text import content_of
from asz_collector.evidence.reading import UnitReader


class EvidenceReader(UnitReader):
    def __init__(self, connection: Connection, owner: str, runtime: str) -> None:
        """`runtime` is the session's: its dialect wrote the Refs, also those into telemetry."""
        super().__init__(connection, owner)
        self._dialect = dialect_for(runtime)

    def content(self, ref: Ref) -> Content:
        return content_of(self._dialect, self.source(ref.location.source), self.unit(ref.location), ref.part)

    def text(self, ref: Ref | None) -> str | None:
        return None if ref is None else self.content(ref).text
