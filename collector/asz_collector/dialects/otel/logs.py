"""Log records that hold what their span does not: its messages, and evaluations of it."""

from collections.abc import Iterable, Sequence
from itertools import takewhile

from msgspec import Struct
from msgspec.structs import replace

from asz_assembler.records import Location
from asz_collector.core.sources import Unit
from asz_collector.dialects.kit.decoding import label, looks_unique
from asz_collector.dialects.kit.loose import as_object
from asz_collector.dialects.otel.conventions import CHOICE, GEN_AI, MESSAGE_EVENTS, Instrumentation
from asz_collector.dialects.otel.evaluations import EVALUATION
from asz_collector.dialects.otel.feedback import FEEDBACK_SCOPE, thread_name
from asz_collector.dialects.otel.frameworks import instrumentation_of
from asz_collector.dialects.otel.operations import Given, Operation
from asz_collector.dialects.otel.reduction import operation_of
from asz_collector.dialects.telemetry import Event, LogRecord, Span, log_record_of

_DETAILS = "gen_ai.client.inference.operation.details"


class Logged(Struct, gc=False):
    """A log record, read as if it were a model call that had only this one event."""

    event: str
    operation: Operation

    @property
    def is_understood(self) -> bool:
        return self.event in (CHOICE, _DETAILS, *MESSAGE_EVENTS) or bool(self.operation.evaluations)


def event_name(record: LogRecord) -> str:
    return record.event_name or str(record.attributes.get("event.name", ""))


def source_name(message: bytes) -> str | None:
    """Returns the source for a log record: its trace, or the response or thread that it evaluates. None drops it."""
    record = log_record_of(Unit(Location(0, 0, 0, 0), message))
    if record is None or not (name := event_name(record)).startswith("gen_ai."):
        return None
    if record.scope == FEEDBACK_SCOPE and not record.trace_id:
        return thread_name(record.attributes.get("session.id"))
    if record.trace_id:
        return record.trace_id
    return response_name(record.attributes.get("gen_ai.response.id")) if name == EVALUATION else None


def response_name(response_id: object) -> str | None:
    name = label(response_id)
    return f"response/{name}" if name and looks_unique(name) else None


def as_span(record: LogRecord) -> tuple[Span, Instrumentation]:
    body = {"content": record.body} if isinstance(record.body, str) else as_object(record.body)
    event = Event(event_name(record), record.time_ns, record.attributes | body)
    attributes = record.attributes | {"gen_ai.operation.name": "chat"}
    span = Span(
        trace_id=record.trace_id or "",
        id=record.span_id or "",
        parent=None,
        name=event.name,
        start_ns=record.time_ns,
        end_ns=record.time_ns,
        attributes=attributes,
        dropped_attributes=0,
        events=(event,),
        failed=False,
        status_message="",
        scope=record.scope,
        resource=record.resource,
    )
    claimed = instrumentation_of(span)
    return span, claimed if claimed and "chat" in claimed.roles else GEN_AI


def logged(unit: Unit, record: LogRecord, label_keys: Iterable[str]) -> Logged:
    span, instrumentation = as_span(record)
    return Logged(span.name, operation_of(unit, span, label_keys, instrumentation))


def completed(model: Operation, records: Sequence[Logged]) -> Operation:
    """Adds to a model call the messages in its log records, which are given in the order of time."""
    sent = [it for it in records if it.operation.given is not Given.UNKNOWN]
    if model.given is Given.UNKNOWN and sent:
        last = sent[-1]
        results = takewhile(lambda it: bool(it.operation.answers), reversed(sent))
        model = replace(
            model,
            given=last.operation.given,
            prompt=next((it.operation.prompt for it in reversed(sent) if it.operation.prompt), None),
            answers=tuple(answer for it in results for answer in it.operation.answers),
            # A Ref points at one record, so there is none for messages that came one by one.
            sent=last.operation.sent if last.event == _DETAILS else None,
        )
    reply = model.reply or next((it.operation.reply for it in records if it.operation.reply), None)
    return replace(model, reply=reply, usage=model.usage or next((it.operation.usage for it in records), None))
