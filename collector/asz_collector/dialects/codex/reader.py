"""Puts the rollouts of one session together: its thread's, their copies and reverts, and its sub-agents'."""

import zlib
from collections.abc import Iterator, Sequence

from asz_assembler.records import MAIN, Kind, Record, Section
from asz_collector.dialects.base import Source, Unit
from asz_collector.dialects.codex.lines import lines_of
from asz_collector.dialects.codex.rollout import Rollout
from asz_collector.dialects.sections import GrowingSection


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
        rollouts = [(file, file.rollout) for file in self._files.values() if file.rollout]
        by_thread: dict[str | None, list[tuple[_File, Rollout]]] = {}
        for file, rollout in rollouts:
            by_thread.setdefault(rollout.thread.id, []).append((file, rollout))
        for file, rollout in rollouts:
            for _, parent in by_thread.get(rollout.thread.parent, ()):
                rollout.leave_out(parent.turns)
            for other_file, other in by_thread[rollout.thread.id]:
                _reconcile(file, rollout, other_file, other)
        for file in self._files.values():
            yield from _sections_of(file)


def _reconcile(file: _File, rollout: Rollout, other_file: _File, other: Rollout) -> None:
    """What another rollout of the same thread means for this one."""
    name = file.source.name
    if other_file.source.name == name:
        # Migration gives ids to turns that had none, so their Records would not be known as repeats.
        if other.has_ordinals and not rollout.has_ordinals and not rollout.turns:
            rollout.writer.section.remove(lambda _: True)
    elif other.thread.base and other.thread.base[0] == name.rpartition("_")[2]:
        rollout.conversation.take_back_from(other.thread.base[1])


def _sections_of(file: _File) -> list[Section]:
    source = file.source
    key, order = str(source.id), (source.name, source.copy, source.host)
    preamble = file.preamble.take(f"{key}/preamble", (0, *order), source.name)
    if file.rollout is None:
        return [*preamble, Section(key, (1, *order), [], replaces=True)]
    rank = 1 if file.rollout.writer.stream == MAIN else 2
    return preamble + file.rollout.writer.section.take(key, (rank, *order), source.name)
