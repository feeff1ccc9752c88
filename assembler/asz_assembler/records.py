"""Records: the one format that the assembler reads. proto/asz/v1/record.proto is its public form.

A Record holds identifiers and points at its text, which stays in the evidence. Times are Unix milliseconds.
`None` always means unknown.
"""

from enum import StrEnum, auto

from msgspec import Struct

MAIN = "main"


class Resolution(StrEnum):
    """How firmly two things are joined."""

    EXACT_UNIQUE = auto()
    EXACT_AMBIGUOUS = auto()
    STRONG_INFERENCE = auto()
    UNRESOLVED = auto()
    CONFLICT = auto()


class Qualification(StrEnum):
    """How a claim is known."""

    OBSERVED_REPLAYABLE = auto()
    OBSERVED_REPORT_ONLY = auto()
    PROPOSED = auto()
    UNAVAILABLE = auto()


class Kind(StrEnum):
    # Records that become steps.
    INPUT = auto()  # From outside. Opens a Talk; in a child stream, a Run.
    QUEUED_INPUT = auto()  # Typed while a Run was going on, and joins it.
    COMMAND = auto()  # A local command that calls no model. Opens a Talk.
    COMMAND_OUTPUT = auto()
    RESPONSE = auto()  # A model call, or a fragment of one: `call`, `model`, `usage`, `parts`.
    TOOL_RESULT = auto()  # For the request `tool`: `outcome`, `content`, and `child` or `group` if it names any.
    INNER_TOOL = auto()  # Ran inside the call `tool` without the model asking: request in `parts`, result in `content`.
    DELEGATION = auto()  # Starts the stream `child` with no tool call.
    AGENT_OUTPUT = auto()  # What a child returned, where that is recorded apart from its messages.
    NOTIFICATION = auto()  # Work in the background reports back: `tool` and `child`, as far as it names them.
    RESUME = auto()  # A paused Talk goes on in a new Run: that of the call `tool`, or else the latest.
    INJECTED = auto()
    BOUNDARY = auto()  # The model's context was reset. `parent` is the last record before it.
    SUMMARY = auto()
    SYNTHETIC = auto()
    API_ERROR = auto()
    INTERRUPT = auto()
    NODE = auto()  # A node of a graph ran: `name`, `visit`, `outcome`, and what it returned or raised in `content`.
    # No step. The Run finished, failed or waits, as `outcome` says. The Talk's reply is then `content`, or none.
    ENDING = auto()
    # Records that only carry the parent chain on. With both `tool` and `child` they also tie the two together.
    BOOKKEEPING = auto()
    # Records that are counted and listed outside any Talk.
    UNKNOWN = auto()
    UNREADABLE = auto()
    SPAN = auto()  # A span that no dialect reads; `group` is its trace.
    # Records that describe the session or their stream.
    FACTS = auto()
    # Records that add to the step of the model call `call` or the tool call `tool`, in any stream.
    MEASUREMENT = auto()  # An independent measurement: `duration_ms`, and `usage` or `outcome` to compare.
    ATTACHMENT = auto()  # `content` belongs to the call, such as its whole output.


class PartKind(StrEnum):
    TEXT = auto()
    THINKING = auto()
    TOOL_REQUEST = auto()


class Outcome(StrEnum):
    OK = auto()
    ERROR = auto()
    PAUSED = auto()  # Waits for approval. A later result replaces this one.
    LAUNCHED = auto()  # Only a receipt: the work goes on in the background.
    UNRECORDED = auto()  # The format holds no results, so nobody knows how the call ended.


class Refuser(StrEnum):
    PERSON = auto()
    RULE = auto()  # A permission rule, a mode, a hook or a sandbox.


class Category(StrEnum):
    """What a tool does, which decides how it is drawn and checked."""

    SHELL = auto()
    READ = auto()
    EDIT = auto()
    WRITE = auto()
    SEARCH = auto()
    TODO = auto()
    WEB = auto()
    SCRIPT = auto()
    AGENT = auto()
    QUESTION = auto()  # Asks the person. Its result is their answer.
    OTHER = auto()


class StreamKind(StrEnum):
    MAIN = auto()
    CHILD = auto()
    AUXILIARY = auto()


class Kinship(StrEnum):
    CONTINUES = auto()
    FORKED_FROM = auto()
    CLEARED_FROM = auto()


