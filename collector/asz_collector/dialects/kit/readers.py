"""Reads a session source by source."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Generic, Protocol, TypeVar

from asz_assembler.records import Section
from asz_collector.core.sources import SessionName, Source, Unit
from asz_collector.dialects.base import Filing

# A header is the first line, but blank or damaged ones may stand before it.
HEAD_UNITS = 16


class SourceReader(Protocol):
    def read(self, unit: Unit) -> None: ...

    def sections(self) -> Iterable[Section]:
        """Returns what is new or has changed since the last call."""


ReaderT = TypeVar("ReaderT", bound=SourceReader)


class BySource(Generic[ReaderT]):
    """A `SessionReader` that makes one reader for each source.

    With `supersedes`, each generation gets a new reader, whose sections take the place of those with the same keys.
    """

    def __init__(self, make: Callable[[Source], ReaderT], *, supersedes: bool = False) -> None:
        self.readers: dict[int, ReaderT] = {}
        self._make, self._supersedes = make, supersedes
        self._generations: dict[int, int] = {}

    def read(self, source: Source, units: Sequence[Unit]) -> None:
        for unit in units:
            generation = unit.location.generation if self._supersedes else 0
            if self._generations.get(source.id) != generation:
                self._generations[source.id], self.readers[source.id] = generation, self._make(source)
            self.readers[source.id].read(unit)

    def sections(self) -> Iterator[Section]:
        for reader in self.readers.values():
            yield from reader.sections()


def filed_under(source: Source, session: str, parent: str | None = None) -> Filing:
    """Files a source under a session.

    With `parent`, it is a sub-agent's, and moves with its own children to the parent.
    """
    own = frozenset({SessionName(source.runtime, session)})
    return Filing(frozenset({SessionName(source.runtime, parent)}), own) if parent else Filing(own)
