"""The one dialect of all runtimes that report over OTLP, and of telemetry that belongs to none."""

from collections.abc import Iterable, Sequence

from asz_assembler.records import Section
from asz_collector.core.sources import SessionName, Source, Unit
from asz_collector.dialects import session_data
from asz_collector.dialects.base import Content, Filing, SessionReader
from asz_collector.dialects.otel import forwarded
from asz_collector.dialects.otel.content import content_of
from asz_collector.dialects.otel.logs import as_span
from asz_collector.dialects.otel.reader import ThreadReader
from asz_collector.dialects.otel.routing import UNKNOWN, route_logs, route_trace
from asz_collector.dialects.otel.unrecognised import ATTRIBUTES, ListingReader, attributes_content
from asz_collector.dialects.otlp_rules import OtlpRules
from asz_collector.dialects.telemetry import FORWARDED_SCOPE, LOGS, log_record_of, span_of
from asz_proto.session_data_pb2 import SHAPE_TELEMETRY


class OtelDialect:
    """Reads OTLP telemetry. Records that an adapter writes under one of these runtimes' names are read as usual."""

    def __init__(self, rules: OtlpRules) -> None:
        self._rules = rules

    def route(self, source: Source, current: frozenset[SessionName], units: Iterable[Unit]) -> Filing:
        if source.shape != SHAPE_TELEMETRY:
            return session_data.DIALECT.route(source, current, units)
        if source.kind == LOGS:
            return route_logs(source.name, current, units)
        return route_trace(source.name, current, units, self._rules)

    def reader(self, session: SessionName) -> SessionReader:
        return ListingReader() if session.runtime == UNKNOWN else _EitherReader(session, self._rules)

    def content(self, source: Source, unit: Unit, part: str) -> Content:
        if source.shape != SHAPE_TELEMETRY:
            return session_data.DIALECT.content(source, unit, part)
        if source.kind != LOGS:
            span = span_of(unit)
            return content_of(span, part) if span else Content()
        record = log_record_of(unit)
        if record is None:
            return Content()
        if part == ATTRIBUTES:
            return attributes_content(record.attributes | ({} if record.body is None else {"body": record.body}))
        span, instrumentation = as_span(record)
        return content_of(span, part, instrumentation)


class _EitherReader:
    def __init__(self, session: SessionName, rules: OtlpRules) -> None:
        self._traces, self._records = ThreadReader(session.id, rules), session_data.DIALECT.reader(session)
        self._forwarded = forwarded.ForwardedReader(session.id)

    def read(self, source: Source, units: Sequence[Unit]) -> None:
        if source.shape != SHAPE_TELEMETRY:
            self._records.read(source, units)
            return
        for unit in units:
            if source.kind != LOGS and (span := span_of(unit)) and span.scope == FORWARDED_SCOPE:
                self._forwarded.read(unit, span)
            else:
                self._traces.read(source, (unit,))

    def sections(self) -> Iterable[Section]:
        return [*self._traces.sections(), *self._forwarded.sections(), *self._records.sections()]
