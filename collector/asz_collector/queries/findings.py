"""Lists what the checks found in the sessions that filters select."""

from collections.abc import Iterator
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace
from sqlalchemy import Table, literal, select, tuple_

from asz_assembler.model import Relation, Step, Stream, Talk
from asz_assembler.structure import Structure
from asz_collector.core import counters
from asz_collector.core.clock import rfc3339
from asz_collector.core.errors import BadRequest
from asz_collector.projections import checks, stretches
from asz_collector.projections.checks import Finding
from asz_collector.projections.checks.wording import Wording
from asz_collector.projections.rules import stored_rules
from asz_collector.projections.sums import stored_verdicts
from asz_collector.queries import attributes, session_labels
from asz_collector.queries.lookup import Session, activity_conditions, link_ids, session_conditions
from asz_collector.queries.parameters import Filters, Number, Paging, cursor_at
from asz_collector.queries.session.structure import objects
from asz_collector.queries.session_rows import running_since_ms
from asz_collector.queries.types import FindingListing, Json
from asz_collector.queries.view import View
from asz_collector.store import bodies
from asz_collector.store.schema import structure as tables
from asz_collector.store.schema.findings import findings

StructT = TypeVar("StructT", bound=Struct)


def list_findings(view: View, filters: Filters, listing: FindingListing, paging: Paging) -> Json:
    """Lists findings, newest session first. A page ends with a whole session, so it can hold more than `limit`."""
    rules = {listing.rule} if isinstance(listing.rule, str) else set(listing.rule or checks.RULES)
    if not rules.issubset(checks.RULES):
        raise BadRequest(f"rule: expected one of {', '.join(checks.RULES)}")
    stored = stored_rules(view.connection).thresholds
    # Thresholds that the reader names are tried without being stored.
    limits = checks.thresholds(view.settings.checks) if view.settings.checks else stored
    are_stored = limits == stored
    since, until = filters.since_ms, filters.until_ms
    page: list[Json] = []
    for session in _sessions(view, filters, paging, only_flagged=are_stored):
        found = objects(session, findings, Finding) if are_stored else _judge_again(session, limits)
        wanted = [it for it in found if it.rule in rules and (since or 0) <= (it.time or 0) < (until or 2**63)]
        page += _describe(session, _in_selected_talks(session, filters, wanted))
        if len(page) >= paging.size:
            return {"findings": page, "next": cursor_at((session.row.last_activity, *reversed(session.key)))}
    return {"findings": page, "next": None}


def session_findings(session: Session) -> list[Json]:
    return _describe(session, list(objects(session, findings, Finding)))


def _sessions(view: View, filters: Filters, paging: Paging, only_flagged: bool) -> Iterator[Session]:
    column = tables.sessions.c
    order = (column.last_activity, column.session, column.owner)
    query = select(tables.sessions).where(*session_conditions(view, filters), *activity_conditions(filters))
    query = (query.where(column.findings > 0) if only_flagged else query).order_by(*(it.desc() for it in order))
    after = paging.position(tuple[Number, Number, str])
    while rows := view.connection.execute(
        (query.where(tuple_(*order) < tuple_(*map(literal, after))) if after else query).limit(paging.size)
    ).all():
        yield from (Session(view, row) for row in rows)
        after = (rows[-1].last_activity, rows[-1].session, rows[-1].owner)


def _in_selected_talks(session: Session, filters: Filters, found: list[Finding]) -> list[Finding]:
    """Keeps the findings that cite a step of a Talk with the filters' attributes, and only those steps of each."""
    if not (found and filters.attr):
        return found
    steps = tables.steps
    has_attributes = attributes.conditions(filters.values("attr"), steps)
    selected = set(session.view.connection.scalars(select(steps.c.id).where(session.owns(steps), *has_attributes)))
    cited = ((it, tuple(step for step in it.steps if step in selected)) for it in found)
    return [
        replace(it, steps=own, count=it.count if own == it.steps else min(it.count, len(own)))
        for it, own in cited
        if own
    ]


def _judge_again(session: Session, limits: checks.Thresholds) -> Iterator[Finding]:
    """Runs the checks again, for a reader whose thresholds differ from those of the collector that wrote the store."""
    structure = Structure()
    structure.streams.update((it.id, it) for it in objects(session, tables.streams, Stream))
    structure.relations.update((it.id, it) for it in objects(session, tables.relations, Relation))
    structure.steps.update(_numbered(session, tables.steps, Step))
    structure.talks.update(_numbered(session, tables.talks, Talk))
    wording = Wording(session.evidence.content, stored_verdicts(session.view.connection, session.key))
    for name in structure.streams:
        for stretch in stretches.stretches(structure, name):
            yield from stretches.findings_in(structure, stretch, session.row.cost / counters.NANO, limits, wording)


def _numbered(session: Session, table: Table, type_: type[StructT]) -> dict[tuple[str, int], StructT]:
    rows = session.view.connection.execute(select(*table.c["stream", "number", "body"]).where(session.owns(table)))
    return {(stream, number): bodies.decode(type_, body) for stream, number, body in rows}


def _describe(session: Session, found: list[Finding]) -> list[Json]:
    row = session.row
    if row.last_activity >= running_since_ms():
        found = [it for it in found if not it.provisional]
    link_id = link_ids(session.view, [row])[session.key] if found else None
    title = session_labels.titles(session.view, [row])[session.key] if found else None
    return [
        {
            "id": it.id,
            "rule": it.rule,
            "message": it.message + (f" ({it.count} times)" if it.count > 1 else ""),
            "recovered": it.recovered,
            "guess": it.guess,
            "count": it.count,
            "session_id": row.native_id,
            "link_id": link_id,
            "title": title,
            "stream": it.stream,
            "steps": it.steps,
            "time": rfc3339(it.time),
        }
        for it in sorted(found, key=lambda it: (it.time or 0, it.id))
    ]
