"""Reads the editor's spans: the exact usage of each model call, and the whole Talk where no chat file has it."""

from collections.abc import Iterator, Mapping
from typing import Any

from msgspec import Struct

from asz_agent.runtimes.vscode import result_text
from asz_assembler.records import (
    MAIN,
    Kind,
    Location,
    Outcome,
    Part,
    PartKind,
    Record,
    Ref,
    StreamFacts,
    StreamKind,
    ToolRequest,
    Usage,
)
from asz_collector.core.sources import Source, Unit
from asz_collector.dialects.base import Content
from asz_collector.dialects.editor_telemetry import CHAT, PARENT_CHAT
from asz_collector.dialects.kit.decoding import label
from asz_collector.dialects.kit.loose import as_objects, as_text, embedded_json
from asz_collector.dialects.kit.usage import usage_of
from asz_collector.dialects.telemetry import LOGS, Span, milliseconds, span_of
from asz_collector.dialects.vscode.content import TOOLS, request_content
from asz_collector.dialects.vscode.requests import call_id

AGENT, MODEL, TOOL = "invoke_agent", "chat", "execute_tool"
BACKGROUND = "background"  # The stream of the calls that are no part of the dialogue, such as the one for a title.

_NO_TEXT = "The text was not recorded. To record it, set github.copilot.chat.otel.captureContent."
_MAX_DEPTH = 64


class Operation(Struct, gc=False):
    """A span without its text."""

    id: str
    parent: str | None
    location: Location
    kind: str
    start: int | None
    end: int | None
    duration_ms: int | None
    failed: bool
    is_in_chat: bool  # It names the chat as its own.
    agent: str | None
    model: str | None
    usage: Usage | None
    response_id: str | None
    has_text: bool
    request: ToolRequest | None

    def record(self, kind: Kind, suffix: str = "", **fields: Any) -> Record:
        return Record(kind, self.location, f"span/{self.id}{suffix}", **{"time": self.start, **fields})


def operation_of(span: Span, location: Location) -> Operation:
    get = span.attributes.get
    kind, tool = as_text(get("gen_ai.operation.name")), call_id(get("gen_ai.tool.call.id"))
    counts = ("input_tokens", "output_tokens", "cache_read.input_tokens", "cache_creation.input_tokens")
    # The editor also calls tools by itself: with no id, or as a part of another tool.
    is_requested = kind == TOOL and not as_text(get("gen_ai.tool.name")).endswith("_internal")
    return Operation(
        span.id,
        span.parent,
        location,
        kind,
        span.start_ms,
        milliseconds(span.end_ns),
        span.duration_ms,
        span.failed,
        CHAT in span.attributes and PARENT_CHAT not in span.attributes,
        label(get("gen_ai.agent.name")),
        label(get("gen_ai.response.model") or get("gen_ai.request.model")),
        usage_of(*(get(f"gen_ai.usage.{it}") for it in counts), input_holds_cache=True),
        label(get("gen_ai.response.id")),
        bool(_text(span, "input" if kind == AGENT else "output")),
        TOOLS.request(tool, get("gen_ai.tool.name"), _arguments(span)) if tool and is_requested else None,
    )


def streams_of(trace: Mapping[str, Operation]) -> dict[str, list[Operation]]:
    """Returns the spans of each stream, in order. A sub-agent's stream has the id of the tool call that started it."""
    streams: dict[str, list[Operation]] = {}
    loop = None
    for span in sorted(trace.values(), key=lambda it: (it.start or 0, it.kind != AGENT, it.id)):
        stream = _starter_of(span, trace) or (MAIN if span.is_in_chat else BACKGROUND)
        if stream == MAIN and span.kind == MODEL:
            # A call with another name than the first, such as one that summarises, is no round of the request.
            loop = loop or span
            stream = MAIN if span.agent == loop.agent else BACKGROUND
        streams.setdefault(stream, []).append(span)
    return streams


def _starter_of(operation: Operation, trace: Mapping[str, Operation]) -> str | None:
    for _ in range(_MAX_DEPTH):
        if (parent := trace.get(operation.parent or "")) is None:
            break
        if parent.request:
            return parent.request.id if operation.kind == AGENT else BACKGROUND
        operation = parent
    return None


def records_of(stream: str, operations: list[Operation]) -> Iterator[Record]:
    call: dict[str, Any] = {}
    for span in operations:
        if span.kind == AGENT and stream != BACKGROUND:
            prompt = Ref(span.location, "input") if span.has_text else None
            yield span.record(Kind.INPUT, stream=stream, content=prompt, note=None if prompt else _NO_TEXT)
            if stream != MAIN:
                facts = StreamFacts(role=span.agent, tool=stream)
                yield span.record(Kind.FACTS, "/facts", stream=stream, stream_facts=facts)
        elif span.kind == MODEL and span.failed and not span.usage:
            yield span.record(Kind.API_ERROR, stream=stream, content=Ref(span.location, "error"), model=span.model)
        elif span.kind == MODEL:
            call = {"call": f"span/{span.id}", "model": span.model, "stream": stream}
            parts = (Part(PartKind.TEXT, Ref(span.location, "output")),) if span.has_text else ()
            yield span.record(Kind.RESPONSE, usage=span.usage, duration_ms=span.duration_ms, **call)
            yield span.record(Kind.RESPONSE, "/end", time=span.end, parts=parts, **call)
        elif span.request and call:
            asked = Part(PartKind.TOOL_REQUEST, Ref(span.location, "request"), span.request)
            yield span.record(Kind.RESPONSE, parts=(asked,), **call)
            yield span.record(
                Kind.TOOL_RESULT,
                "/result",
                stream=stream,
                time=span.end,
                tool=span.request.id,
                content=Ref(span.location, "result"),
                outcome=Outcome.ERROR if span.failed else Outcome.OK,
                duration_ms=span.duration_ms,
            )
    if stream == BACKGROUND and call:
        facts = StreamFacts(StreamKind.AUXILIARY, "Calls in the background")
        yield operations[0].record(Kind.FACTS, "/facts", stream=stream, stream_facts=facts)


def content_at(source: Source, unit: Unit, part: str) -> Content:
    if source.kind == LOGS or (span := span_of(unit)) is None:
        return Content()
    if part == "request":
        return request_content(span.attributes.get("gen_ai.tool.name"), _arguments(span))
    if part == "result":
        result = span.attributes.get("gen_ai.tool.call.result")
        tree = embedded_json(result)
        if isinstance(tree, dict) and "node" in tree:
            return Content(result_text(tree))
        return Content(as_text(result) or span.status_message)
    return Content(span.status_message if part == "error" else _text(span, part))


def _arguments(span: Span) -> Any:
    return embedded_json(span.attributes.get("gen_ai.tool.call.arguments"))


def _text(span: Span, direction: str) -> str:
    messages = as_objects(embedded_json(span.attributes.get(f"gen_ai.{direction}.messages")))
    parts = [part for message in messages[-1:] for part in as_objects(message.get("parts"))]
    return "".join(as_text(it.get("content")) for it in parts if it.get("type") == "text").strip()
