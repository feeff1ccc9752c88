"""Finds a session's parent, children and siblings, and the points at which their histories diverge."""

from typing import Any

from sqlalchemy import ColumnElement, func, select

from asz_assembler.lineage import Link
from asz_assembler.model import Step
from asz_assembler.records import MAIN, Resolution
from asz_collector.core.clock import rfc3339
from asz_collector.core.errors import NotFound
from asz_collector.core.keys import SessionKey, digest
from asz_collector.queries import session_labels
from asz_collector.queries.lookup import Session, link_ids
from asz_collector.queries.types import Json
from asz_collector.store import bodies
from asz_collector.store.schema.base import same_session
from asz_collector.store.schema.kinship import links, shared_keys
from asz_collector.store.schema.structure import sessions, steps, talks
from asz_collector.store.sql import AnyRow

MAX_RELATIVES = 50
_COMPARED_STEPS = 200


def link_in(row: AnyRow) -> Link | None:
    """Decodes the link of a row that has `links.body` as its column `link`."""
    return bodies.decode(Link, row.link) if row.link else None


def describe_link(link: Link) -> Json:
    return {
        "relation": link.relation,
        "parent": link.parent,
        "resolution": link.resolution,
        "evidence": link.evidence,
        "guess": link.resolution in (Resolution.STRONG_INFERENCE, Resolution.EXACT_AMBIGUOUS, Resolution.CONFLICT),
    }


def came_from(session: Session) -> Json | None:
    """Describes the link to the parent. `session` is null if the parent is not stored or the reader may not see it."""
    if (link := _link_of(session)) is None:
        return None
    parents = _others(session, sessions.c.session == digest(session.row.runtime, link.parent)) if link.parent else []
    return {
        **describe_link(link),
        "session": _named(session, parents)[0] if parents else None,
        "parent_talk": _last_shared_talk(parents[0], session) if parents else None,
    }


def last_inherited_talk(session: Session) -> int | None:
    copied = select(func.max(steps.c.talk)).where(session.owns(steps), steps.c.stream == MAIN, steps.c.inherited)
    return session.view.connection.scalar(copied) if _link_of(session) else None


def children(session: Session) -> list[Json]:
    """Returns the first MAX_RELATIVES children.

    `parent_talk` is the last of this session's Talks that the child has seen.
    """
    found = _others(session, links.c.parent == session.row.session)
    return [
        {**named, "parent_talk": _last_shared_talk(session, child)}
        for child, named in zip(found, _named(session, found), strict=True)
    ]


def siblings(session: Session) -> list[Json]:
    link = _link_of(session)
    parent = digest(session.row.runtime, link.parent) if link and link.parent else None
    return [] if parent is None else _named(session, _others(session, links.c.parent == parent))


def original(session: Session, talk_id: str) -> tuple[str, str]:
    """Returns the ids of the session and the Talk that an inherited Talk is a copy of."""
    talk = session.talk(talk_id)
    own = _steps(session, steps.c.stream == talk.stream, steps.c.talk == talk.number)
    keys = set([step.shared_key for step in own if step.shared_key][:_COMPARED_STEPS])
    holders = select(shared_keys.c.session).where(
        shared_keys.c.owner == session.row.owner, shared_keys.c.digest.in_(map(digest, keys))
    )
    for other in _others(session, sessions.c.session.in_(holders)):
        for step in _steps(other, steps.c.stream == MAIN, ~steps.c.inherited):
            if step.shared_key in keys:
                return _named(session, [other])[0]["link_id"], _talk(other, step.talk)["id"]
    raise NotFound("the original of this Talk is not in any session that you can see")


def _last_shared_talk(parent: Session, child: Session) -> Json | None:
    """Returns the parent's last Talk that the child shares.

    A copied step keeps its id. A fork that holds no copy records how far into its parent's file it begins.
    """
    connection, in_main = parent.view.connection, steps.c.stream == MAIN
    if (origin := child.facts.origin) and origin.parent_bytes is not None:
        known = (step.talk for step in _steps(parent, in_main) if step.evidence[0].offset < origin.parent_bytes)
        number = max(known, default=None)
    else:
        copied = select(steps.c.id).where(child.owns(steps), in_main, steps.c.inherited)
        last = connection.scalars(copied.order_by(steps.c.number.desc()).limit(_COMPARED_STEPS)).all()
        number = connection.scalar(select(func.max(steps.c.talk)).where(parent.owns(steps), steps.c.id.in_(last)))
    return None if number is None else _talk(parent, number)


def _talk(session: Session, number: int) -> Json:
    query = select(talks.c.id).where(session.owns(talks), talks.c.stream == MAIN, talks.c.number == number)
    return {"id": session.view.connection.scalar(query), "number": number}


def _steps(session: Session, *where: ColumnElement[bool]) -> list[Step]:
    query = select(steps.c.body).where(session.owns(steps), *where).order_by(*steps.primary_key)
    return [bodies.decode(Step, body) for body in session.view.connection.scalars(query)]


def _link_of(session: Session) -> Link | None:
    body = session.view.connection.scalar(select(links.c.body).where(session.owns(links)))
    return bodies.decode(Link, body) if body else None


def _others(session: Session, condition: ColumnElement[Any]) -> list[Session]:
    view, own = session.view, session.row
    query = select(sessions, links.c.body.label("link")).outerjoin(links, same_session(links, sessions))
    query = query.where(view.visible(sessions), sessions.c.owner == own.owner, sessions.c.session != own.session)
    rows = view.connection.execute(query.where(condition).limit(MAX_RELATIVES))
    return [Session(view, row) for row in sorted(rows, key=lambda row: (row.started or 0, row.native_id))]


def _named(session: Session, others: list[Session]) -> list[Json]:
    ids = link_ids(session.view, (it.row for it in others)) if others else {}
    titles = session_labels.titles(session.view, (it.row for it in others))
    return [
        {
            "id": row.native_id,
            "link_id": ids[SessionKey.in_row(row)],
            "title": titles[SessionKey.in_row(row)],
            "started_at": rfc3339(row.started),
            "link": describe_link(bodies.decode(Link, row.link)) if row.link else None,
        }
        for row in (it.row for it in others)
    ]
