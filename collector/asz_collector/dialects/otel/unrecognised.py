"""Lists the telemetry that no dialect understands, so that it is still counted and shown outside any Talk."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from asz_assembler.records import Kind, Record, Ref, Section, SessionFacts
from asz_collector.core.sources import Source, Unit
from asz_collector.dialects.base import Content
from asz_collector.dialects.kit.decoding import label
from asz_collector.dialects.telemetry import (
    CLAUDE_CODE_SCOPE,
    LOGS,
    Attributes,
    LogRecord,
    Span,
    log_record_of,
    span_of,
)

ATTRIBUTES = "attributes"
"""The part that a listed record's content has."""

UNREAD_CALL = "This span looks like a model call in a format that asz cannot read, so the totals leave it out."

_TOKEN_COUNT = re.compile(
    r"(?<!max[._])(?:input|prompt|output|completion|total)[._]?tokens$|token_count\.|\.usage(?:_details)?$",
    re.IGNORECASE,
)


def is_like_model_call(span: Span) -> bool:
    """Says whether a span states token counts or a requested model, whatever its format."""
    if span.scope.startswith(CLAUDE_CODE_SCOPE):
        return False
    if "gen_ai.request.model" in span.attributes and "gen_ai.operation.name" not in span.attributes:
        return True
    return any(value and _TOKEN_COUNT.search(key) for key, value in span.attributes.items())


def listed_span(unit: Unit, span: Span) -> Record:
    """Lists a span that no instrumentation claims."""
    return unread_call(unit, span) if is_like_model_call(span) else _span_record(unit, span)


def unread_call(unit: Unit, span: Span) -> Record:
    """Lists an unreadable model call.

    It counts as an unreadable record, so that nobody takes the totals for complete.
    """
    name = label(f"{span.name} from {span.scope}" if span.scope else span.name)
    return replace(_span_record(unit, span), kind=Kind.UNREADABLE, name=name, note=UNREAD_CALL)


def _span_record(unit: Unit, span: Span) -> Record:
    return Record(
        Kind.SPAN,
        unit.location,
        id=f"{span.trace_id}:{span.id}",
        parent=f"{span.trace_id}:{span.parent}" if span.parent else None,
        time=span.start_ms,
        content=Ref(unit.location, ATTRIBUTES),
        name=label(span.name),
        group=span.trace_id,
        duration_ms=span.duration_ms,
        note="The span ended in an error." if span.failed else None,
    )


def listed_log(unit: Unit, log: LogRecord) -> Record:
    name = label(log.event_name) or "log record"
    return Record(Kind.UNKNOWN, unit.location, time=log.time_ms, content=Ref(unit.location, ATTRIBUTES), name=name)


def attributes_content(attributes: Attributes) -> Content:
    return Content(text="\n".join(f"{key}: {value}" for key, value in attributes.items()) or None)


def service_of(resource: Attributes) -> str | None:
    """Returns the service's name, but not the "unknown_service" that SDKs use for an application without one."""
    name = label(resource.get("service.name"))
    return None if name is None or name.startswith("unknown_service") else name


class ListingReader:
    """Lists each source as one section, in the order of time."""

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
    """Returns the record of a unit, and the service that sent it."""
    if source.kind != LOGS:
        if span := span_of(unit):
            return listed_span(unit, span), service_of(span.resource)
    elif log := log_record_of(unit):
        return listed_log(unit, log), service_of(log.resource)
    return Record(Kind.UNREADABLE, unit.location), None
