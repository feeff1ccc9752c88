"""Reduces a span to the identifiers that the reader keeps. No text survives this step."""

import sys
import zlib
from enum import Enum, auto
from itertools import takewhile
from typing import Any

from msgspec import Struct

from asz_assembler.records import Location, Outcome, Part, PartKind, Record, Ref, ToolRequest, Usage
from asz_collector.core.sources import Unit
from asz_collector.dialects.decoding import label, signature
from asz_collector.dialects.langgraph.content import Piece, exception_of, reply_in, result_in
from asz_collector.dialects.langgraph.instrumentations import (
    CONVERSATION,
    NOT_RECORDED,
    Instrumentation,
    Role,
    instrumentation_of,
)
from asz_collector.dialects.langgraph.messages import TOOL, USER, ChatMessage, is_command, newest_first
from asz_collector.dialects.span_listing import listed_span, service_of
from asz_collector.dialects.telemetry import Span

# Room for some 200 levels of sub-agents. A longer namespace is ignored.
MAX_NAMESPACE = 10_000

# LangGraph steers with these exceptions; neither is a failure.
_CONTROL_FLOW = {"GraphInterrupt": Outcome.PAUSED, "NodeInterrupt": Outcome.PAUSED, "ParentCommand": Outcome.OK}
_GRAPH_INTEGRATIONS = ("langgraph", "langchain_create_agent")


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
    listing: Record | None = None  # Of a foreign span.
    instrumentation: Instrumentation | None = None
    outcome: Outcome = Outcome.OK
    thread: str | None = None
    name: str | None = None  # Of the model, tool, graph or chain.
    namespace: str = ""  # "node:task|node:task": one run of a node, after those that its graph runs inside.
    node: str | None = None
    agent: str | None = None
    call: str | None = None  # The tool call that it is, or that it runs inside.
    given: Given = Given.UNKNOWN
    dropped: int = 0
    reply: Reply | None = None
    answers: tuple[Answer, ...] = ()
    # Of a model call.
    usage: Usage | None = None
    response_id: str | None = None
    scope: str | None = None
    summarises: bool = False
    # Of a tool.
    result: Ref | None = None
    signature: int | None = None

    def ref(self, piece: Piece) -> Ref:
        return Ref(self.location, piece)

    def input_ref(self, piece: Piece) -> Ref | None:
        return None if self.given is Given.UNKNOWN else self.ref(piece)


def position(operation: Operation) -> tuple[int, str]:
    return operation.start_ns, operation.id


def milliseconds(nanoseconds: int) -> int | None:
    return nanoseconds // 1_000_000 or None


def operation_of(unit: Unit, span: Span) -> Operation:
    operation = Operation(
        span.id,
        span.parent,
        unit.location,
        span.start_ns,
        span.end_ns,
        span.duration_ms,
        _shared(service_of(span.resource)),
        label(span.attributes.get(CONVERSATION) or span.resource.get(CONVERSATION)),
    )
    instrumentation = instrumentation_of(span)
    if instrumentation is None:
        operation.listing = listed_span(unit, span)
        return operation
    _read_run(operation, span, instrumentation)
    if operation.role is Role.MODEL:
        _read_model(operation, span, instrumentation)
    elif operation.role is Role.TOOL:
        _read_tool(operation, span, instrumentation)
    else:
        _read_chain(operation, span, instrumentation)
    return operation


def _read_run(operation: Operation, span: Span, instrumentation: Instrumentation) -> None:
    metadata = instrumentation.metadata(span)
    namespace = metadata.get("langgraph_checkpoint_ns")
    if isinstance(namespace, str) and len(namespace) <= MAX_NAMESPACE:
        operation.namespace = sys.intern(namespace)
    operation.instrumentation = instrumentation
    operation.role = instrumentation.role(span)
    if operation.role is Role.CHAIN and not namespace and metadata.get("ls_integration") in _GRAPH_INTEGRATIONS:
        operation.role = Role.GRAPH
    operation.thread = _shared(instrumentation.thread(span))
    operation.name = _shared(instrumentation.name(span))
    operation.node = _shared(label(metadata.get("langgraph_node")))
    operation.agent = _shared(label(metadata.get("lc_agent_name")))
    operation.call = label(span.attributes.get("gen_ai.tool.call.id") or metadata.get("lc_tool_call_id"))
    operation.conversation = operation.conversation or label(metadata.get(CONVERSATION))
    operation.summarises = metadata.get("lc_source") == "summarization"
    operation.dropped = span.dropped_attributes
    if span.failed or span.events:
        operation.outcome = _CONTROL_FLOW.get(exception_of(span)[0], Outcome.ERROR if span.failed else Outcome.OK)