class Location(Struct, frozen=True, array_like=True, order=True, gc=False):
    """The bytes of one line, document, row or span."""

    source: int
    generation: int
    offset: int
    length: int


class Ref(Struct, frozen=True, array_like=True, gc=False):
    """Some content of the evidence at `location`. Only the dialect that wrote `part` reads it."""

    location: Location
    part: str = ""


class Usage(Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    input: int | None = None  # Neither read from nor written to a cache.
    output: int | None = None  # Includes reasoning.
    cache_read: int | None = None
    cache_write: int | None = None
    cache_write_1h: int | None = None  # The share of `cache_write` that is kept for an hour.
    reasoning: int | None = None
    # What else decides the price.
    speed: str | None = None  # Such as "fast". None is the standard one, here and in `tier`.
    tier: str | None = None  # The service tier: "priority", "flex", "batch".
    region: str | None = None  # Where the call had to run, such as "us".
    web_searches: int | None = None  # Those that the provider ran, and charges one by one.
    incomplete: bool | None = None  # A count is a placeholder or was cut short: the true one is at least this.
    local: bool | None = None  # The user's own server ran the model, so no list price applies.
    # The shares of `input`, `output` and `cache_read` that are not text. They can have prices of their own.
    audio_input: int | None = None
    audio_output: int | None = None
    audio_cache_read: int | None = None
    image_input: int | None = None
    image_output: int | None = None
    is_sum: bool | None = None  # The counts are those of several calls together, so no call's context length is known.


class Refusal(Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    """Why a tool call that ended in an error was not allowed to run, or to finish."""

    by: Refuser
    inferred: bool = False  # From the wording of the result, where no field of the record says so.
    reason: Ref | None = None  # What the person said with it, in their words alone.


class Visit(Struct, frozen=True, array_like=True, gc=False):
    """Where one run of a node lies on the path through its graph."""

    stage: int  # Counts from 0 in each Run. The nodes of one stage ran in parallel.
    branch: int = 0  # Its position among them.
    branches: int = 1  # How many nodes the stage has.
    attempt: int = 1


class Score(Struct, frozen=True, array_like=True, gc=False):
    """An evaluation that the application made itself."""

    name: str
    value: float | None = None
    label: str | None = None
    explanation: Ref | None = None


class ToolRequest(Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    id: str
    name: str
    category: Category = Category.OTHER
    signature: int | None = None  # Equal for equal arguments.
    paths: tuple[str, ...] = ()  # The files that it reads or changes.
    change: tuple[int, int] | None = None  # For an edit: digests of the text before and after.
    prompt_digest: str | None = None  # For an agent call: of the task that it hands over.


class Part(Struct, frozen=True, gc=False):
    kind: PartKind
    content: Ref | None
    request: ToolRequest | None = None


class ReportedUsage(Struct, frozen=True, array_like=True, gc=False):
    """Usage that the runtime keeps for a whole stream, not call by call."""

    model: str | None
    usage: Usage
    time: int | None
    calls: int | None = None


class StreamFacts(Struct, frozen=True, gc=False):
    kind: StreamKind | None = None
    label: str | None = None
    role: str | None = None  # The type of agent.
    tool: str | None = None  # The call that started it.
    group: str | None = None  # The workflow run that it belongs to.
    prompt_digest: str | None = None  # Of its first input, where no id ties it to a call.
    usage: tuple[ReportedUsage, ...] | None = None
    alias: str | None = None  # What the agent that started it calls it.
    partial: bool | None = None  # Its own record is missing, and another source holds only a part of its work.


class Origin(Struct, frozen=True, gc=False):
    """What a session's own evidence says about where it came from."""

    relation: Kinship
    evidence: str  # The field or marker that says so, in words for a person.
    parent: str | None = None  # If it is not named, the parent is the session whose history this one copied.
    # `parent` only names the first session of a chain, and this one follows some session of that chain.
    names_chain: bool = False
    # It continues only a parent that `handed_over` on the same `channel`, and is a fork of any other.
    needs_handover: bool = False
    # Where it holds no copy of the history: how many bytes of the parent's main transcript it goes on from.
    parent_bytes: int | None = None


class SessionFacts(Struct, frozen=True, gc=False):
    """Facts about a session. The first `cwd` and `started` win, and for other fields the last value that is set."""

    title: str | None = None
    title_rank: int = 0  # A title gives way only to one of the same rank or higher.
    cwd: str | None = None
    repository: str | None = None  # The root of the repository, where the runtime states it.
    branch: str | None = None
    version: str | None = None
    started: int | None = None  # When the session itself began; copied history can be older.
    ended: int | None = None
    end_reason: str | None = None
    handed_over: bool | None = None  # It ended in a way that a successor continues.
    channel: str | None = None  # Where it was started from, such as "cli".
    archived: bool | None = None
    conversation: str | None = None  # An id that the application supplies.
    origin: Origin | None = None
    lineage_unsupported: bool | None = None  # The source is too old to say where it came from.
    attributes: tuple[tuple[str, str], ...] = ()  # The application's own keys and values. These add up.
    scripted: bool | None = None  # A program started it, as with `claude -p` or `codex exec`, and no person did.


class Record(Struct, gc=False):
    kind: Kind
    location: Location
    id: str | None = None  # Unique in its stream: a second record with the same id is a repeat.
    parent: str | None = None  # "" if the record states that it has none, and None if the format does not say.
    stream: str = MAIN
    time: int | None = None
    content: Ref | None = None
    name: str | None = None  # A short label: the kind of context, the command, the unknown type.
    call: str | None = None
    model: str | None = None
    usage: Usage | None = None
    parts: tuple[Part, ...] = ()
    tool: str | None = None
    outcome: Outcome | None = None
    child: str | None = None
    group: str | None = None
    branch: str | None = None
    # The same in every session that holds a copy of this call, input or boundary, and in no other session.
    shared_key: str | None = None
    copied: bool = False  # The evidence marks it as a copy from another session.
    replayed: bool = False  # A copy from another stream of this session, so never counted here.
    leading: bool = False  # Written ahead of the input, command or notification that it belongs with.
    # A notification that starts a Run, a result that wakes a `child` again, or a response that takes the command
    # before it as a prompt.
    opens_run: bool = False
    rewound: bool = False  # The evidence marks this input as taken back.
    # A digest of the bytes, by which a record with no `id` is known in another copy of its source.
    fingerprint: int | None = None
    qualification: Qualification = Qualification.OBSERVED_REPLAYABLE
    # PROPOSED for usage that was recovered; OBSERVED_REPORT_ONLY, with no `usage`, where the stream reports it.
    usage_qualification: Qualification | None = None
    duration_ms: int | None = None  # Only what the runtime measured.
    sent: Ref | None = None  # What the model was sent.
    node: str | None = None  # The graph node that it ran in.
    note: str | None = None  # What a reader should know, such as the setting that would record what is missing.
    session_facts: SessionFacts | None = None
    stream_facts: StreamFacts | None = None
    refusal: Refusal | None = None  # On a tool's result whose `outcome` is an error.
    fetches: bool = False  # A result that brings the answer of a `child` that another call started.
    alias: str | None = None  # On a result or a notification: the child's name, where its id is not given.
    about: str | None = None  # The title in `session_facts` is that of the session which holds this record.
    ran: Part | None = None  # On a tool's result: the request as it was carried out.
    visit: Visit | None = None
    scores: tuple[Score, ...] = ()  # Of the step that it makes or answers.
    # A result that adds to an earlier one: more output of a command that was still running, and perhaps its failure.
    continues: bool = False
    attributes: tuple[tuple[str, str], ...] = ()  # The application's keys and values for this record's Talk.
    graph_input: Ref | None = None  # What the Talk's graph was called with, as the original JSON in Content.arguments.
    graph_output: Ref | None = None  # What the graph returned, in the same form.
    # Where an earlier release read this as another kind or in another stream. Its steps keep the ids that they had.
    former_kind: Kind | None = None
    former_stream: str | None = None
    rethrown: bool = False  # It failed only because a step inside it did, so that failure is counted there.
    run_ms: int | None = None  # On the record that opens a Run: how long the runtime measured that Run to take.
    resumed: bool = False  # On an input or a command: the first since the client was started again on this session.


class Section(Struct):
    """Records that stay together and in order, such as those of one file or one trace.

    A session's records are those of its sections, sorted by `order`, then `key`.
    """

    key: str
    order: tuple[int | str, ...]
    records: list[Record]
    replaces: bool = False  # These are all its records; otherwise they follow those given before.
    copy_of: str | None = None  # The same in sections that hold copies or generations of one source.
