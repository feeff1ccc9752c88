"""Builds the spans and log records of one trace, and assembles them with no store between."""

import hashlib
import itertools
import json
from collections import Counter

from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.logs.v1.logs_pb2 import ResourceLogs
from opentelemetry.proto.trace.v1.trace_pb2 import ResourceSpans, Status

from asz_collector.core import units
from asz_collector.projections import totals
from asz_collector.projections.verdicts import verdict_of
from asz_proto.session_data_pb2 import SHAPE_TELEMETRY
from samples.processes import request
from samples.spans import START_NS
from tests.support.assembling import assemble, source

_clock = itertools.count(START_NS, 10**7)


def value(it):
    if isinstance(it, dict):
        return AnyValue(kvlist_value={"values": pairs(it)})
    if isinstance(it, list):
        return AnyValue(array_value={"values": map(value, it)})
    return AnyValue(
        **{{str: "string_value", int: "int_value", float: "double_value", bool: "bool_value"}[type(it)]: it}
    )


def pairs(values):
    """In a key, `~` stands for `gen_ai.`."""
    return [KeyValue(key=key.replace("~", "gen_ai."), value=value(it)) for key, it in values.items()]


def said(role, *parts):
    return {"role": role, "parts": [{"type": "text", "content": it} if isinstance(it, str) else it for it in parts]}


def asked(id, name, **arguments):
    return {"type": "tool_call", "id": id, "name": name, "arguments": arguments}


def chat(sent, reply=None, operation="chat"):
    """The attributes of a model call, as the conventions have them."""
    fields = {"~operation.name": operation, "~request.model": "gpt-4o", "~input.messages": json.dumps(sent)}
    return fields | ({"~output.messages": json.dumps([reply]), "~usage.input_tokens": 100} if reply else {})


class Trace:
    """Each message holds one span or one log record. A span lasts until `end` or the end of the trace."""

    def __init__(self, scope, **resource):
        self.id = hashlib.sha256(str(next(_clock)).encode()).digest()[:16]
        self.messages, self._scope = [], scope
        self._resource = {"attributes": pairs({"service.name": "shop"} | resource)}

    def span(self, name, parent, attributes, events=(), error=None, scope=None):
        message = ResourceSpans(resource=self._resource)
        now = next(_clock)
        span = message.scope_spans.add(scope={"name": scope or self._scope}).spans.add(
            trace_id=self.id,
            span_id=now.to_bytes(8),
            parent_span_id=parent.span_id if parent else b"",
            name=name,
            start_time_unix_nano=now,
            attributes=pairs(attributes),
            events=[{"name": event.replace("~", "gen_ai."), "attributes": pairs(fields)} for event, fields in events],
            status=Status(code=Status.STATUS_CODE_ERROR, message=error) if error else None,
        )
        self.messages.append(message)
        spans = {it.span_id: it for each in self.messages for it in _spans_of(each)}
        above = span
        while above is not None:
            above.end_time_unix_nano = now + 10**6
            above = spans.get(above.parent_span_id)
        return span

    def log(self, event, span, body=None, attributes=None):
        message = ResourceLogs(resource=self._resource)
        message.scope_logs.add(scope={"name": self._scope}).log_records.add(
            event_name=event.replace("~", "gen_ai."),
            observed_time_unix_nano=next(_clock),
            body=body and value(body),
            attributes=pairs(attributes or {}),
            **({"trace_id": self.id, "span_id": span.span_id} if span else {}),
        )
        self.messages.append(message)


def _spans_of(message):
    return message.scope_spans[0].spans if isinstance(message, ResourceSpans) else ()


def singly(export_request):
    return [
        ResourceSpans(resource=resource.resource, scope_spans=[{"scope": scoped.scope, "spans": [span]}])
        for resource in export_request.resource_spans
        for scoped in resource.scope_spans
        for span in scoped.spans
    ]


def sessions_of(messages):
    def piece(message):
        spans = _spans_of(message)
        kind, first = ("trace", spans[0]) if spans else ("logs", message.scope_logs[0].log_records[0])
        return source("otlp", kind, first.trace_id.hex(), SHAPE_TELEMETRY, ""), units.frame(
            [message.SerializeToString()]
        )

    return assemble(map(piece, messages))


def send(server, messages):
    spans = ExportTraceServiceRequest(resource_spans=[it for it in messages if isinstance(it, ResourceSpans)])
    logs = ExportLogsServiceRequest(resource_logs=[it for it in messages if isinstance(it, ResourceLogs)])
    for signal, body in (("traces", spans), ("logs", logs)):
        headers = {"Content-Type": "application/x-protobuf"}
        reply = request(server.otlp_http, "POST", f"/v1/{signal}", body.SerializeToString(), headers)
        assert (reply.status, reply.body) == (200, b"")


def dialogue_of(session, stream="main"):
    return [(session.text(talk.input), session.text(talk.reply)) for talk in session.talks(stream)]


def totals_of(session):
    sums = Counter()
    for (stream, _), step in session.structure.steps.items():
        sums.update(dict(totals.of_step(stream, step, 0, verdict_of(step, session.content))))
    return sums


def everything(sessions):
    """What must not depend on the order of arrival."""
    return {
        name: (
            {place: (it.id, it.outcome, it.usage, one.text(it.content), one.text(it.result)) for place, it in steps},
            [(talk.ending, *texts) for talk, texts in zip(one.talks(), dialogue_of(one), strict=True)],
            one.relations(),
        )
        for name, one in sessions.items()
        if (steps := one.structure.steps.items())
    }
