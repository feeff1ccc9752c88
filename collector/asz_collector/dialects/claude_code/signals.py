"""Reads Claude Code's own spans and log records. Most events are reported by several of them, each with a part."""

import math
from enum import Enum, auto
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from asz_assembler.records import MAIN, Kind, Location, Outcome, Record, Ref, Refusal, ToolRequest, Usage
from asz_collector.core.sources import Source, Unit
from asz_collector.dialects import telemetry
from asz_collector.dialects.base import Content
from asz_collector.dialects.claude_code import markup
from asz_collector.dialects.claude_code.refusals import refuser_by_source
from asz_collector.dialects.claude_code.tools import TOOLS
from asz_collector.dialects.kit.decoding import count, label, loads, looks_unique
from asz_collector.dialects.telemetry import Attributes, LogRecord, Span

SIDE_CALLS = "side-calls"
REDACTED = "<REDACTED>"

# The `part` of a Ref is the name of an attribute, or this.
_ARGUMENTS = "arguments"
_CONVERSATION_SOURCES = ("sdk", "repl_main_thread", "agent")


class Event(Enum):
    PROMPT = auto()
    CALL = auto()
    REPLY = auto()
    FAILURE = auto()
    TOOL = auto()


_EVENTS = {
    **dict.fromkeys(("interaction", "user_prompt"), Event.PROMPT),
    **dict.fromkeys(("llm_request", "api_request"), Event.CALL),
    **dict.fromkeys(("tool", "tool.execution", "tool_decision", "tool_result"), Event.TOOL),
    "assistant_response": Event.REPLY,
    "api_error": Event.FAILURE,
}


class Signal(Struct, gc=False):
    event: Event
    location: Location
    turn: str  # The trace, or without tracing the prompt.
    time: int  # When the event began; 0 if that is unknown.
    key: str = ""  # The same in all signals of one event.
    is_span: bool = False
    span: str | None = None
    within: str | None = None  # The span that it happened in.
    stream: str | None = None
    role: str | None = None
    version: str | None = None
    request: str | None = None
    message: str | None = None
    model: str | None = None
    usage: Usage | None = None
    duration_ms: int | None = None
    content: Ref | None = None
    title: str | None = None
    kind: Kind | None = None  # What a prompt's text looks like.
    tool: ToolRequest | None = None
    arguments: Ref | None = None
    outcome: Outcome | None = None
    refusal: Refusal | None = None

    def measurement(self) -> Record | None:
        record = Record(Kind.MEASUREMENT, self.location, time=self.time, duration_ms=self.duration_ms)
        calls = [name for name in (self.request, self.message) if name and looks_unique(name)]
        if self.event is Event.CALL and calls:
            record.call, record.usage = calls[0], self.usage
        elif self.tool and self.tool.id and self.outcome and self.duration_ms is not None:
            record.tool, record.outcome = self.tool.id, self.outcome
        else:
            return None
        return record


def item_of(source: Source, unit: Unit) -> Span | LogRecord | None:
    return telemetry.log_record_of(unit) if source.kind == telemetry.LOGS else telemetry.span_of(unit)


def signal_of(item: Span | LogRecord, location: Location, session: str) -> Signal | None:
    """Reads a span or log record.

    Returns None if it is another program's or session's, or is outside the conversation.
    """
    attributes = item.attributes
    name = item.name if isinstance(item, Span) else _event_name(item)
    event = _EVENTS.get(name.removeprefix("claude_code.")) if name.startswith("claude_code.") else None
    if event is None or attributes.get("session.id", session) != session:
        return None
    signal = _placed(event, item, location)
    signal.stream, signal.role = _stream(attributes), label(attributes.get("agent.name"))
    signal.request, signal.version = label(attributes.get("request_id")), label(item.resource.get("service.version"))
    if event is Event.PROMPT:
        _read_prompt(signal, attributes)
    elif event is Event.TOOL:
        _read_tool(signal, attributes)
    else:
        _read_call(signal, attributes)
    signal.key = signal.key or f"{location.source}/{location.offset}"
    return signal


def content(source: Source, unit: Unit, part: str) -> Content:
    item = item_of(source, unit)
    attributes = item.attributes if item else {}
    if part == _ARGUMENTS:
        return TOOLS.content(label(attributes.get("tool_name")), _arguments(attributes))
    text = attributes.get(part)
    if not isinstance(text, str):
        return Content()
    return Content(markup.readable(text) if part.endswith("prompt") else text)


