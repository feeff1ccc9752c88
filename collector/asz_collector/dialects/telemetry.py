"""Decodes the units of a TELEMETRY source into plain spans and log records."""

import base64
import math
from collections.abc import Iterable
from typing import Any

from google.protobuf.message import DecodeError
from msgspec import Struct
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.logs.v1.logs_pb2 import ResourceLogs
from opentelemetry.proto.trace.v1.trace_pb2 import ResourceSpans, Status

from asz_collector.core.sources import Source, Unit

TRACE = "trace"
LOGS = "logs"
CLAUDE_CODE_SCOPE = "com.anthropic.claude_code"  # How the names of its scopes begin.
FORWARDED_SCOPE = "asz.forwarding"  # Of the spans that another asz sends.

Attributes = dict[str, Any]
"""JSON values. Bytes are in base64, and a number that JSON cannot hold is None."""

_NS_PER_MS = 1_000_000
_ID_KEYS = frozenset({"traceId", "spanId", "parentSpanId"})


class Event(Struct, gc=False):
    name: str
    time_ns: int
    attributes: Attributes


class Span(Struct, gc=False):
    """A decoded span. Its ids are in lower-case hex."""

    trace_id: str
    id: str
    parent: str | None
    name: str
    start_ns: int
    end_ns: int
    attributes: Attributes
    dropped_attributes: int
    events: tuple[Event, ...]
    failed: bool  # Its status is ERROR.
    status_message: str
    scope: str
    resource: Attributes

    @property
    def start_ms(self) -> int | None:
        return milliseconds(self.start_ns)

    @property
    def duration_ms(self) -> int | None:
        return round((self.end_ns - self.start_ns) / _NS_PER_MS) if 0 < self.start_ns <= self.end_ns else None


class LogRecord(Struct, gc=False):
    trace_id: str | None
    span_id: str | None
    event_name: str
    time_ns: int  # When it happened, or else when it was observed.
    body: Any
    attributes: Attributes
    dropped_attributes: int
    scope: str
    resource: Attributes

    @property
    def time_ms(self) -> int | None:
        return milliseconds(self.time_ns)


def milliseconds(nanoseconds: int) -> int | None:
    """Converts a time. OTLP writes 0 for a time that is not known."""
    return nanoseconds // _NS_PER_MS if nanoseconds else None


def span_of(unit: Unit) -> Span | None:
    """Returns the span in a unit of a trace, or None."""
    if unit.parsed is None:
        try:
            unit.parsed = _span(ResourceSpans.FromString(unit.data))
        except (DecodeError, IndexError):
            return None
    return unit.parsed if isinstance(unit.parsed, Span) else None


def log_record_of(unit: Unit) -> LogRecord | None:
    """Returns the log record in a unit of a session's logs, or None."""
    if unit.parsed is None:
        try:
            unit.parsed = _log_record(ResourceLogs.FromString(unit.data))
        except (DecodeError, IndexError):
            return None
    return unit.parsed if isinstance(unit.parsed, LogRecord) else None


def as_json(source: Source, unit: Unit) -> dict[str, Any] | None:
    """Returns the whole unit in OTLP's JSON encoding, or None if it cannot be decoded."""
    from google.protobuf.json_format import MessageToDict

    try:
        message = (ResourceLogs if source.kind == LOGS else ResourceSpans).FromString(unit.data)
    except DecodeError:
        return None
    document = MessageToDict(message, use_integers_for_enums=True)
    _write_ids_in_hex(document)
    return document


def _write_ids_in_hex(value: object) -> None:
    """Rewrites ids as hex. OTLP departs from protobuf's JSON mapping here, which would give base64."""
    if isinstance(value, list):
        for item in value:
            _write_ids_in_hex(item)
    elif isinstance(value, dict):
        for key, item in value.items():
            if key in _ID_KEYS:
                value[key] = base64.b64decode(item).hex()
            else:
                _write_ids_in_hex(item)


def _span(message: ResourceSpans) -> Span:
    scoped = message.scope_spans[0]
    span = scoped.spans[0]
    status = span.status
    return Span(
        trace_id=span.trace_id.hex(),
        id=span.span_id.hex(),
        parent=_id(span.parent_span_id),
        name=span.name,
        start_ns=span.start_time_unix_nano,
        end_ns=span.end_time_unix_nano,
        attributes=attributes_of(span.attributes),
        dropped_attributes=span.dropped_attributes_count,
        events=tuple(Event(event.name, event.time_unix_nano, attributes_of(event.attributes)) for event in span.events),
        failed=status.code == Status.STATUS_CODE_ERROR,
        status_message=status.message,
        scope=scoped.scope.name,
        resource=attributes_of(message.resource.attributes),
    )


def _log_record(message: ResourceLogs) -> LogRecord:
    scoped = message.scope_logs[0]
    record = scoped.log_records[0]
    return LogRecord(
        trace_id=_id(record.trace_id),
        span_id=_id(record.span_id),
        event_name=record.event_name,
        time_ns=record.time_unix_nano or record.observed_time_unix_nano,
        body=_value(record.body),
        attributes=attributes_of(record.attributes),
        dropped_attributes=record.dropped_attributes_count,
        scope=scoped.scope.name,
        resource=attributes_of(message.resource.attributes),
    )


def _id(raw: bytes) -> str | None:
    """Returns an id in hex, or None if it is all zeros."""
    return raw.hex() if any(raw) else None


def attributes_of(pairs: Iterable[KeyValue]) -> Attributes:
    # Most values are strings, and reading one is cheaper than asking for the type.
    return {pair.key: pair.value.string_value or _value(pair.value) for pair in pairs}


def _value(value: AnyValue) -> Any:
    match value.WhichOneof("value"):
        case "int_value":
            return value.int_value
        case "string_value":
            return value.string_value
        case "bool_value":
            return value.bool_value
        case "double_value":
            return value.double_value if math.isfinite(value.double_value) else None
        case "array_value":
            return [_value(item) for item in value.array_value.values]
        case "kvlist_value":
            return attributes_of(value.kvlist_value.values)
        case "bytes_value":
            return base64.b64encode(value.bytes_value).decode()
        case _:
            return None
