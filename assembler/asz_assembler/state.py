"""What the stages know of one stream so far."""

from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from asz_assembler.model import Epoch, Run, Step, StepKind, Talk, Target, Unplaced, stable_id
from asz_assembler.records import Kind, Location, Record
from asz_assembler.tables import Journal, Table

NOWHERE = -1

Cursor = Literal[
    "command",  # The latest command step.
    "output",  # The latest text or output step that no model call has followed.
    "leading",  # The first of the leading steps at the end of the stream.
    "undecided",  # The first step that a later inherited call would show to be inherited too.
    "started",
    "ended",
]


class Tie(Struct, frozen=True, gc=False):
    """A record that connects a call with a child."""

    kind: Kind
    location: Location
    seq: int | None  # The step that the record made or answered.
    tool: str | None
    child: str | None
    group: str | None
    wakes: bool
    fetches: bool
    alias: str | None


class StreamState:
    def __init__(self, stream: str, idle_gap_ms: int) -> None:
        self.id = stream
        self.idle_gap_ms = idle_gap_ms
        self.journal = journal = Journal()
        # The structure, by number.
        self.steps: Table[int, Step] = Table(journal)
        self.runs: Table[int, Run] = Table(journal)
        self.talks: Table[int, Talk] = Table(journal)
        self.epochs: Table[int, Epoch] = Table(journal)
        self.unplaced: Table[int, Unplaced] = Table(journal)
        self.cursors: Table[Cursor, int] = Table(journal)
        # Stage 1: the ids seen, and how often each section held each record with no id.
        self.seen: Table[object, int] = Table(journal)
        # Stages 3 and 4: steps by the runtime's ids.
        self.calls: Table[str, int] = Table(journal)
        self.requests: Table[str, int] = Table(journal)
        self.reused_requests: Table[str, int] = Table(journal)
        self.awaiting: Table[str, tuple[int, ...]] = Table(journal)
        self.orphans: Table[str, int] = Table(journal)
        # Stage 5.
        self.ties: Table[tuple[object, ...], Tie] = Table(journal)
        self.agent_calls: Table[int, str] = Table(journal)
        # Stage 6: the record that each epoch's boundary points back at.
        self.resets: Table[int, str] = Table(journal)
        # Stage 7: the Run of each record, the Talk that each record is the parent of, and parents not found.
        self.run_of: Table[str, int] = Table(journal)
        self.opened_under: Table[str, int] = Table(journal)
        self.dangling: Table[str, Location] = Table(journal)

    def add_step(
        self, kind: StepKind, record: Record, name: str, id_kind: StepKind | None = None, /, **fields: Any
    ) -> int:
        """Appends a step whose id derives from `name`, and returns its `seq`. Stage 7 puts it in a Run.

        `id_kind` is the kind that an earlier release gave the step, which keeps its id the same.
        """
        seq = len(self.steps)
        step = Step(
            stable_id(f"{record.former_stream or self.id}/{id_kind or kind}/{name}"),
            seq,
            kind,
            NOWHERE,
            NOWHERE,
            max(len(self.epochs) - 1, 0),
            record.time,
            (record.location,),
            copied=record.copied,
            qualification=record.qualification,
            node=record.node,
            **fields,
        )
        self.steps.put(seq, step)
        return seq

    def amend_step(self, seq: int, record: Record | None = None, **fields: Any) -> None:
        """Changes a step, and adds the record that caused it to the step's evidence."""
        step = self.steps[seq]
        if record is not None and record.location not in step.evidence:
            fields["evidence"] = (*step.evidence, record.location)
        self.steps.put(seq, replace(step, **fields))

    def target(self, seq: int) -> Target:
        return Target("step", self.id, self.steps[seq].id)


def name_of(record: Record) -> str:
    """Returns the name of a record, from which ids are derived."""
    if record.id is not None:
        return record.id
    at = record.location
    return f"{at.source}/{at.generation}/{at.offset}/{record.content.part if record.content else ''}"
