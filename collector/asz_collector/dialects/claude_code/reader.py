"""Hands each source of a session to what reads it, and gathers the sections."""

from collections.abc import Sequence
from itertools import chain

from asz_assembler.records import Kind, Record, Section
from asz_collector.core.sources import SessionName, Source, Unit
from asz_collector.dialects.claude_code import side_files, signals, sources
from asz_collector.dialects.claude_code.echoes import RepeatedHistory
from asz_collector.dialects.claude_code.joins import Joins
from asz_collector.dialects.claude_code.progress import ProgressChildren
from asz_collector.dialects.claude_code.transcript import Transcript
from asz_collector.dialects.claude_code.turns import Turns
from asz_proto.session_data_pb2 import SHAPE_TELEMETRY


class Reader:
    def __init__(self, session: SessionName) -> None:
        self._session = session.id
        self._joins = Joins()
        self._turns = Turns()
        self._echoes = RepeatedHistory()
        self._progress = ProgressChildren(session.id)
        self._transcripts: dict[tuple[int, int], Transcript] = {}
        self._sections: dict[str, Section] = {}

    def read(self, source: Source, units: Sequence[Unit]) -> None:
        if not units:
            return
        generation = units[0].location.generation
        if source.shape == SHAPE_TELEMETRY:
            self._append(source, generation, self._read_telemetry(source, units))
        elif source.kind in sources.TRANSCRIPTS:
            self._read_transcript(source, generation, units)
        elif source.kind == sources.JOURNAL:
            records = [record for unit in units for record in side_files.journal_records(source, unit)]
            self._append(source, generation, records)
        elif source.kind in sources.ATTACHMENTS:
            self._joins.offer(source, units[-1].location)
        else:
            key, record = str(source.id), side_files.document_record(source, units[-1])
            self._sections[key] = Section(key, sources.order_of(source), [record], replaces=True)

    def sections(self) -> list[Section]:
        sections, self._sections = self._sections, {}
        turns = self._turns.withdraw() if self._joins.has_conversation else self._turns.take_sections()
        derived = (it.take_sections() for it in (self._echoes, self._progress, self._joins))
        return [*turns, *sections.values(), *chain.from_iterable(derived)]

    def _append(self, source: Source, generation: int, records: list[Record]) -> None:
        if (key := f"{source.id}/{generation}") in self._sections:
            self._sections[key].records += records
        elif records:
            self._sections[key] = _section(source, generation, records)

    def _read_transcript(self, source: Source, generation: int, units: Sequence[Unit]) -> None:
        key = source.id, generation
        if key not in self._transcripts:
            self._transcripts[key] = Transcript(self._session, source, self._joins, self._progress)
        transcript = self._transcripts[key]
        records = [record for unit in units for record in transcript.read(unit)]
        if transcript.is_auxiliary and source.kind != sources.MODEL_CALLS:
            self._echoes.add(_section(source, generation, records))
            return
        if source.kind == sources.TRANSCRIPT:
            self._echoes.note_main(records)
        else:
            self._echoes.note_child(_section(source, generation, records))
        self._append(source, generation, records)

    def _read_telemetry(self, source: Source, units: Sequence[Unit]) -> list[Record]:
        """Reads telemetry, and returns only what is unreadable.

        The rest describes the session if there is no file, and otherwise adds measurements.
        """
        unreadable = []
        for unit in units:
            item = signals.item_of(source, unit)
            if item is None:
                unreadable.append(Record(Kind.UNREADABLE, unit.location, name=source.kind))
            elif signal := signals.signal_of(item, unit.location, self._session):
                self._turns.add(signal)
                if measurement := signal.measurement():
                    self._joins.measure(measurement)
        return unreadable


def _section(source: Source, generation: int, records: list[Record]) -> Section:
    order = (*sources.order_of(source), generation)
    return Section(f"{source.id}/{generation}", order, records, copy_of=f"{source.kind}/{sources.plain_name(source)}")
