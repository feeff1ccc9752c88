"""Reads what the agent found out about a session outside its transcript: see `asz_agent.runtimes.notes`."""

from asz_assembler.records import Kind, Record, Section, SessionFacts
from asz_collector.core.sources import Source, Unit
from asz_collector.dialects.kit.decoding import label, path_of
from asz_collector.dialects.kit.lines import lines_of
from asz_collector.dialects.kit.loose import Object
from asz_collector.dialects.kit.sections import GrowingSection

_LAST = 99  # A note overrules what a transcript says.
_TITLE_RANK = 2


def noted_session(source: Source) -> str | None:
    """Returns the session that a source is a note on, or None for any other source."""
    return source.name.rpartition("/")[0] if source.kind == "note" else None


class NoteReader:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._section = GrowingSection()

    def decode(self, unit: Unit) -> Object:
        return lines_of(unit)[-1].value

    def read(self, unit: Unit) -> None:
        note = self.decode(unit)
        facts = SessionFacts(
            title=label(note.get("title")),
            title_rank=_TITLE_RANK,
            cwd=path_of(note.get("cwd")),
            repository=path_of(note.get("repository")),
        )
        if note:
            self._section.reset([Record(Kind.FACTS, unit.location, session_facts=facts)])

    def sections(self) -> list[Section]:
        return self._section.take_for(self._source, _LAST)
