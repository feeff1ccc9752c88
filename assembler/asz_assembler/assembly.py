"""Runs the eight stages over a session's Records. A full assembly is simply a first `update` with all of them."""

import functools
from collections.abc import Container, Iterable

from msgspec.structs import replace

from asz_assembler import amendments, inheritance, plain
from asz_assembler.amendments import Amendments, Subject
from asz_assembler.facts import Described, Facts
from asz_assembler.lanes import Lane, LaneSection
from asz_assembler.model import StepKind, Stream
from asz_assembler.records import MAIN, Record, Section, StreamKind
from asz_assembler.stages import calls, children, epochs, repeats, streams, talks, tools
from asz_assembler.stages.children import Call, Linker
from asz_assembler.stages.segments import Pacing, Segmenter
from asz_assembler.stages.streams import LaneName, Side
from asz_assembler.state import StreamState
from asz_assembler.structure import Structure


def assemble(
    sections: Iterable[Section], pacing: Pacing | None = None, inherited: Container[str] = frozenset()
) -> Structure:
    assembly = Assembly(pacing, inherited)
    assembly.update(sections)
    return assembly.structure


def _read(state: StreamState, inherited: Container[str], section: LaneSection, record: Record) -> None:
    """Passes one record through its stream's stages. `Assembly.update` runs stage 2 before it, and 5 and 8 after."""
    if repeats.is_repeat(state.seen, section, record):  # 1
        return
    first_new = len(state.steps)
    call = calls.group(state, record)  # 3
    step = tools.join(state, record, call)  # 4
    children.note(state, record, plain.add(state, record) if step is None else step)  # 5
    if record.scores and (scored := first_new if step is None else step) in state.steps:
        state.amend_step(scored, scores=state.steps[scored].scores + record.scores)
    epochs.cut(state, record, first_new)  # 6
    talks.place(state, record, first_new)  # 7
    inheritance.mark(state, record, first_new, inherited)
    if record.time is not None and talks.is_timed(record):
        if "started" not in state.cursors:
            state.cursors.put("started", record.time)
        if record.time > state.cursors.get("ended", -1):
            state.cursors.put("ended", record.time)


