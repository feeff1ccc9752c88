"""One session's streams, epochs, segments, relations and open references."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any, TypeVar

from msgspec.structs import asdict
from sqlalchemy import ColumnElement, Table, select

from asz_assembler.model import Epoch, OpenReference, Relation, Segment, Stream, Target, Unplaced
from asz_assembler.records import MAIN, Location, Qualification
from asz_collector.core import counters
from asz_collector.core.clock import rfc3339
from asz_collector.projections import totals
from asz_collector.queries.lookup import Session
from asz_collector.queries.parameters import Paging
from asz_collector.queries.session.relatives import came_from
from asz_collector.queries.session_rows import describe_sessions, rows_of
from asz_collector.queries.types import Json
from asz_collector.store import bodies
from asz_collector.store.schema import structure as tables

T = TypeVar("T")


def objects(session: Session, table: Table, type_: type[T], *where: ColumnElement[bool]) -> Iterator[T]:
    """Yields the assembler's objects from one of the session's tables, in the order of its key."""
    query = select(table.c.body).where(session.owns(table), *where).order_by(*table.primary_key)
    return (bodies.decode(type_, body) for body in session.view.connection.scalars(query))


def summarise_session(session: Session) -> Json:
    """Returns the part of `describe_session` that is as quick for a long session as for a short one."""
    facts = session.facts
    (row,) = describe_sessions(session.view, rows_of(session.view, [session.key]))
    return {**row, "cwd": facts.cwd, "branch": facts.branch, "version": facts.version}


def describe_session(session: Session) -> Json:
    epochs = session.view.connection.execute(
        select(tables.epochs.c.stream, tables.epochs.c.body)
        .where(session.owns(tables.epochs))
        .order_by(*tables.epochs.primary_key)
    )
    return {
        **summarise_session(session),
        "came_from": came_from(session),
        "streams": describe_streams(session),
        "epochs": [{"stream": stream, **asdict(bodies.decode(Epoch, body))} for stream, body in epochs],
        "segments": [describe_segment(it) for it in objects(session, tables.segments, Segment)],
        "relations": list_relations(session),
        "open_references": list_open_references(session),
    }


def list_relations(session: Session) -> list[Json]:
    return [describe_relation(it) for it in objects(session, tables.relations, Relation)]


def list_open_references(session: Session) -> list[Json]:
    return [
        {**asdict(it), "location": describe_location(it.location) if it.location else None}
        for it in objects(session, tables.open_references, OpenReference)
    ]


def describe_streams(session: Session) -> list[Json]:
    """Lists the main stream, then the others by start time. `rolled_up` includes the totals of every stream below."""
    rows = session.view.connection.execute(select(tables.streams).where(session.owns(tables.streams))).all()
    streams = {row.id: bodies.decode(Stream, row.body) for row in rows}
    rolled_up = _rolled_up(streams, {row.id: row._mapping for row in rows})
    rows = sorted(rows, key=lambda row: (row.id != MAIN, streams[row.id].started or 0, row.id))
    return [
        {
            "id": row.id,
            "kind": (stream := streams[row.id]).kind,
            "label": stream.label,
            "role": stream.role,
            "group": stream.group,
            "parent": stream.parent,
            "inherited": stream.inherited,
            "started_at": rfc3339(stream.started),
            "ended_at": rfc3339(stream.ended),
            "talk_count": stream.talks,
            "step_count": stream.steps,
            "totals": totals.as_json(row._mapping),
            "rolled_up": totals.as_json(rolled_up[row.id]),
            "reported_usage": [
                {"model": it.model, "usage": asdict(it.usage), "qualification": Qualification.OBSERVED_REPORT_ONLY}
                for it in stream.usage
            ],
            "evidence": [describe_location(it) for it in stream.evidence],
        }
        for row in rows
    ]


def _rolled_up(streams: Mapping[str, Stream], own: Mapping[str, Mapping[Any, int]]) -> dict[str, dict[str, int]]:
    """Adds each stream's totals to its parent's, once all of its own children have been added to it."""
    sums = {name: {counter: own[name][counter] for counter in counters.COUNTERS} for name in streams}
    waiting_for = Counter(stream.parent for stream in streams.values())
    complete = [name for name in streams if not waiting_for[name]]
    for name in complete:
        if (parent := streams[name].parent) is not None and parent in streams:
            for counter, amount in sums[name].items():
                sums[parent][counter] += amount
            waiting_for[parent] -= 1
            if not waiting_for[parent]:
                complete.append(parent)
    return sums


def list_unplaced(session: Session, paging: Paging) -> Json:
    """Lists the records that are unknown or unreadable, and spans of no known dialect."""
    table = tables.unplaced
    query = select(table.c.body).where(session.owns(table)).order_by(*table.primary_key)
    found = session.view.connection.scalars(query.offset(paging.skipped).limit(paging.size + 1)).all()
    page, following = paging.page(found)
    records = [
        {
            **{name: getattr(it, name) for name in ("id", "kind", "stream", "name", "record", "parent", "note")},
            "trace": it.group,
            "time": rfc3339(it.time),
            "duration_ms": it.duration_ms,
            "location": describe_location(it.location),
        }
        for it in (bodies.decode(Unplaced, body) for body in page)
    ]
    return {"records": records, "next": following}


def describe_segment(segment: Segment) -> Json:
    return {
        "id": segment.id,
        "first_talk": segment.first_talk,
        "last_talk": segment.last_talk,
        "started_at": rfc3339(segment.started),
        "ended_at": rfc3339(segment.ended),
    }


def describe_relation(relation: Relation) -> Json:
    return {
        "id": relation.id,
        "kind": relation.kind,
        "from": _end(relation.source),
        "to": _end(relation.target),
        "resolution": relation.resolution,
        "basis": relation.basis,
        "candidates": [_end(it) for it in relation.candidates],
        "evidence": [describe_location(it) for it in relation.evidence],
    }


def describe_location(location: Location) -> Json:
    """Describes a location. The source is in hex, because JavaScript would round the number."""
    return {**asdict(location), "source": f"{location.source:x}"}


def _end(target: Target | None) -> Json | None:
    return asdict(target) if target else None
