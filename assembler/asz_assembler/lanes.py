"""Feeds records to the stages in their stored order, however they arrive."""

import bisect
from collections.abc import Callable
from dataclasses import dataclass

from asz_assembler.records import Record, Section
from asz_assembler.tables import Journal

Rank = tuple[tuple[tuple[bool, int | str], ...], str]


@dataclass(slots=True)
class LaneSection:
    """A section's records in one lane."""

    rank: Rank
    key: str
    copy_of: str
    records: list[Record]
    fed: int = 0  # How many of the records the stages have read.


class Lane:
    """Records that are read in one order into one set of tables.

    An append to the last section costs only the new records. Any other change rolls the tables back to where that
    section ends or begins and reads on from there, so the result is always that of reading everything once.
    """

    def __init__(self, journal: Journal, feed: Callable[[LaneSection, Record], None]) -> None:
        self.journal = journal
        self._feed = feed
        self._sections: list[LaneSection] = []
        self._by_key: dict[str, LaneSection] = {}
        self._marks: list[int] = []  # The journal's length at the start of each section that was begun.

    def __del__(self) -> None:
        """Breaks the cycle between the journal and its tables, which would otherwise pile up during a backfill."""
        self.journal.tables.clear()
        self.journal.entries.clear()

    def update(self, section: Section, records: list[Record]) -> None:
        """Takes in a section's records, and rolls back what they make stale. `settle` then reads on."""
        rank = (tuple((isinstance(part, str), part) for part in section.order), section.key)
        held = self._by_key.get(section.key)
        if held is not None:
            if not section.replaces and held.rank == rank:
                held.records += records  # In place, so that an append does not copy a long section.
                records = held.records
            elif not section.replaces:
                records = held.records + records
            index = self._index(held.rank)
            if held.rank == rank and (records is held.records or records[: len(held.records)] == held.records):
                held.records = records
                if len(records) > held.fed:
                    self._roll_back(index + 1)
                return
            self._roll_back(index)
            del self._sections[index], self._by_key[section.key]
        if records:
            index = self._index(rank)
            self._roll_back(index)
            held = self._by_key[section.key] = LaneSection(rank, section.key, section.copy_of or section.key, records)
            self._sections.insert(index, held)

    def settle(self) -> None:
        """Feeds the stages every record that they have not read."""
        for index in range(max(len(self._marks) - 1, 0), len(self._sections)):
            held = self._sections[index]
            if index == len(self._marks):
                self._marks.append(len(self.journal.entries))
                held.fed = 0
            # Rolling back the first section is a clear, so the usual single file needs no undo log.
            self.journal.recording = index > 0
            for record in held.records[held.fed :]:
                self._feed(held, record)
            held.fed = len(held.records)

    def _index(self, rank: Rank) -> int:
        return bisect.bisect_left(self._sections, rank, key=lambda held: held.rank)

    def _roll_back(self, index: int) -> None:
        if index >= len(self._marks):
            return
        if index == 0:
            self.journal.clear()
        else:
            self.journal.undo(self._marks[index])
        del self._marks[index:]
