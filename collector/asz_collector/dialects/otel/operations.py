"""What the reader keeps of a span: identifiers, and Refs to its text."""

from enum import Enum, auto

from msgspec import Struct

from asz_assembler.records import Location, Outcome, Part, Record, Ref, Refusal, Usage
from asz_collector.dialects.otel.content import Piece
from asz_collector.dialects.otel.conventions import Instrumentation, Role
from asz_collector.dialects.otel.evaluations import Evaluation
from asz_collector.dialects.otel.labels import Labels


class Given(Enum):
    """What the input of a span is."""

    UNKNOWN = auto()
    PROMPT = auto()  # For a model: messages that end with the user's.
    HISTORY = auto()  # For a model: messages that end otherwise.
    RESUME = auto()


class Reply(Struct, frozen=True, gc=False):
    """The assistant's message that the output of a span ends with."""

    parts: tuple[Part, ...]
    text_digest: int | None
    usage: Usage | None
    model: str | None
    response_id: str | None


class Answer(Struct, frozen=True, gc=False):
    """A tool's result as another span repeats it."""

    call: str
    outcome: Outcome
    content: Ref
    refusal: Refusal | None


class Returned(Struct, frozen=True, gc=False):
    """What a graph, a node or a part of one returned."""

    has_fields: bool = False  # It is more than messages.
    ends_with_result: bool = False  # Its last message is a tool's.
    digest: int | None = None  # Of a bare text.
    field_of: dict[int, str | None] = {}  # By the digest of a text, the one field that holds it.
    calls: tuple[str, ...] = ()  # Those that it hands on in a message, for another node to run.
    goes_to: tuple[str, ...] = ()  # The nodes that a command names.
    word: str | None = None  # A bare name, as a conditional edge returns it.


class Operation(Struct, gc=False):
    id: str
    parent: str | None
    location: Location
    start_ns: int
    end_ns: int
    duration_ms: int | None
    service: str | None
    conversation: str | None
    role: Role = Role.FOREIGN
    listing: Record | None = None  # Of a foreign span, or of one that may be a model call in an unknown format.
    instrumentation: Instrumentation | None = None
    outcome: Outcome = Outcome.OK
    exception: int | None = None  # Equal in the spans that one exception ended.
    was_stopped: bool = False  # That exception only says that its caller gave up on it.
    thread: str | None = None
    name: str | None = None  # Of the model, tool, graph or chain.
    labels: Labels = ()
    evaluations: tuple[Evaluation, ...] = ()
    # Its `Context`.
    namespace: str = ""
    node: str | None = None
    superstep: int | None = None
    is_task: bool = False
    agent: str | None = None
    call: str | None = None
    summarises: bool = False
    edits_state: bool = False
    is_prebuilt: bool = False
    # Its input and its output.
    given: Given = Given.UNKNOWN
    prompt: Ref | None = None
    dropped: int = 0
    reply: Reply | None = None
    answers: tuple[Answer, ...] = ()
    # Of a graph or a chain.
    returned: Returned | None = None
    edges: tuple[tuple[str, str], ...] = ()
    summed: tuple[str | None, Usage | None] | None = None  # The model and the usage that an agent states for its run.
    input_digest: int | None = None  # Of an input that is a bare text.
    input_fields: dict[int, str | None] | None = None  # Of a failed node: as `Returned.field_of`, for its input.
    # Of a model call.
    sent: Ref | None = None
    usage: Usage | None = None
    response_id: str | None = None
    scope: str | None = None
    # Of a tool.
    result: Ref | None = None
    signature: int | None = None
    refusal: Refusal | None = None

    def ref(self, piece: Piece, key: object = None) -> Ref:
        return Ref(self.location, piece if key is None else f"{piece}:{key}")


def position(operation: Operation) -> tuple[int, str]:
    return operation.start_ns, operation.id