def _event_name(log: LogRecord) -> str:
    if isinstance(log.body, str) and log.body.startswith("claude_code."):
        return log.body
    return f"claude_code.{log.attributes.get('event.name') or log.event_name.removeprefix('claude_code.')}"


def _placed(event: Event, item: Span | LogRecord, location: Location) -> Signal:
    duration = _number(item.attributes.get("duration_ms"))
    if isinstance(item, Span):
        signal = Signal(event, location, item.trace_id, item.start_ms or 0, is_span=True, span=item.id)
        signal.within = item.parent
    else:
        # A log record is written when its event ends.
        began = max((item.time_ms or 0) - (duration or 0), 0)
        signal = Signal(event, location, item.trace_id or label(item.attributes.get("prompt.id")) or "", began)
        signal.within = item.span_id
    signal.duration_ms = duration
    return signal


def _stream(attributes: Attributes) -> str | None:
    purpose = label(attributes.get("query_source") or attributes.get("query_source_safe"))
    if purpose and not purpose.startswith(_CONVERSATION_SOURCES):
        return SIDE_CALLS
    if agent := label(attributes.get("agent_id")):
        return agent
    return purpose and (purpose if purpose.startswith("agent") else MAIN)


def _read_prompt(signal: Signal, attributes: Attributes) -> None:
    signal.key = signal.span or signal.within or ""
    signal.message = label(attributes.get("message.uuid"))
    name = "user_prompt" if signal.is_span else "prompt"
    signal.content = _text_ref(signal, attributes, name)
    if signal.content:
        text = attributes[name]
        signal.kind = Kind.COMMAND if text.startswith("/") else markup.kind_of(text)
        signal.title = markup.title_of(markup.readable(text))


def _read_call(signal: Signal, attributes: Attributes) -> None:
    signal.model, signal.message = label(attributes.get("model")), label(attributes.get("gen_ai.response.id"))
    signal.key = signal.request or signal.message or ""
    if signal.event is Event.REPLY:
        signal.content = _text_ref(signal, attributes, "response")
    elif signal.event is Event.FAILURE or _outcome(attributes) is Outcome.ERROR:
        signal.event, signal.content = Event.FAILURE, _text_ref(signal, attributes, "error")
    else:
        # The gen_ai.usage attributes count cached tokens as input too; these do not.
        names = ("input", "output", "cache_read", "cache_creation", "cache_creation_1h")
        counts: list[Any] = [_number(attributes.get(f"{name}_tokens")) for name in names]
        speed = "fast" if attributes.get("speed") == "fast" else None
        signal.usage = replace(Usage(*counts), speed=speed) if any(counts) else None


def _read_tool(signal: Signal, attributes: Attributes) -> None:
    signal.key = label(attributes.get("tool_use_id")) or ""
    arguments = _arguments(attributes)
    signal.tool = TOOLS.request(signal.key, label(attributes.get("tool_name")), arguments)
    signal.arguments = None if arguments is None else Ref(signal.location, _ARGUMENTS)
    signal.outcome, signal.content = _outcome(attributes), _text_ref(signal, attributes, "error")
    if signal.outcome is None:
        signal.duration_ms = None  # That of the enclosing span includes the wait for permission.
    if attributes.get("decision") == "reject":
        signal.outcome = Outcome.ERROR
        source = label(attributes.get("source") or attributes.get("decision_source"))
        signal.refusal = Refusal(refuser_by_source(source)) if source else None


def _arguments(attributes: Attributes) -> Any:
    if isinstance(text := attributes.get("tool_input"), str):
        try:
            return loads(text)
        except ValueError:
            return text  # The client cuts long arguments short.
    names = {"full_command": "command", "file_path": "file_path", "subagent_type": "subagent_type"}
    return {name: attributes[key] for key, name in names.items() if key in attributes} or None


def _text_ref(signal: Signal, attributes: Attributes, name: str) -> Ref | None:
    text = attributes.get(name)
    return Ref(signal.location, name) if isinstance(text, str) and text not in ("", REDACTED) else None


def _outcome(attributes: Attributes) -> Outcome | None:
    return {"true": Outcome.OK, "false": Outcome.ERROR}.get(str(attributes.get("success")).lower())


def _number(value: object) -> int | None:
    return count(round(value) if isinstance(value, float) and math.isfinite(value) else value)
