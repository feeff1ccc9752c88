"""Puts the rollouts of one session together: its thread's, their copies and reverts, and its sub-agents'."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain

from asz_assembler.records import MAIN, Section
from asz_collector.core.sources import Source, Unit
from asz_collector.dialects.codex.lines import lines_of
from asz_collector.dialects.codex.rollout import Rollout
from asz_collector.dialects.kit.lines import unread
from asz_collector.dialects.kit.notes import NoteReader, noted_session
from asz_collector.dialects.kit.readers import BySource
from asz_collector.dialects.kit.sections import GrowingSection


class _File:
    """The newest generation of a rollout."""

    def __init__(self, source: Source, session: str) -> None:
        self.source = source
        self.rollout: Rollout | None = None
        self._session = session
        self._preamble = GrowingSection()  # Unreadable lines ahead of the first that tells whose file it is.

    def read(self, unit: Unit) -> None:
        for line in lines_of(unit):
            if self.rollout is None and line.type:
                self.rollout = Rollout(self.source, self._session, line)
            if self.rollout:
                self.rollout.read(line, unit.data)
            else:
                self._preamble.records.append(unread(unit))

    def sections(self) -> list[Section]:
        source = self.source
        key, order = str(source.id), (source.name, source.copy, source.host)
        preamble = self._preamble.take_for(source)
        if self.rollout is None:
            return [*preamble, Section(key, (1, *order), [], replaces=True)]
        rank = 1 if self.rollout.writer.stream == MAIN else 2
        return preamble + self.rollout.writer.section.take(key, (rank, *order), source.name)


class CodexReader:
    def __init__(self, session: str) -> None:
        self._session = session
        self._files = BySource(lambda source: _File(source, session), supersedes=True)
        self._notes = BySource(NoteReader)

    def read(self, source: Source, units: Sequence[Unit]) -> None:
        if (noted := noted_session(source)) is None:
            self._files.read(source, units)
        elif noted == self._session:  # And not one of its sub-agents.
            self._notes.read(source, units)

    def sections(self) -> Iterator[Section]:
        by_id: defaultdict[str | None, list[Rollout]] = defaultdict(list)
        for file in self._files.readers.values():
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
        return chain(self._files.sections(), self._notes.sections())
