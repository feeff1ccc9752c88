"""Feeds a session's evidence to its dialect."""

from collections.abc import Iterator

from sqlalchemy import Connection

from asz_agent.logs import log
from asz_assembler.records import Kind, Location, Record, Section, SessionFacts
from asz_collector.core import units
from asz_collector.core.sources import SessionName, Source, Unit
from asz_collector.dialects import dialect_for
from asz_collector.dialects.otlp_rules import OtlpRules
from asz_collector.dialects.without_text import WithoutText
from asz_collector.evidence import reading
from asz_collector.evidence.appended import Appended
from asz_collector.evidence.reading import Chunk, Position
from asz_proto.session_data_pb2 import GAP_DAMAGED, GAP_REFUSED, GAP_TOO_LARGE

START: Position = (0, 0)

_LOST = {
    GAP_TOO_LARGE: "This record was too large to keep.",
    GAP_REFUSED: "The collector refused these bytes.",
    GAP_DAMAGED: "These bytes are damaged in the store. The agent sends them again if it still has the file.",
}


class Reading:
    """Wraps a dialect's reader. It tracks the position in each source, and adds records for gaps and attributes."""

    def __init__(self, owner: str, name: SessionName, rules: OtlpRules) -> None:
        self.positions: dict[int, Position] = {}
        self.sources: dict[int, Source] = {}
        self._owner = owner
        self._reader = WithoutText(dialect_for(name.runtime, rules).reader(name))
        self._own_sections: list[Section] = []

    def read(
        self,
        connection: Connection,
        source: Source,
        until: Position | None = None,
        *,
        prefetched: Appended | None = None,
    ) -> Iterator[list[Unit]]:
        """Continues reading the source, and yields the units of one chunk at a time."""
        if source.attributes and source.id not in self.sources:
            self._label(source)
        self.sources[source.id] = source
        position = self.positions.get(source.id, START)
        if until is not None and until <= position:
            return
        blocks = prefetched.get((source.id, position)) if prefetched else None
        for chunk in reading.chunks_of(blocks or reading.blocks_from(connection, self._owner, source.id, position)):
            if until is not None and (chunk.generation, chunk.start) >= until:
                return
            self.positions[source.id] = (chunk.generation, chunk.end)
            yield self._feed(source, chunk)

    def sections(self) -> list[Section]:
        sections, self._own_sections = [*self._reader.sections(), *self._own_sections], []
        return sections

    def _feed(self, source: Source, chunk: Chunk) -> list[Unit]:
        if chunk.gap:
            if note := _LOST.get(chunk.gap):  # type: ignore[call-overload]
                self._add_unreadable(
                    Location(source.id, chunk.generation, chunk.start, chunk.end - chunk.start), "gap", note
                )
            return []
        found = list(units.split(source, chunk.generation, chunk.start, chunk.data))
        for unit in found:
            try:
                self._reader.read(source, (unit,))
            except Exception as error:
                # A fault in a dialect costs one record. The message could quote the transcript, so it is not logged.
                log.error("a dialect failed on a record", source=f"{source.id:x}", error=type(error).__name__)
                self._add_unreadable(unit.location, "failure", "asz failed on this record.")
        return found

    def _label(self, source: Source) -> None:
        """Adds a source's attributes as facts.

        When those of a stored source change, landing has the session replayed.
        """
        pairs = (line.partition("=") for line in source.attributes.split("\n"))
        facts = SessionFacts(attributes=tuple((key, value) for key, _, value in pairs))
        key = f"\U0010ffff{source.id} attributes"
        record = Record(Kind.FACTS, Location(source.id, 0, 0, 0), session_facts=facts)
        self._own_sections.append(Section(key, (key,), [record]))

    def _add_unreadable(self, location: Location, name: str, note: str) -> None:
        # No key or order of a dialect's sorts after this character, so transcripts are not read again for it.
        key = f"\U0010ffff{location.source}"
        self._own_sections.append(Section(key, (key,), [Record(Kind.UNREADABLE, location, name=name, note=note)]))
