"""Takes an OTLP request apart into single spans or log records, masked and ready to land."""

from collections.abc import Callable
from hashlib import blake2b
from typing import NamedTuple

from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.logs.v1.logs_pb2 import ResourceLogs, ScopeLogs
from opentelemetry.proto.trace.v1.trace_pb2 import ResourceSpans

from asz_agent.privacy.redaction import Masker
from asz_collector.core.errors import TooLarge
from asz_collector.dialects.otel.logs import source_name
from asz_collector.dialects.telemetry import CLAUDE_CODE_SCOPE, LOGS, TRACE
from asz_collector.ingest.landing import MAX_NAME_BYTES, Telemetry
from asz_collector.ingest.otlp_admission import session_of
from asz_collector.ingest.otlp_masking import masked

TRACE_ID_BYTES = 16
SPAN_ID_BYTES = 8
MAX_RECORDS = 500_000
_KEPT_LOGS = "asz keeps only gen_ai.* log records that have a trace id, and those of Claude Code that have a session.id"


Edit = Callable[[ResourceSpans | ResourceLogs], None]
"""Changes a message with one span or log record in place, before it is masked."""


class SplitRequest(NamedTuple):
    messages: list[Telemetry]
    rejected: int
    reason: str


def spans(request: ExportTraceServiceRequest, masker: Masker, limit: int, edit: Edit | None = None) -> SplitRequest:
    messages, rejected, budget = [], 0, _Budget(limit)
    for resource in request.resource_spans:
        for scoped in resource.scope_spans:
            empty = ResourceSpans(resource=resource.resource, schema_url=resource.schema_url)
            empty.scope_spans.add(scope=scoped.scope, schema_url=scoped.schema_url)
            for span in scoped.spans:
                if not (_is_id(span.trace_id, TRACE_ID_BYTES) and _is_id(span.span_id, SPAN_ID_BYTES)):
                    rejected += 1
                    continue
                one = ResourceSpans()
                one.CopyFrom(empty)
                one.scope_spans[0].spans.add().CopyFrom(span)
                if edit:
                    edit(one)
                data, ranges = masked(one, masker)
                budget.spend(len(data))
                messages.append(Telemetry(TRACE, span.trace_id.hex(), span.span_id, data, ranges))
    return SplitRequest(messages, rejected, "a span needs a trace id of 16 bytes and a span id of 8, not all zero")


def log_records(
    request: ExportLogsServiceRequest, masker: Masker, limit: int, edit: Edit | None = None
) -> SplitRequest:
    messages, rejected, budget = [], 0, _Budget(limit)
    for resource in request.resource_logs:
        for scoped in resource.scope_logs:
            for record in scoped.log_records:
                logs = ScopeLogs(scope=scoped.scope, schema_url=scoped.schema_url, log_records=[record])
                one = ResourceLogs(resource=resource.resource, schema_url=resource.schema_url, scope_logs=[logs])
                if not _is_name(name := _source_name(one)):
                    rejected += 1
                    continue
                digest = blake2b(record.SerializeToString(deterministic=True), digest_size=16).digest()
                if edit:
                    edit(one)
                data, ranges = masked(one, masker)
                budget.spend(len(data))
                messages.append(Telemetry(LOGS, name, digest, data, ranges))
    return SplitRequest(messages, rejected, _KEPT_LOGS)


def _source_name(one: ResourceLogs) -> str:
    scoped = one.scope_logs[0]
    if not scoped.scope.name.startswith(CLAUDE_CODE_SCOPE):
        return source_name(one.SerializeToString()) or ""
    return session_of(scoped.log_records[0], one.resource)


class _Budget:
    """Limits a request's stored size.

    Each record is stored with its resource, so a small request could grow without bound.
    """

    def __init__(self, limit: int) -> None:
        self._bytes, self._records = 4 * limit, MAX_RECORDS

    def spend(self, size: int) -> None:
        self._bytes -= size
        self._records -= 1
        if self._bytes < 0 or self._records < 0:
            raise TooLarge("the request has too many records, or too large a resource for them; send smaller batches")


def _is_id(raw: bytes, length: int) -> bool:
    return len(raw) == length and any(raw)


def _is_name(name: str) -> bool:
    return 0 < len(name.encode()) <= MAX_NAME_BYTES and "\x00" not in name