class Assembly:
    """One session, kept up to date as its sections grow, change or arrive late."""

    def __init__(self, pacing: Pacing | None = None, inherited: Container[str] = frozenset()) -> None:
        self.structure = Structure()
        self._inherited = inherited
        self._pacing = pacing or Pacing()
        self._segmenter = Segmenter(self._pacing)
        self._facts, self._amendments = Facts(), Amendments()
        self._states: dict[str, StreamState] = {}
        self._lanes: dict[LaneName, Lane] = {
            Side.FACTS: Lane(self._facts.journal, self._facts.feed),
            Side.AMENDMENTS: Lane(self._amendments.journal, self._amendments.feed),
        }
        self._lane(MAIN)
        self._lanes_of: dict[str, set[LaneName]] = {}
        self._delegating: set[Call] = set()
        self._incomplete: set[Call] = set()
        self._unmatched: set[Subject] = set()

    def update(self, sections: Iterable[Section]) -> None:
        touched: set[LaneName] = set()
        for section in sections:
            parted = streams.partition(section.records)  # 2
            names = self._lanes_of.setdefault(section.key, set())
            names.update(parted)
            for name in names:
                self._lane(name).update(section, parted.get(name, []))
            touched |= names
        for name in touched:
            self._lanes[name].settle()
        described = self._describe_streams()
        child_streams = {name: stream for name, stream in described.items() if _is_child(name, stream)}
        linker = Linker(self._states, child_streams)  # 5
        if (main := self._states[MAIN]).talks.changed:
            for first_talk, segment in self._segmenter.update(main.talks, min(main.talks.changed)).items():  # 8
                self.structure.segments.set((MAIN, first_talk), segment)
        touched |= self._touch_amended(linker)
        for record in self._facts.offered.changed:
            self.structure.offered_titles.set(record, self._facts.offered.get(record))
        for name in touched:
            if isinstance(name, str):
                self._publish_stream(self._states[name])
            for table in self._lanes[name].journal.tables:
                table.changed.clear()
        self._publish_session(described, linker)

    def _lane(self, name: LaneName) -> Lane:
        if name not in self._lanes and isinstance(name, str):
            state = self._states[name] = StreamState(name, self._pacing.idle_gap_ms)
            self._lanes[name] = Lane(state.journal, functools.partial(_read, state, self._inherited))
        return self._lanes[name]

    def _describe_streams(self) -> dict[str, Described]:
        """Returns the streams that have steps.

        Facts alone make no stream, since a side file can exist without its transcript.
        """
        names = {MAIN, *(name for name, state in self._states.items() if state.steps)}
        return {name: self._facts.streams.get(name) or Described() for name in names}

    def _touch_amended(self, linker: Linker) -> set[str]:
        """Marks the steps that a record outside their own stream has changed, and returns their streams."""
        changed = list((self._delegating ^ linker.calls) | (self._incomplete ^ linker.incomplete))
        self._delegating, self._incomplete = linker.calls, linker.incomplete
        self._unmatched |= self._amendments.records.changed
        for subject in self._amendments.records.changed:
            changed += self._find(subject)
        for stream, seq in changed:
            self._states[stream].steps.changed.add(seq)
        return {call.stream for call in changed}

    def _find(self, subject: Subject) -> list[Call]:
        found = ((name, amendments.find(state, subject)) for name, state in self._states.items())
        return [Call(name, seq) for name, seq in found if seq is not None]

    def _publish_stream(self, state: StreamState) -> None:
        structure, amended = self.structure, self._amendments.records
        for seq in state.steps.changed:
            step = state.steps.get(seq)
            if amended:
                old = structure.steps.get((state.id, seq))
                if old and (subject := amendments.subject_of(old)) in amended and subject is not None:
                    self._unmatched.add(subject)
                step = step and self._amendments.apply(state, step)
            if step and (state.id, seq) in self._delegating:
                kind = StepKind.AGENT_CALL if step.kind is StepKind.TOOL else step.kind
                step = replace(step, kind=kind, child_missing=(state.id, seq) in self._incomplete)
            structure.steps.set((state.id, seq), step)
        for number in state.runs.changed:
            structure.runs.set((state.id, number), state.runs.get(number))
        for number in state.talks.changed:
            structure.talks.set((state.id, number), state.talks.get(number))
        for number in state.epochs.changed:
            structure.epochs.set((state.id, number), state.epochs.get(number))
        for number in state.unplaced.changed:
            structure.unplaced.set((state.id, number), state.unplaced.get(number))

    def _publish_session(self, described: dict[str, Described], linker: Linker) -> None:
        relations, references = linker.relations, linker.open_references
        for state in self._states.values():
            relations += epochs.relations(state, self._is_known)
            references += talks.open_references(state, self._is_known) + tools.open_references(state)
        self._unmatched = {it for it in self._unmatched if it in self._amendments.records and not self._find(it)}
        references += map(self._amendments.open_reference, self._unmatched)
        self.structure.facts = self._facts.session
        self.structure.relations.set_all({relation.id: relation for relation in relations})
        self.structure.open_references.set_all({reference.id: reference for reference in references})
        self.structure.streams.set_all({name: self._stream(name, it, linker) for name, it in described.items()})

    def _is_known(self, record: str) -> bool:
        return any(record in state.run_of for state in self._states.values())

    def _stream(self, name: str, described: Described, linker: Linker) -> Stream:
        state, facts = self._states[name], described.facts
        kind = StreamKind.CHILD if _is_child(name, described) else StreamKind.AUXILIARY
        return Stream(
            name,
            StreamKind.MAIN if name == MAIN else kind,
            len(state.steps),
            len(state.talks),
            state.cursors.get("started"),
            state.cursors.get("ended"),
            facts.label,
            facts.role,
            facts.group,
            linker.parents.get(name),
            inherited=name != MAIN and state.talks[0].inherited,
            usage=facts.usage or (),
            evidence=described.evidence,
            partial=bool(facts.partial),
        )


def _is_child(name: str, described: Described) -> bool:
    return name != MAIN and described.facts.kind is not StreamKind.AUXILIARY
