"""A Section that grows by appending, and is given again in full only when something in it changed."""

from collections.abc import Callable

from asz_assembler.records import Record, Section
from asz_collector.core.sources import Source


class GrowingSection:
    def __init__(self) -> None:
        self.records: list[Record] = []
        self._given = 0
        self._revised = True  # The first result replaces whatever an earlier generation gave under the same key.

    def reset(self, records: list[Record]) -> None:
        """Replaces the records. Those already returned are never altered in place, so a change is a new Record."""
        self._revised = self._revised or records[: self._given] != self.records[: self._given]
        self.records = records

    def remove(self, unwanted: Callable[[Record], bool]) -> None:
        self.reset([record for record in self.records if not unwanted(record)])

    def take(self, key: str, order: tuple[int | str, ...], copy_of: str | None = None) -> list[Section]:
        """Returns what is new since the last call: one Section, or none."""
        revised = self._revised
        fresh = self.records[:] if revised else self.records[self._given :]
        self._given, self._revised = len(self.records), False
        return [Section(key, order, fresh, revised, copy_of)] if fresh or revised else []

    def take_for(self, source: Source, rank: int = 0) -> list[Section]:
        """Like `take`, for the records of `source`. A lower rank comes first, and copies of one source count once."""
        return self.take(f"{source.id}/{rank}", (rank, source.name, source.copy, source.host), source.name)
