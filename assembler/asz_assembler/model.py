"""What assembly produces: Session > Stream > Epoch > Talk > Run > Step, and the relations between them.

Epochs, Talks, Runs and Steps are numbered from 0 within their stream. Every `id` is a digest of the evidence that names
the object, so it stays the same as the session grows. These classes are stored field by field: add at the end only.
"""

from enum import StrEnum, auto
from hashlib import blake2b

from msgspec import Struct

from asz_assembler.records import (
    Kind,
    Location,
    Outcome,
    Qualification,
    Ref,
    Refusal,
    ReportedUsage,
    Resolution,
    Score,
    StreamKind,
    ToolRequest,
    Usage,
    Visit,
)


def stable_id(name: str) -> str:
    return blake2b(name.encode(errors="surrogatepass"), digest_size=7).hexdigest()


class StepKind(StrEnum):
    INPUT = auto()
    TEXT = auto()
    THINKING = auto()
    MODEL_CALL = auto()
    TOOL = auto()
    AGENT_CALL = auto()
    LAUNCH_RECEIPT = auto()
    AGENT_OUTPUT = auto()
    NOTIFICATION = auto()
    INJECTED = auto()
    BOUNDARY = auto()
    SUMMARY = auto()
    SYNTHETIC = auto()
    API_ERROR = auto()
    INTERRUPT = auto()
    COMMAND = auto()
    NODE = auto()


class TalkKind(StrEnum):
    PROMPT = auto()
    COMMAND = auto()
    DELEGATED = auto()
    UNATTRIBUTED = auto()  # Steps whose input is not in the evidence.


class Ending(StrEnum):
    FINISHED = auto()
    FAILED = auto()
    WAITING = auto()  # For an answer or an approval.
    UNANSWERED = auto()  # It waited, and another Talk began.


class Trigger(StrEnum):
    INPUT = auto()
    COMMAND = auto()
    NOTIFICATION = auto()
    RESUME = auto()
    UNKNOWN = auto()


class RelationKind(StrEnum):
    STARTS = auto()  # From an agent call to a child stream.
    REPORTS = auto()  # From a child stream or a call to the step that brought its answer back.
    ENDS_WITH = auto()  # From a child stream to its last output.
    FOLLOWS = auto()  # From an epoch to the one before it.
    SUMMARIZES = auto()  # From a summary to the epoch that it replaces.
    IN_SEGMENT = auto()  # From a Talk to its Segment.


class Cause(Struct, frozen=True, array_like=True, gc=False):
    """Why a tool call failed, where its own result does not show it.

    That is the first call that failed inside a script, or the later output of a command that was still running.
    """

    request: ToolRequest | None
    content: Ref | None
    result: Ref | None


