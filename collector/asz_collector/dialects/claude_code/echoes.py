"""Marks the history that a side question's file repeats, whether that file or the conversation's comes first."""

from collections.abc import Iterable

from msgspec.structs import replace

from asz_assembler.records import Kind, Record, Section


class Echoes:
    def __init__(self) -> None:
        self._made: set[str | None] = set()  # The calls of the conversation itself.
        self._sections: dict[str, Section] = {}  # Whole and unmarked.
        self._holders: dict[str | None, set[str]] = {}  # The sections with each call that is not known to be made.
        self._changed: set[str] = set()

    def note_original(self, records: Iterable[Record]) -> None:
        calls = {record.call for record in records}
        self._made |= calls
        for call in self._holders.keys() & calls:
            self._changed |= self._holders.pop(call)

    def add(self, section: Section) -> None:
        whole = self._sections.setdefault(section.key, replace(section, records=[], replaces=True))
        whole.records += section.records
        self._changed.add(section.key)
        for call in {record.call for record in section.records if record.call} - self._made:
            self._holders.setdefault(call, set()).add(section.key)

    def take_sections(self) -> list[Section]:
        changed, self._changed = sorted(self._changed), set()
        return [replace(self._sections[key], records=self._marked(self._sections[key].records)) for key in changed]

    def _marked(self, records: list[Record]) -> list[Record]:
        """All is a copy up to the last call that the conversation made, and so is what belongs to that call."""
        end = 0
        for index, record in enumerate(records):
            follows = index == end > 0 and record.kind not in (Kind.INPUT, Kind.RESPONSE)
            if follows or (record.call and record.call in self._made):
                end = index + 1
        return [*(replace(record, replayed=True) for record in records[:end]), *records[end:]]
