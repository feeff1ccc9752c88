"""Telemetry that no dialect understands is still counted and shown, outside any Talk."""

from asz_assembler.records import Kind, Record, Ref
from asz_collector.core.sources import Unit
from asz_collector.dialects.base import Content
from asz_collector.dialects.decoding import label
from asz_collector.dialects.telemetry import Attributes, Span

ATTRIBUTES = "attributes"
"""The part that a listed record's content has."""


def listed_span(unit: Unit, span: Span) -> Record:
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


def attributes_content(attributes: Attributes) -> Content:
    return Content(text="\n".join(f"{key}: {value}" for key, value in attributes.items()) or None)


def service_of(resource: Attributes) -> str | None:
    """The SDKs make up "unknown_service" for an application that gives no name."""
    name = label(resource.get("service.name"))
    return None if name is None or name.startswith("unknown_service") else name
