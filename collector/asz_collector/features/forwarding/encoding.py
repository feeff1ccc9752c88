"""Writes spans in the `gen_ai.*` conventions. Only `SpanContent` gives them any transcript text."""

from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import quote

import msgspec
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.trace.v1.trace_pb2 import ScopeSpans, Span, Status

from asz_assembler.model import Step
from asz_assembler.records import MAIN, Usage
from asz_collector import __version__
from asz_collector.core.counters import NANO
from asz_collector.dialects.otel.evaluations import EVALUATION
from asz_collector.dialects.otel.forwarded import ORIGIN, TALK_ATTRIBUTE, USAGE, USAGE_ATTRIBUTES, SpanKind
from asz_collector.dialects.otel.transcript import EMBEDDINGS
from asz_collector.dialects.runtimes import OVER_OTLP
from asz_collector.dialects.telemetry import FORWARDED_SCOPE
from asz_collector.features.forwarding.content import SpanContent
from asz_collector.features.forwarding.spans import WorkSpan
from asz_collector.features.forwarding.structure import SessionStructure
from asz_collector.projections import price_list
from asz_collector.projections.totals import context_tokens
from asz_collector.projections.verdicts import FailureKind
from asz_collector.queries.lookup import qualified_id

_OPERATIONS = {
    SpanKind.TALK: "invoke_agent",
    SpanKind.MODEL_CALL: "chat",
    SpanKind.MODEL_ERROR: "chat",
    SpanKind.USAGE: "chat",
    SpanKind.TOOL: "execute_tool",
}

_NS_PER_MS = 1_000_000
_MAX_TIME_MS = (1 << 64) // _NS_PER_MS - 1
_RESOURCE_KEYS = ("service.name", "service.version", "deployment.environment.name")
# Where the conventions have another name for a provider than the price list.
_PROVIDERS = {
    "google": "gcp.gemini",
    "aws": "aws.bedrock",
    "azure": "azure.ai.openai",
    "x-ai": "x_ai",
    "mistral": "mistral_ai",
}


class SpanEncoder:
    """Fills one request."""

    def __init__(self, origin: str, pages_url: str) -> None:
        self.request = ExportTraceServiceRequest()
        self._origin, self._pages_url = origin, pages_url
        self._scopes: dict[tuple[object, ...], ScopeSpans] = {}

    def add(self, session: SessionStructure, work: WorkSpan, content: SpanContent | None) -> int:
        """Returns the span's size in bytes."""
        row, operation = session.row, operation_name(work)
        subject = _subject(session, work)
        span = self._scope(session, work).spans.add(
            trace_id=work.place.trace,
            span_id=work.id.to_bytes(8),
            parent_span_id=work.parent.to_bytes(8) if work.parent else b"",
            name=" ".join(filter(None, (operation, subject))),
            kind=Span.SPAN_KIND_CLIENT if operation in ("chat", "embeddings") else Span.SPAN_KIND_INTERNAL,
            start_time_unix_nano=unix_nano(work.start),
            end_time_unix_nano=unix_nano(work.end),
        )
        attributes: dict[str, Any] = {
            "gen_ai.operation.name": operation,
            "gen_ai.conversation.id": row.native_id,
            "session.id": row.native_id,
            "asz.kind": work.kind.value,
            "asz.stream": None if work.talk.stream.id == MAIN else work.talk.stream.id,
            "asz.duration.estimated": not work.is_measured or None,
            "asz.cost_usd": None if work.cost is None else work.cost / NANO,
            "error.type": error_type(work),
        }
        if work.kind is SpanKind.TALK:
            attributes.update(self._talk_attributes(session, work, subject))
        elif work.step:
            attributes.update(_step_attributes(session, work, work.step))
        elif work.reported:
            attributes.update(_model_attributes(work.reported.model, work.reported.usage))
            attributes["asz.usage.calls"] = work.reported.calls
        elif work.score:
            event = span.events.add(name=EVALUATION, time_unix_nano=unix_nano(work.score.time))
            add_attributes(event.attributes, _score_attributes(work.score, content))
        if attributes["error.type"]:
            span.status.code = Status.STATUS_CODE_ERROR
            span.status.message = (content and content.error(work)) or ""
        add_attributes(span.attributes, attributes | content.attributes(work) if content else attributes)
        return span.ByteSize()

    def _scope(self, session: SessionStructure, work: WorkSpan) -> ScopeSpans:
        row, stated = session.row, work.place.main.talk.attributes
        key = (row.runtime, row.host, *(pair for pair in stated if pair[0] in (*_RESOURCE_KEYS, ORIGIN)))
        if key not in self._scopes:
            resource = {"service.name": row.runtime, "host.name": row.host, "asz.runtime": row.runtime}
            resource |= {name: value for name, value in reversed(stated) if name in _RESOURCE_KEYS}
            resource[ORIGIN] = [*(value for name, value in stated if name == ORIGIN), self._origin]
            added = self.request.resource_spans.add()
            add_attributes(added.resource.attributes, resource)
            self._scopes[key] = added.scope_spans.add(scope={"name": FORWARDED_SCOPE, "version": __version__})
        return self._scopes[key]

    def _talk_attributes(
        self, session: SessionStructure, work: WorkSpan, agent: str | None
    ) -> Iterator[tuple[str, Any]]:
        row, stream, talk = session.row, work.talk.stream, work.talk.talk
        yield "gen_ai.agent.name", agent
        yield "user.id", dict(talk.attributes).get("user.id") or row.owner or None
        yield "vcs.ref.head.name", talk.branch
        yield "asz.project", row.project
        yield "asz.talk.kind", talk.kind.value
        yield "asz.talk.ending", talk.ending and talk.ending.value
        yield "asz.stream.kind", stream.kind.value
        yield "asz.started_by_tool", work.place.started_by_tool or None
        name = qualified_id(row) if row.owner else row.native_id
        yield "asz.url", f"{self._pages_url}/sessions/{quote(name, safe='')}/talks/{talk.id}"
        values: dict[str, list[str]] = {}
        for name, value in talk.attributes or session.attributes:
            values.setdefault(name, []).append(value)
        values.pop(ORIGIN, None)
        yield from ((TALK_ATTRIBUTE + name, it[0] if len(it) == 1 else it) for name, it in values.items())


