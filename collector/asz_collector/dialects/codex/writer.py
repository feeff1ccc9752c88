"""Makes the Records of one rollout, with ids that its copies, its forks and its migrated form share."""

import re
from collections import Counter
from typing import Any

from msgspec.structs import replace

from asz_assembler.records import Kind, Record
from asz_collector.dialects.codex.lines import Line
from asz_collector.dialects.kit.decoding import digest
from asz_collector.dialects.kit.sections import GrowingSection

_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_IMPORTED_TURN = "external-import-turn-"
_IMPORTED_NOTE = "Codex imported this from another client's session. It is counted there, and not here."


class Writer:
    """Gives each Record an id, which is a digest that names the turn, then a count within it.

    Offsets and ordinals change in a migration, and the server's ids are missing in old versions and not unique behind a
    gateway, so none of them can be used.
    """

    def __init__(self, stream: str, root: str) -> None:
        self.section = GrowingSection()
        self.stream = stream
        self.branch: str | None = None
        self.inherited = False  # The present line is the parent's.
        self.imported = False  # The present turn is a copy of another client's session.
        self.turn_is_unique = False  # Otherwise a fork that repeats its parent's next prompt gets the same ids.
        self._keeps_inherited = True
        self._counts: Counter[str] = Counter()
        self.descend_from(root)

    def descend_from(self, root: str) -> None:
        """Sets the oldest thread whose history the rollout holds, from which ids are derived."""
        self._root = root
        self.turn = digest(root)

    def leave_out_inherited(self) -> None:
        self._keeps_inherited = False

    def begin_turn(self, name: str, unique: bool = True) -> None:
        """Begins a turn. One with no id of its own is named by everything that led to it."""
        self.turn_is_unique = unique and bool(_UUID.fullmatch(name))
        self.turn = digest(self._root if self.turn_is_unique else self.turn, name)
        self.imported = name.startswith(_IMPORTED_TURN)
        self._counts.clear()

    def next_id(self, series: str) -> str:
        self._counts[series] += 1
        return f"{self.turn}/{series}{self._counts[series]}"

    def add(self, kind: Kind, line: Line, series: str | None = None, **fields: Any) -> Record:
        record_id = self.next_id(series or kind)
        record = Record(kind, line.location, record_id, None, self.stream, line.time, branch=self.branch, **fields)
        record.copied, record.replayed = self.inherited or self.imported, self.imported
        if self.imported and kind is Kind.INPUT:
            record.note = _IMPORTED_NOTE
        if kind is Kind.BOUNDARY or (kind is Kind.INPUT and self.turn_is_unique):
            record.shared_key = record_id
        if self._keeps_inherited or not self.inherited:
            self.section.records.append(record)
        return record

    def add_unnamed(self, kind: Kind, line: Line, **fields: Any) -> None:
        """Adds a record that belongs to no turn, and is kept even within inherited history."""
        self.section.records.append(Record(kind, line.location, stream=self.stream, time=line.time, **fields))

    def drop_turn(self, turn: str) -> None:
        self.section.remove(lambda record: record.id is not None and record.id.startswith(turn))

    def rewind(self, inputs: set[str | None]) -> None:
        if inputs:
            records = self.section.records
            self.section.reset([replace(it, rewound=True) if it.id in inputs else it for it in records])
