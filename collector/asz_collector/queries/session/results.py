"""The results of the questions on sessions and their parts. docs/model.md explains the terms."""

from typing import Any, NotRequired, TypedDict

from asz_collector.queries.totals.types import TestStatus, Totals
from asz_collector.queries.types import Finding


class Page(TypedDict):
    next: str | None


class SessionRow(Totals):
    id: str
    link_id: str  # The id to use in a route.
    runtime: str
    owner: str | None
    title: str | None
    original_title: str | None
    starred: bool
    tags: list[str]
    project: str | None
    host: str | None
    conversation: str
    conversation_size: int
    conversation_totals: NotRequired[Totals]
    conversation_finding_count: NotRequired[int]
    started_at: str | None
    updated_at: str | None
    running: bool
    stream_count: int
    segment_count: int
    open_reference_count: int
    finding_count: int
    unknown_records: int
    error: str | None
    attributes: dict[str, list[str]]
    tests: TestStatus
    revision: str
    totals: Totals
    selected: NotRequired[Totals]  # The totals of the part that the filters select.


class SessionList(Page):
    sessions: list[SessionRow]


class EvidenceLocation(TypedDict):
    source: str
    generation: int
    offset: int
    length: int


class RelationEnd(TypedDict):
    type: str
    stream: str
    id: str


_Ends = TypedDict("_Ends", {"from": RelationEnd | None, "to": RelationEnd | None})


class Relation(_Ends):
    id: str
    kind: str
    resolution: str
    basis: str
    candidates: list[RelationEnd]
    evidence: list[EvidenceLocation] | None


Usage = dict[str, int | str | bool | None]


class ReportedUsage(TypedDict):
    model: str | None
    usage: Usage
    qualification: str


class StreamName(TypedDict):
    id: str
    kind: str
    label: str | None
    role: str | None
    parent: str | None


class Stream(StreamName):
    group: str | None
    inherited: bool
    started_at: str | None
    ended_at: str | None
    talk_count: int
    step_count: int
    totals: Totals
    rolled_up: Totals  # The totals including every sub-agent below it.
    reported_usage: list[ReportedUsage]
    evidence: list[EvidenceLocation]


class Epoch(TypedDict):
    stream: str
    id: str
    ordinal: int
    first_seq: int
    boundary: str | None
    summary: str | None


class Segment(TypedDict):
    id: str
    first_talk: int
    last_talk: int
    started_at: str | None
    ended_at: str | None


class OpenReference(TypedDict):
    id: str
    wants: str
    name: str
    stream: str
    step: str | None
    location: EvidenceLocation | None


class SessionLink(TypedDict):
    relation: str
    parent: str | None
    resolution: str
    evidence: str
    guess: bool


class Relative(TypedDict):
    id: str
    link_id: str
    title: str | None
    started_at: str | None
    link: SessionLink | None


class TalkPlace(TypedDict):
    id: str | None
    number: int


class Origin(SessionLink):
    session: Relative | None
    parent_talk: TalkPlace | None


class SessionDetail(SessionRow):
    cwd: str | None
    branch: str | None
    version: str | None
    came_from: Origin | None
    streams: list[Stream]
    epochs: list[Epoch]
    segments: list[Segment]
    relations: list[Relation]
    open_references: list[OpenReference]


class PathNode(TypedDict):
    step: str
    attempts: int
    name: str | None
    outcome: str | None
    duration_ms: int | None


class PathStage(TypedDict):
    run: int
    nodes: list[PathNode]


class GraphPath(TypedDict):
    stages: list[PathStage]
    left_out: int


class Talk(TypedDict):
    id: str
    stream: str
    number: int
    kind: str
    inherited: bool
    rewound: bool
    ending: str | None
    duration_ms: int | None
    attributes: dict[str, list[str]]
    tests: TestStatus
    path: GraphPath | None
    epoch: int
    segment: str | None
    relations: list[Relation]
    started_at: str | None
    ended_at: str | None
    input: str | None
    reply: str | None
    totals: Totals


class TalkList(Page):
    talks: list[Talk]


class Line(TypedDict):
    talk: int  # Counted from 1.
    id: str
    kind: str
    inherited: bool
    rewound: bool
    started_at: str | None
    prompt: str | None
    ending: str  # replied, no reply, refused, interrupted, "refused, interrupted", api error, command, or as stated.
    reply: str | None  # Set only if the Talk ended with it.
    findings: list[str]
    totals: Totals


class Outline(Page):
    stream: str
    talks: list[Line]


