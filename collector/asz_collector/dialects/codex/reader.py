"""Puts the rollouts of one session together: its thread's, their copies and reverts, and its sub-agents'."""

import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain

from asz_assembler.records import MAIN, Kind, Record, Section
from asz_collector.core.sources import Source, Unit
from asz_collector.dialects.codex.lines import lines_of
from asz_collector.dialects.codex.rollout import Rollout
from asz_collector.dialects.kit.sections import GrowingSection


class _File:
    """The newest generation of a source."""

    def __init__(self, source: Source, generation: int) -> None:
        self.source = source
        self.generation = generation
        self.rollout: Rollout | None = None
        self.preamble = GrowingSection()  # Unreadable lines ahead of the first that tells whose file it is.


class CodexReader:
    def __init__(self, session: str) -> None:
        self._session = session
        self._files: dict[int, _File] = {}

    def read(self, source: Source, units: Sequence[Unit]) -> None:
        for unit in units:
            file = self._files.get(source.id)
            if file is None or file.generation != unit.location.generation:
                file = self._files[source.id] = _File(source, unit.location.generation)
            for line in lines_of(unit):
                if file.rollout is None and line.type:
                    file.rollout = Rollout(source, self._session, line)
                if file.rollout:
                    file.rollout.read(line, unit.data)
                else:
                    unreadable = Record(Kind.UNREADABLE, unit.location, fingerprint=zlib.crc32(unit.data))
                    file.preamble.records.append(unreadable)

    def sections(self) -> Iterator[Section]:
        by_id: defaultdict[str | None, list[Rollout]] = defaultdict(list)
        for file in self._files.values():
            if file.rollout:
                by_id[file.source.name.rpartition("_")[2]].append(file.rollout)
        for rollout in chain.from_iterable(by_id.values()):
            for parent in by_id.get(rollout.thread.parent, ()):
                rollout.leave_out(parent.turns)
            base, end = rollout.thread.base or (None, 0)
            for earlier in by_id.get(base, ()):
                # A revert goes on from an earlier rollout of the same thread, and a fork from that of another.
                if earlier.thread.id == rollout.thread.id:
                    earlier.conversation.take_back_from(end)
        for file in self._files.values():
            yield from _sections_of(file)


def _sections_of(file: _File) -> list[Section]:
    source = file.source
    key, order = str(source.id), (source.name, source.copy, source.host)
    preamble = file.preamble.take(f"{key}/preamble", (0, *order), source.name)
    if file.rollout is None:
        return [*preamble, Section(key, (1, *order), [], replaces=True)]
    rank = 1 if file.rollout.writer.stream == MAIN else 2
    return preamble + file.rollout.writer.section.take(key, (rank, *order), source.name)
