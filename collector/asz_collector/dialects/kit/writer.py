"""Collects the Records of one source."""

from collections.abc import Container
from typing import Any

from msgspec.structs import replace

from asz_assembler.records import MAIN, Kind, Record
from asz_collector.dialects.kit.lines import Line
from asz_collector.dialects.kit.sections import GrowingSection


class Writer(GrowingSection):
    """Adds Records, each with the stream, time and branch that are set at that moment."""

    def __init__(self, stream: str = MAIN) -> None:
        super().__init__()
        self.stream = stream
        self.former_stream: str | None = None
        self.time: int | None = None
        self.branch: str | None = None
        self.copying = False  # What is added now was copied from another session.
        self._ids: set[str] = set()

    def __contains__(self, record_id: object) -> bool:
        return record_id in self._ids

    def add(self, kind: Kind, line: Line, record_id: str | None = None, **fields: Any) -> None:
        """Adds a Record unless its id was seen, so a line that the runtime writes again adds only what is new in it."""
        if record_id in self._ids:
            return
        if record_id is not None:
            self._ids.add(record_id)
        fields = {"stream": self.stream, "time": self.time, "branch": self.branch, "copied": self.copying, **fields}
        self.records.append(Record(kind, line.location, record_id, former_stream=self.former_stream, **fields))

    def amend(self, record_ids: Container[str | None], **changes: Any) -> None:
        """Changes earlier Records.

        The session is then assembled again from its start, so use it rarely, as for a rewind.
        """
        self.reset([replace(record, **changes) if record.id in record_ids else record for record in self.records])