def _read_model(operation: Operation, span: Span, instrumentation: Instrumentation) -> None:
    sent = instrumentation.input(span)
    if sent is not NOT_RECORDED:
        last = next(newest_first(sent), None)
        operation.given = Given.HISTORY if last and last.role != USER else Given.PROMPT
        if last and last.role == TOOL:
            operation.answers = _answers(operation, sent, Piece.RESULT_SENT)
    reply = operation.reply = _reply(operation, reply_in(instrumentation.output(span)))
    # LangSmith gives a failed model call the status OK and an empty message.
    if operation.outcome is Outcome.OK and not (reply and reply.parts) and any(exception_of(span)):
        operation.outcome = Outcome.ERROR
    operation.name = _shared((reply and reply.model) or instrumentation.model(span))
    operation.scope = _shared(label(span.scope))
    operation.usage = (reply and reply.usage) or instrumentation.usage(span)
    operation.response_id = (reply and reply.response_id) or label(span.attributes.get("gen_ai.response.id"))


def _read_tool(operation: Operation, span: Span, instrumentation: Instrumentation) -> None:
    arguments, output = instrumentation.input(span), instrumentation.output(span)
    if arguments is not NOT_RECORDED:
        operation.given = Given.PROMPT
        operation.signature = signature(arguments)
    if operation.outcome is not Outcome.OK:
        operation.result = operation.ref(Piece.EXCEPTION)
    elif output is not NOT_RECORDED:
        operation.result = operation.ref(Piece.RESULT)
        if message := result_in(output):
            operation.call = message.answers or operation.call
            operation.outcome = Outcome.ERROR if message.failed else Outcome.OK


def _read_chain(operation: Operation, span: Span, instrumentation: Instrumentation) -> None:
    if instrumentation.has_input(span):
        # Only the outermost graph is given a command, so the history that every node is given stays undecoded.
        resumes = not operation.namespace and _resumes(instrumentation.input(span))
        operation.given = Given.RESUME if resumes else Given.PROMPT
    output = instrumentation.output(span)
    operation.reply = _reply(operation, reply_in(output))
    if operation.reply is None:
        operation.answers = _answers(operation, output, Piece.RESULT_RETURNED)


def _resumes(state: Any) -> bool:
    if not is_command(state):
        return state is None
    return state["resume"] is not None or not any(message.role == USER for message in newest_first(state))


def _reply(operation: Operation, message: ChatMessage | None) -> Reply | None:
    if message is None:
        return None
    parts = []
    if message.thinking:
        parts.append(Part(PartKind.THINKING, operation.ref(Piece.THINKING)))
    if message.text or message.images:
        parts.append(Part(PartKind.TEXT, operation.ref(Piece.TEXT)))
    for index, call in enumerate(message.calls):
        request = ToolRequest(call.id or f"{operation.id}:{index}", call.name, signature=signature(call.arguments))
        parts.append(Part(PartKind.TOOL_REQUEST, Ref(operation.location, f"{Piece.REQUEST}:{index}"), request))
    digest = zlib.crc32(message.text.encode()) if message.text else None
    return Reply(tuple(parts), digest, message.usage, _shared(message.model), message.response_id)


def _answers(operation: Operation, payload: Any, piece: Piece) -> tuple[Answer, ...]:
    """The tool results that a list of messages ends with."""
    return tuple(
        Answer(message.answers, _outcome(message), Ref(operation.location, f"{piece}:{message.answers}"))
        for message in takewhile(lambda message: message.role == TOOL, newest_first(payload))
        if message.answers
    )


def _outcome(result: ChatMessage) -> Outcome:
    """Where the status was not recorded, LangGraph's own wording of a failure stands in for it."""
    failed = result.text.startswith("Error") if result.failed is None else result.failed
    return Outcome.ERROR if failed else Outcome.OK


def _shared(name: str | None) -> str | None:
    """Thousands of spans repeat these names."""
    return name and sys.intern(name)