class Content(TypedDict):
    """A step's text. `length` is that of the whole text, of which `text` can be a piece."""

    text: str | None
    length: int | None
    truncated: bool
    arguments: NotRequired[Any]
    description: NotRequired[str]
    command: NotRequired[str]
    language: NotRequired[str]
    edits: NotRequired[list[dict[str, str | bool | None]]]
    todos: NotRequired[list[dict[str, str]]]
    images: NotRequired[list[dict[str, str]]]
    messages: NotRequired[list[dict[str, str]]]
    exit_code: NotRequired[int]
    running: NotRequired[bool]
    traceback: NotRequired[str]
    setup: NotRequired[list[dict[str, str | int]]]
    is_sent: NotRequired[bool]


class Refusal(TypedDict):
    by: str
    inferred: bool
    reason: str | None


class Visit(TypedDict):
    stage: int
    branch: int
    branches: int
    attempt: int


class StepTests(TypedDict):
    result: str
    inferred: bool


class Step(TypedDict):
    id: str
    stream: str
    number: int
    kind: str
    time: str | None
    result_time: str | None
    talk: int
    run: int
    epoch: int
    name: str | None
    key: str | None
    model: str | None
    call: int | None
    within: int | None
    candidates: list[Any]
    outcome: str | None
    inherited: bool
    resolution: str | None
    qualification: str | None
    duration_ms: int | None
    node: str | None
    note: str | None
    failed: bool
    failure: str | None  # Its kind, if the step is a failure itself and does not only pass one on.
    tests: StepTests | None
    refusal: Refusal | None
    category: str | None
    paths: list[str]
    usage: Usage | None
    usage_qualification: str | None
    cost_usd: float | None
    content: Content | None
    result: Content | None
    attachments: list[Content]
    ran: Content | None
    visit: Visit | None
    has_sent: bool
    evidence: list[EvidenceLocation]


class StepList(Page):
    steps: list[Step]


class Run(TypedDict):
    id: str
    number: int
    trigger: str | None
    steps: list[Step]


class TalkDetail(Talk, Page):
    runs: list[Run]


class SourceName(TypedDict):
    host: str
    runtime: str
    kind: str
    name: str
    path: str


class RawRecord(TypedDict):
    location: EvidenceLocation
    source: SourceName
    place: str
    masked: int
    text: str
    length: int
    truncated: bool


class Gap(TypedDict):
    generation: int
    offset: int
    length: int
    reason: str


class Source(SourceName):
    id: str
    generation: int
    size: int
    gaps: list[Gap]


class SourceList(TypedDict):
    sources: list[Source]


class UnplacedRecord(TypedDict):
    id: str
    kind: str
    stream: str
    name: str | None
    record: str | None
    parent: str | None
    note: str | None
    trace: str | None
    time: str | None
    duration_ms: int | None
    location: EvidenceLocation


class UnplacedList(Page):
    records: list[UnplacedRecord]


class Lane(StreamName):
    steps: list[list[Any]]  # Rows of the timeline's `columns`.


class FailedStep(TypedDict):
    id: str
    stream: str
    number: int
    time: int | None


class Timeline(TypedDict):
    columns: list[str]
    lanes: list[Lane]
    links: list[Relation]
    findings: list[Finding]
    failures: list[FailedStep]


class TouchedFile(TypedDict):
    path: str
    steps: list[str]


class TouchedFiles(TypedDict):
    files: list[TouchedFile]


class ConversationMember(SessionRow):
    link: SessionLink | None
    main_talk_count: int


class ConversationTotals(Totals):
    sessions: int


class Conversation(TypedDict):
    id: str
    title: str | None
    sessions: list[ConversationMember]
    totals: ConversationTotals


class LineageRow(TypedDict):
    session_id: str
    link_id: str
    role: str
    title: str | None
    source: str
    started_at: str | None
    updated_at: str | None
    end_reason: str | None
    active: bool | None
    archived: bool | None
    relation: str | None
    resolution: str | None
    evidence: str | None
    candidates: list[str]


class LineageReport(TypedDict):
    """The lineage report. docs/lineage.md explains the keys."""

    mutation: bool
    found: bool
    session_id: str
    lineage_key: str
    tip_session_id: str
    total_segments: int
    materialized_segments: int
    segments: list[LineageRow]
    children: list[LineageRow]
    children_truncated: bool
    continuations: list[LineageRow]
    manual_review: bool
    review_reasons: list[str]
    parent: LineageRow | None
    missing_parent: str | None


class FilterNotes(TypedDict):
    notes: dict[str, str]
