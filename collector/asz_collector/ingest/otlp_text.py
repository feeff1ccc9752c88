"""Takes the text out of spans and log records, for `content: none`."""

import functools
from collections.abc import Callable
from typing import Any

from opentelemetry.proto.common.v1.common_pb2 import AnyValue, ArrayValue, KeyValue, KeyValueList
from opentelemetry.proto.logs.v1.logs_pb2 import ResourceLogs
from opentelemetry.proto.trace.v1.trace_pb2 import ResourceSpans

from asz_agent.privacy.fields import Field
from asz_agent.privacy.stripping import STRIPPED, Stripper
from asz_assembler.records import Location
from asz_collector.core.sources import Unit
from asz_collector.dialects.otel.frameworks import instrumentation_of
from asz_collector.dialects.telemetry import attributes_of, span_of
from asz_collector.ingest.otlp_admission import client_session
from asz_collector.ingest.otlp_fields import BODY, EVENT_NAME, EXCEPTION, SPAN_NAME, field_of

Message = ResourceSpans | ResourceLogs


def strip_unless(has_text: Callable[[str], bool], stripper: Stripper) -> Callable[[Message], None]:
    """Returns a function that strips a coding client's record, unless `has_text` is true for its session's id."""
    has_text = functools.cache(has_text)

    def edit(message: Message) -> None:
        if isinstance(message, ResourceLogs):
            logs = message.scope_logs[0]
            session = client_session(logs.log_records[0], logs.scope, message.resource)
        else:
            spans = message.scope_spans[0]
            session = client_session(spans.spans[0], spans.scope, message.resource)
        if session is not None and not has_text(session):
            strip(message, stripper)

    return edit


def strip(message: Message, stripper: Stripper) -> None:
    """Changes a message with one span or log record in place."""
    if isinstance(message, ResourceLogs):
        scope, record = message.scope_logs[0].scope, message.scope_logs[0].log_records[0]
        _strip_value(record.body, BODY, stripper)
        _strip_attributes(record, stripper)
        record.ClearField("severity_text")
    else:
        scope = message.scope_spans[0].scope
        _strip_span(message, stripper)
    scope.ClearField("attributes")
    _strip_attributes(message.resource, stripper)
    # This field is serialised last, so the message ends as a stripped line does.
    message.schema_url = STRIPPED.decode()


def _strip_span(message: ResourceSpans, stripper: Stripper) -> None:
    """Strips a span.

    Its name stays only if a known instrumentation wrote it, since any other name can be a query or a URL.
    """
    span = message.scope_spans[0].spans[0]
    decoded = span_of(Unit(Location(0, 0, 0, 0), message.SerializeToString()))
    if not (decoded and instrumentation_of(decoded)):
        span.name = stripper.value(span.name, SPAN_NAME)
    span.status.message = stripper.value(span.status.message, EXCEPTION)
    _strip_attributes(span, stripper)
    for event in span.events:
        event.name = stripper.value(event.name, EVENT_NAME)
        _strip_attributes(event, stripper)
    span.ClearField("trace_state")
    for link in span.links:
        link.ClearField("attributes")
        link.ClearField("trace_state")


def _strip_attributes(holder: Any, stripper: Stripper) -> None:
    for index in reversed(range(len(holder.attributes))):
        if field := field_of(holder.attributes[index].key):
            _strip_value(holder.attributes[index].value, field, stripper)
        else:
            del holder.attributes[index]


def _strip_value(value: AnyValue, field: Field, stripper: Stripper) -> None:
    if value.HasField("bytes_value"):
        value.string_value = value.bytes_value.decode(errors="replace")
    try:
        left = stripper.value(attributes_of([KeyValue(value=value)])[""], field)
    except RecursionError:
        left = None
    value.CopyFrom(_any_value(left))


def _any_value(value: object) -> AnyValue:
    match value:
        case dict():
            pairs = [KeyValue(key=key, value=_any_value(item)) for key, item in value.items()]
            return AnyValue(kvlist_value=KeyValueList(values=pairs))
        case list():
            return AnyValue(array_value=ArrayValue(values=map(_any_value, value)))
        case str():
            return AnyValue(string_value=value)
        case bool():
            return AnyValue(bool_value=value)
        case int():
            return AnyValue(int_value=value)
        case float():
            return AnyValue(double_value=value)
    return AnyValue()
