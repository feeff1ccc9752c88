"""Marks the history that a side question's or a child's file repeats, whichever file comes first."""

from collections.abc import Iterable

from msgspec.structs import replace

from asz_assembler.records import Kind, Record, Section


class RepeatedHistory:
    def __init__(self) -> None:
        self._made: set[str | None] = set()  # The calls of the conversation itself, children's too.
        self._in_main: set[str | None] = set()
        self._sections: dict[str, Section] = {}  # Each with all its records so far, none of them marked as a copy.
        self._holders: dict[str | None, set[str]] = {}  # The sections with each call that is not known to be made.
        self._first_calls: dict[str, str | None] = {}  # Of each child. None where its own file marks the copy.
        self._children: dict[str | None, set[str]] = {}  # By their first call.
        self._copying: set[str] = set()  # The children whose first call is the main stream's.
        self._changed: set[str] = set()

    def note_main(self, records: Iterable[Record]) -> None:
        for record in records:
            if (call := record.call) and call not in self._in_main:
                self._in_main.add(call)
                self._note_made([record])
                self._copying.update(self._children.pop(call, ()))
                self._changed.update(it for it in self._copying - self._changed if self._holds(it, call))

    def _holds(self, key: str, call: str) -> bool:
        return any(it.call == call for it in self._sections[key].records)

    def note_child(self, section: Section) -> None:
        """Notes a child's section.

        Few children repeat anything, so it is returned again only if its first call is the main stream's.
        """
        self._note_made(section.records)
        self._keep(section)
        if section.key not in self._first_calls and (first := next((it for it in section.records if it.call), None)):
            self._first_calls[section.key] = None if first.replayed else first.call
            if not first.replayed:
                self._children.setdefault(first.call, set()).add(section.key)
        if self._first_calls.get(section.key) in self._in_main:
            self._copying.add(section.key)
            self._changed.add(section.key)

    def add(self, section: Section) -> None:
        """Adds the records of an auxiliary stream, which only `take_sections` returns."""
        self._keep(section)
        self._changed.add(section.key)
        for call in {record.call for record in section.records if record.call} - self._made:
            self._holders.setdefault(call, set()).add(section.key)

    def take_sections(self) -> list[Section]:
        changed, self._changed = sorted(self._changed), set()
        return [replace(self._sections[key], records=self._marked(key)) for key in changed]

    def _keep(self, section: Section) -> None:
        whole = self._sections.setdefault(section.key, replace(section, records=[], replaces=True))
        whole.records += section.records

    def _note_made(self, records: Iterable[Record]) -> None:
        calls: set[str | None] = {record.call for record in records if record.call}
        self._made |= calls
        for call in self._holders.keys() & calls:
            self._changed |= self._holders.pop(call)

    def _marked(self, key: str) -> list[Record]:
        """Marks as a copy everything up to the last call that the conversation made, and what belongs to that call."""
        records = self._sections[key].records
        made = self._in_main if key in self._first_calls else self._made
        end = 0
        for index, record in enumerate(records):
            follows = end > 0 and index == end and record.kind not in (Kind.INPUT, Kind.RESPONSE)
            if follows or record.call in made:
                end = index + 1
        return [*(replace(record, replayed=True) for record in records[:end]), *records[end:]]
