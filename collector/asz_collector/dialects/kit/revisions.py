"""Finds what changed in the sections of a reader that rebuilds the whole session whenever any source changes."""

from collections.abc import Iterable, Iterator

from asz_assembler.records import Section
from asz_collector.dialects.kit.sections import GrowingSection


class Revisions:
    def __init__(self) -> None:
        self._given: dict[str, tuple[tuple[int | str, ...], GrowingSection]] = {}

    def changes(self, sections: Iterable[Section]) -> Iterator[Section]:
        """Takes all sections as they are now. Yields what is new in them, and withdraws those that are gone."""
        before, self._given = self._given, {}
        for section in sections:
            order, growing = before.pop(section.key, ((), GrowingSection()))
            if order != section.order:
                growing = GrowingSection()
            self._given[section.key] = section.order, growing
            growing.reset(section.records)
            yield from growing.take(section.key, section.order)
        for key, (order, _) in before.items():
            yield Section(key, order, [], replaces=True)
