"""Files OTLP sources under the sessions that they belong to, and lists those that belong to no known runtime."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from asz_assembler.records import Kind, Record, Ref, Section, SessionFacts
from asz_collector.core.sources import SessionName, Source, Unit
from asz_collector.dialects import langgraph
from asz_collector.dialects.base import Content, Dialect, Filing, SessionReader
from asz_collector.dialects.decoding import label
from asz_collector.dialects.langgraph.instrumentations import instrumentation_of
from asz_collector.dialects.span_listing import ATTRIBUTES, attributes_content, listed_span, service_of
from asz_collector.dialects.telemetry import CLAUDE_CODE_SCOPE, LOGS, Span, log_record_of, span_of

RUNTIME = "otlp"
_CLAUDE_CODE = "claude-code"


class OtlpDialect:
    def route(self, source: Source, current: frozenset[SessionName], units: Iterable[Unit]) -> Filing:
        """Each unit can only add a name, and a better name always wins, so the order of arrival does not matter."""
        unknown = SessionName(RUNTIME, source.name)
        if source.kind == LOGS:
            return _route_logs(unknown, current, units)
        threadless = SessionName(langgraph.RUNTIME, source.name)
        names = {_session_of(span, threadless) for span in map(span_of, units) if span}
        sessions = {name for name in names | current if name and name != unknown}
        if any(name.runtime == langgraph.RUNTIME and name != threadless for name in sessions):
            return Filing(frozenset(sessions - {threadless}), frozenset({unknown, threadless}))
        return Filing(frozenset(sessions), frozenset({unknown})) if sessions else Filing(frozenset({unknown}))

    def reader(self, session: SessionName) -> SessionReader:
        return _ListingReader()

    def content(self, source: Source, unit: Unit, part: str) -> Content:
        if source.kind != LOGS:
            span = span_of(unit)
            return attributes_content(span.attributes) if span else Content()
        record = log_record_of(unit)
        if record is None:
            return Content()
        return attributes_content(record.attributes | ({} if record.body is None else {"body": record.body}))


def _session_of(span: Span, threadless: SessionName) -> SessionName | None:
    if span.scope.startswith(CLAUDE_CODE_SCOPE):
        session = label(span.attributes.get("session.id"))
        return SessionName(_CLAUDE_CODE, session) if session else None
    if instrumentation := instrumentation_of(span):
        thread = instrumentation.thread(span)
        return SessionName(langgraph.RUNTIME, thread) if thread else threadless
    return None


def _route_logs(unknown: SessionName, current: frozenset[SessionName], units: Iterable[Unit]) -> Filing:
    session = SessionName(_CLAUDE_CODE, unknown.id)
    records = filter(None, map(log_record_of, units))
    if session in current or any(record.scope.startswith(CLAUDE_CODE_SCOPE) for record in records):
        return Filing(frozenset({session}), frozenset({unknown}))
    return Filing(frozenset({unknown}))


class _ListingReader:
    """One section a source, in the order of time."""

    def __init__(self) -> None:
        self._records: defaultdict[int, list[Record]] = defaultdict(list)
        self._services: dict[int, str] = {}
        self._changed: set[int] = set()

    def read(self, source: Source, units: Sequence[Unit]) -> None:
        for unit in units:
            record, service = _listed(source, unit)
            self._records[source.id].append(record)
            if service:
                # A trace can pass through several services. Any fixed choice among them keeps the result stable.
                self._services[source.id] = min(service, self._services.get(source.id, service))
            self._changed.add(source.id)

    def sections(self) -> Iterable[Section]:
        changed, self._changed = self._changed, set()
        return [Section(str(source), (), list(self._in_order(source)), replaces=True) for source in changed]

    def _in_order(self, source: int) -> Iterator[Record]:
        records = self._records[source]
        records.sort(key=lambda record: (record.time or 0, record.id or "", record.location))
        facts = SessionFacts(title=records[0].name, repository=self._services.get(source), started=records[0].time)
        yield Record(Kind.FACTS, records[0].location, session_facts=facts)
        yield from records


def _listed(source: Source, unit: Unit) -> tuple[Record, str | None]:
    """The record of a unit, and the service that sent it."""
    if source.kind != LOGS:
        if span := span_of(unit):
            return listed_span(unit, span), service_of(span.resource)
    elif log := log_record_of(unit):
        name = label(log.event_name) or "log record"
        record = Record(
            Kind.UNKNOWN, unit.location, time=log.time_ms, content=Ref(unit.location, ATTRIBUTES), name=name
        )
        return record, service_of(log.resource)
    return Record(Kind.UNREADABLE, unit.location), None


DIALECT: Dialect = OtlpDialect()
