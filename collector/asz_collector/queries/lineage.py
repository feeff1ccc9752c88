"""Builds the lineage report: the sessions that one continues, and those that came from them."""

from pathlib import Path

from sqlalchemy import ColumnElement, select

from asz_assembler.lineage import Link
from asz_assembler.records import Kinship, SessionFacts
from asz_collector.core.clock import rfc3339
from asz_collector.core.errors import BadRequest, NoStore, NotFound, SchemaUnsupported
from asz_collector.core.keys import SessionKey, digest
from asz_collector.core.settings import Settings
from asz_collector.queries import session_labels
from asz_collector.queries.arguments import parse
from asz_collector.queries.lookup import Session, find_session, link_ids
from asz_collector.queries.session.parameters import LineageQuery
from asz_collector.queries.session.relatives import link_in
from asz_collector.queries.types import Json
from asz_collector.queries.view import View, viewing
from asz_collector.store import Store, bodies, open_store
from asz_collector.store.schema.base import same_session
from asz_collector.store.schema.kinship import links
from asz_collector.store.schema.structure import sessions
from asz_collector.store.sql import AnyRow

MAX_CHILDREN = 1000

_LINKED = select(sessions, links.c.body.label("link")).outerjoin(links, same_session(links, sessions))


def read_session_lineage_report(store: Store | str | Path | None, session_id: str, max_hops: int = 20) -> Json:
    """Returns the lineage report from an open store, a folder or a postgresql:// URL. It only reads.

    `found` is false for an unknown id, and for a store that is None or absent. A source that is too old to answer adds
    `schema_unsupported`. Raises `Ambiguous` for an id that several sessions have.
    """
    if store is None or not session_id.strip():
        return _report(session_id, [])
    try:
        if not isinstance(store, Store):
            with open_store(store, read_only=True) as opened:
                return read_session_lineage_report(opened, session_id, max_hops)
        with viewing(store, Settings()) as view:
            return lineage_report(view, parse(LineageQuery, {"session_id": session_id, "max_hops": max_hops}))
    except (NoStore, NotFound):
        return _report(session_id, [])
    except SchemaUnsupported as error:
        return _report(session_id, []) | error.details


def lineage_report(view: View, query: LineageQuery) -> Json:
    if not query.session_id:
        raise BadRequest("session_id required")
    session = find_session(view, query.session_id.strip())
    if session.facts.lineage_unsupported:
        raise SchemaUnsupported("the source of this session is too old to tell its lineage", schema_unsupported=True)
    return describe_lineage(session, query.max_hops)


def describe_lineage(session: Session, max_hops: int = 20) -> Json:
    chain, parent, reasons = _walk(session, max_hops)
    on_path, children, continuations = {row.session for row in chain}, [], []
    for segment in chain:
        newest_first = sessions.c.started.desc().nulls_last(), sessions.c.native_id
        for child in _rows(session, links.c.parent == segment.session, *newest_first):
            if child.session not in on_path and _continues(child):
                reasons.append("continuation_off_path")
                continuations.append(child)
            elif child.session not in on_path:
                children.append(child)
    if any((link := link_in(row)) and link.is_ambiguous for row in (*chain, *children)):
        reasons.append("ambiguous_link")
    members = [*chain, *children, *continuations, *([parent] if parent else [])]
    ids, titles = link_ids(session.view, members), session_labels.titles(session.view, members)

    def describe(row: AnyRow, role: str, link: Link | None) -> Json:
        key = SessionKey.in_row(row)
        return {**_describe(row, role, link), "link_id": ids[key], "title": titles[key]}

    oldest = link_in(chain[-1])
    segments = [describe(row, "hidden_segment" if index else "tip", link_in(row)) for index, row in enumerate(chain)]
    return _report(session.row.native_id, segments) | {
        "children": [describe(row, "child_session", link_in(row)) for row in children[:MAX_CHILDREN]],
        "children_truncated": len(children) > MAX_CHILDREN,
        "manual_review": bool(reasons),
        "review_reasons": sorted(set(reasons)),
        "parent": describe(parent, "parent_session", oldest) if parent else None,
        "continuations": [describe(row, "later_segment", link_in(row)) for row in continuations],
        "missing_parent": oldest.parent if oldest and not _parent_of(session, chain[-1]) else None,
    }


def _walk(session: Session, max_hops: int) -> tuple[list[AnyRow], AnyRow | None, list[str]]:
    """Returns the chain (newest first), the parent that its oldest session does not continue, and any reasons for
    review.
    """
    chain = _rows(session, sessions.c.session == session.row.session)
    while parent := _parent_of(session, chain[-1]):
        if not _continues(chain[-1]):
            return chain, parent, []
        if any(row.session == parent.session for row in chain):
            return chain, None, ["cycle"]
        if len(chain) > max_hops:
            return chain, None, ["max_hops"]
        chain.append(parent)
    return chain, None, []


def _rows(session: Session, condition: ColumnElement[bool], *order: ColumnElement[object]) -> list[AnyRow]:
    query = _LINKED.where(session.view.visible(sessions), sessions.c.owner == session.row.owner, condition)
    return list(session.view.connection.execute(query.order_by(*order).limit(MAX_CHILDREN + 2)))


def _parent_of(session: Session, row: AnyRow) -> AnyRow | None:
    link = link_in(row)
    found = _rows(session, sessions.c.session == digest(row.runtime, link.parent)) if link and link.parent else []
    return found[0] if found else None


def _continues(row: AnyRow) -> bool:
    return (link := link_in(row)) is not None and link.relation is Kinship.CONTINUES


def _describe(row: AnyRow, role: str, link: Link | None) -> Json:
    """Describes one session of the report. `active` and `archived` are null for a runtime that does not record them."""
    facts = bodies.decode(SessionFacts, row.body)
    records_its_end = facts.handed_over is not None or facts.ended is not None
    return {
        "session_id": row.native_id,
        "role": role,
        "source": facts.channel or row.runtime,
        "started_at": rfc3339(row.started),
        "updated_at": rfc3339(max(facts.ended or 0, row.last_activity)),
        "end_reason": facts.end_reason,
        "active": facts.ended is None if records_its_end else None,
        "archived": facts.archived,
        "relation": link and link.relation,
        "resolution": link and link.resolution,
        "evidence": link and link.evidence,
        "candidates": link.candidates if link else (),
    }


def _report(session_id: str, segments: list[Json]) -> Json:
    return {
        "mutation": False,
        "found": bool(segments),
        "session_id": session_id,
        "lineage_key": segments[-1]["session_id"] if segments else session_id,
        "tip_session_id": session_id,
        "total_segments": len(segments),
        "materialized_segments": len(segments),
        "segments": segments,
        "children": [],
        "manual_review": False,
        "review_reasons": [],
        "parent": None,
    }
