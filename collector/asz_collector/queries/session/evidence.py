"""Raw records, and the sources that a session is read from."""

import json

from sqlalchemy import select

from asz_assembler.model import Step
from asz_assembler.records import Location
from asz_collector.core.errors import NotFound
from asz_collector.dialects import telemetry
from asz_collector.dialects.kit.rows import row_of
from asz_collector.evidence import damage, heads
from asz_collector.ingest import shared_sources
from asz_collector.queries.lookup import Session
from asz_collector.queries.session.parameters import ContentPiece, RecordAt
from asz_collector.queries.session.structure import describe_location
from asz_collector.queries.talks import TEXT_LIMIT, describe_content
from asz_collector.queries.types import Json
from asz_collector.store import bodies
from asz_collector.store.schema.structure import routes
from asz_proto.session_data_pb2 import SHAPE_ROWS, SHAPE_TELEMETRY, Gap


def raw_record(session: Session, at: RecordAt, limit: int = TEXT_LIMIT) -> Json:
    """Returns a raw record. Bytes that are not UTF-8 are written as escapes, and a span is written as OTLP JSON."""
    location = at.location
    held = select(routes.c.source).where(session.owns(routes), routes.c.source == location.source)
    if session.view.connection.scalar(held) is None:
        raise NotFound("that evidence does not belong to this session")
    if not session.view.visibility.includes_owner(session.key.owner) and not shared_sources.is_own_record(
        session.view.connection, session.key, session.row.native_id, location
    ):
        raise NotFound("that evidence does not belong to this session")
    source, unit = session.evidence.source(location.source), session.evidence.unit(location)
    is_span = source.shape == SHAPE_TELEMETRY
    span = telemetry.as_json(source, unit) if is_span else None
    text = json.dumps(span, ensure_ascii=False) if span else unit.data.decode(errors="backslashreplace")
    return {
        "location": describe_location(location),
        "source": {name: getattr(source, name) for name in ("host", "runtime", "kind", "name", "path")},
        "place": place(session, location),
        "masked": len(session.evidence.masked(location)),
        "text": text[at.start : at.start + limit],
        "length": len(text),
        "truncated": len(text) > at.start + limit,
    }


def place(session: Session, location: Location) -> str:
    """Says where a person finds the record in its source. Only a file has a byte offset."""
    source = session.evidence.source(location.source)
    if source.shape == SHAPE_TELEMETRY:
        return "received over OTLP"
    if source.shape != SHAPE_ROWS:
        return f"byte {location.offset}"
    return "noted by the agent" if source.kind == "note" else row_of(session.evidence.unit(location)).place


def step_content(session: Session, step_id: str, piece: ContentPiece) -> Json:
    step = bodies.decode(Step, session.step(step_id).body)
    ref = (
        dict(enumerate(step.attachments)).get(piece.index) if piece.part == "attachment" else getattr(step, piece.part)
    )
    content = describe_content(session, ref, TEXT_LIMIT, piece.start)
    if content is None:
        raise NotFound(f"the step has no {piece.part}")
    return content


def list_sources(session: Session) -> Json:
    connection = session.view.connection
    rows = heads.of_session(connection, session.key)
    gaps: dict[int, list[Json]] = {row.id: [] for row in rows}
    for gap in damage.gaps(connection, rows):
        why = Gap.Name(gap.gap).removeprefix("GAP_").lower() if gap.gap in Gap.values() else "unknown"
        gaps[gap.source].append(
            {"generation": gap.generation, "offset": gap.start, "length": gap.length, "reason": why}
        )
    named = ("host", "runtime", "kind", "name", "path", "generation", "size")
    return {
        "sources": [
            {"id": f"{row.id:x}", **{name: getattr(row, name) for name in named}, "gaps": gaps[row.id]}
            for row in sorted(rows, key=lambda row: (row.kind, row.name, row.host))
        ]
    }
