"""Dictionaries that track their changes and can be rolled back, which is what makes assembly incremental."""

from typing import Any, Generic, TypeVar

K = TypeVar("K")
V = TypeVar("V")


class Journal:
    """The undo log that a group of tables shares."""

    def __init__(self) -> None:
        self.tables: list[Table[Any, Any]] = []
        self.entries: list[tuple[Table[Any, Any], Any, Any]] = []
        self.recording = False

    def undo(self, length: int) -> None:
        while len(self.entries) > length:
            table, key, value = self.entries.pop()
            table.changed.add(key)
            if value is None:
                del table[key]
            else:
                table[key] = value

    def clear(self) -> None:
        self.entries.clear()
        for table in self.tables:
            table.changed.update(table)
            table.clear()


class Table(dict[K, V], Generic[K, V]):
    """A dictionary that is written only through `put` and `drop`, with values that are immutable and never None."""

    def __init__(self, journal: Journal) -> None:
        self.journal = journal
        self.changed: set[K] = set()
        journal.tables.append(self)

    def put(self, key: K, value: V) -> None:
        if self.journal.recording:
            self.journal.entries.append((self, key, self.get(key)))
        self.changed.add(key)
        self[key] = value

    def drop(self, key: K) -> None:
        if key in self:
            self.put(key, self[key])
            del self[key]