def unix_nano(time_ms: int) -> int:
    """Converts a time for OTLP, and caps it at what 64 bits hold."""
    return min(time_ms, _MAX_TIME_MS) * _NS_PER_MS


def operation_name(work: WorkSpan) -> str | None:
    is_embedding = work.kind is SpanKind.MODEL_CALL and work.talk.stream.id.startswith(EMBEDDINGS)
    return "embeddings" if is_embedding else _OPERATIONS.get(work.kind)


def error_type(work: WorkSpan) -> str | None:
    """Returns one of a few fixed words for a failure, since its message is transcript text."""
    if not work.failed:
        return None
    if work.kind is SpanKind.TOOL:
        return "test_failed" if work.failure == FailureKind.TEST else "tool_error"
    return {SpanKind.TALK: "talk_failed", SpanKind.NODE: "node_error"}.get(work.kind, "model_error")


def _subject(session: SessionStructure, work: WorkSpan) -> str | None:
    """Returns the agent, model, tool or node. A sub-agent's label is left out, since a model wrote it."""
    if work.kind is SpanKind.TALK:
        stream = work.talk.stream
        if stream.id == MAIN:
            return dict(work.talk.talk.attributes).get("service.name") or str(session.row.runtime)
        named_by_app = stream.label if session.row.runtime in OVER_OTLP else None
        return stream.role or named_by_app or ("auxiliary" if stream.kind == "auxiliary" else "sub-agent")
    if work.score:
        return f"evaluation {work.score.name}"
    if work.reported:
        return work.reported.model
    if work.kind is SpanKind.COMPACTION or work.step is None:
        return work.kind.value
    return work.step.model if work.kind is SpanKind.MODEL_ERROR else work.step.name


def _step_attributes(session: SessionStructure, work: WorkSpan, step: Step) -> Iterator[tuple[str, Any]]:
    yield "asz.step.id", step.id
    yield "asz.step.number", step.seq
    yield "asz.node", step.node
    yield "asz.outcome", step.outcome and step.outcome.value
    yield "asz.rethrown", step.rethrown or None
    yield "vcs.ref.head.name", step.branch
    if work.kind is SpanKind.MODEL_CALL:
        yield from _model_attributes(step.name, step.usage)
        yield "gen_ai.response.id", step.shared_key and step.key
        yield "asz.usage.qualification", step.usage_qualification and step.usage_qualification.value
    elif work.kind is SpanKind.MODEL_ERROR:
        yield from _model_attributes(step.model, None)
    elif work.kind is SpanKind.TOOL:
        yield "gen_ai.tool.name", step.name
        yield "gen_ai.tool.call.id", step.key
        yield "asz.requested_by", work.requested_by and f"{work.requested_by:016x}"
        yield "asz.inner_tool", step.key is None or None
        yield "asz.refused_by", step.refusal and step.refusal.by.value
    elif step.visit:
        yield from ((f"asz.node.{name}", value) for name, value in msgspec.structs.asdict(step.visit).items())


def _model_attributes(model: str | None, usage: Usage | None) -> Iterator[tuple[str, Any]]:
    yield "gen_ai.request.model", model
    if model and not (usage and usage.local) and (listed := price_list.find(model)):
        yield "gen_ai.provider.name", _PROVIDERS.get(listed[0].provider.id, listed[0].provider.id)
    if usage:
        for name, value in zip(Usage.__struct_fields__, msgspec.structs.astuple(usage), strict=True):
            if value is not None:
                yield USAGE_ATTRIBUTES.get(name, USAGE + name), context_tokens(usage) if name == "input" else value
        # Backends read one spelling or the other.
        yield "gen_ai.usage.cache_write.input_tokens", usage.cache_write


def _score_attributes(score: Any, content: SpanContent | None) -> dict[str, Any]:
    return {
        "gen_ai.evaluation.name": score.name,
        "gen_ai.evaluation.score.value": score.number,
        "gen_ai.evaluation.score.label": score.text or None,
        "gen_ai.evaluation.explanation": content and content.reason(score.details),
        "asz.evaluation.origin": score.origin,
    }


def add_attributes(pairs: Any, values: Mapping[str, Any]) -> None:
    """Adds to a repeated field of KeyValue. A value of None is left out."""
    for key, value in values.items():
        if value is not None:
            pair: KeyValue = pairs.add(key=key)
            _set(pair.value, value)


def _set(target: AnyValue, value: object) -> None:
    if isinstance(value, str):
        target.string_value = value
    elif isinstance(value, bool):
        target.bool_value = value
    elif isinstance(value, int):
        target.int_value = value
    elif isinstance(value, float):
        target.double_value = value
    elif isinstance(value, list):
        for item in value:
            _set(target.array_value.values.add(), item)