class Step(Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    id: str
    seq: int
    kind: StepKind
    talk: int
    run: int
    epoch: int
    time: int | None
    evidence: tuple[Location, ...]
    content: Ref | None = None  # Its text; for a tool, the request.
    call: int | None = None  # The `seq` of the model call that wrote it.
    name: str | None = None  # The model, the tool, or a label.
    branch: str | None = None
    key: str | None = None  # The runtime's id of the model call or tool call.
    usage: Usage | None = None
    shared_key: str | None = None
    request: ToolRequest | None = None  # Set where the model asked for a tool.
    result: Ref | None = None
    outcome: Outcome | None = None  # None on a tool that has not returned.
    result_time: int | None = None  # When the result was recorded, which is no measured duration.
    resolution: Resolution | None = None  # How firmly the request and the result are joined.
    model: str | None = None  # The model that asked for a tool, or whose request failed.
    inherited: bool = False
    copied: bool = False
    qualification: Qualification = Qualification.OBSERVED_REPLAYABLE
    usage_qualification: Qualification | None = None
    duration_ms: int | None = None
    sent: Ref | None = None
    node: str | None = None
    note: str | None = None
    within: int | None = None  # The `seq` of the tool call that it ran inside.
    attachments: tuple[Ref, ...] = ()
    candidates: tuple[int, ...] = ()  # The `seq` of each request that an ambiguous result may answer.
    refusal: Refusal | None = None  # Its `outcome` is then an error.
    ran: Ref | None = None  # The arguments that a tool ran with, where they are not those that the model asked for.
    visit: Visit | None = None  # Set on a node.
    scores: tuple[Score, ...] = ()
    cause: Cause | None = None
    inner_calls: int = 0  # How many tool calls ran inside it. Each is a step of its own.
    child_missing: bool = False  # It started a child of which the evidence holds nothing, or only a part.
    rethrown: bool = False  # It failed only because a step inside it did, so that failure is counted there.

    @property
    def went_through(self) -> bool:
        """Whether the tool call succeeded, or is of a format that would not show a failure."""
        return self.outcome in (Outcome.OK, Outcome.UNRECORDED)


class Run(Struct, frozen=True, array_like=True, gc=False):
    id: str
    ordinal: int
    talk: int
    trigger: Trigger


class Talk(Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    id: str
    ordinal: int
    kind: TalkKind
    epoch: int  # The one that it began in. A reset can fall inside a Talk.
    first_seq: int  # Its steps lie within these bounds, possibly among those of other Talks.
    last_seq: int
    started: int | None = None
    ended: int | None = None
    input: Ref | None = None
    reply: Ref | None = None
    branch: str | None = None
    active_ms: int = 0  # The time between its records, without pauses of an idle gap or more.
    inherited: bool = False
    rewound: bool = False
    ends: tuple[str, ...] = ()  # In the main stream, the ids of its last record and of its last that did any work.
    ending: Ending | None = None  # Only where the evidence states it.
    nodes: int = 0  # How many of its steps are those of a graph's nodes.
    attributes: tuple[tuple[str, str], ...] = ()  # The application's own keys and values.
    graph_input: Ref | None = None  # What its graph was called with, as the original JSON in Content.arguments.
    graph_output: Ref | None = None  # What the graph returned, in the same form.
    duration_ms: int | None = None  # The sum of its Runs' measured durations, without the waits between them.
    resumed: bool = False  # The first since the client was started again on this session, where the evidence shows it.


class Epoch(Struct, frozen=True, array_like=True, gc=False):
    id: str
    ordinal: int
    first_seq: int
    boundary: str | None = None  # The ids of its steps; the first epoch has neither.
    summary: str | None = None


class Stream(Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    id: str
    kind: StreamKind
    steps: int
    talks: int
    started: int | None = None
    ended: int | None = None
    label: str | None = None
    role: str | None = None
    group: str | None = None
    parent: str | None = None  # The stream that holds the one call known to have started it.
    inherited: bool = False
    usage: tuple[ReportedUsage, ...] = ()
    evidence: tuple[Location, ...] = ()  # The evidence for the facts about it.
    partial: bool = False  # Its own record is missing, and another source holds only a part of its work.


class Segment(Struct, frozen=True, array_like=True, gc=False):
    id: str
    first_talk: int
    last_talk: int
    started: int
    ended: int


class Target(Struct, frozen=True, array_like=True, order=True, gc=False):
    """One end of a relation: a "stream", "epoch", "talk", "step" or "segment"."""

    type: str
    stream: str
    id: str


class Relation(Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    """A link between two objects.

    With one end missing it is unresolved, or ambiguous, and `candidates` lists the options.
    """

    id: str
    kind: RelationKind
    source: Target | None
    target: Target | None
    resolution: Resolution
    basis: str  # What joins the two, in words.
    evidence: tuple[Location, ...]
    candidates: tuple[Target, ...] = ()


class OpenReference(Struct, frozen=True, array_like=True, gc=False):
    """A reference in the evidence to a record that has not been found yet."""

    id: str
    wants: str  # "parent record", "tool request", "tool result", "child stream", "agent call" or "model call".
    name: str
    stream: str
    step: str | None
    location: Location | None


class OfferedTitle(Struct, frozen=True, array_like=True, gc=False):
    """A title that this session's evidence holds for another session."""

    title: str
    rank: int
    location: Location


class Unplaced(Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    """A record that is kept and counted but belongs to no Talk: unknown, unreadable, or a span of no known dialect."""

    id: str
    kind: Kind
    stream: str
    location: Location
    name: str | None = None
    time: int | None = None
    content: Ref | None = None
    record: str | None = None
    parent: str | None = None
    group: str | None = None
    duration_ms: int | None = None
    note: str | None = None
