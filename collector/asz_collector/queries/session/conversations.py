"""Describes a conversation, which is the sessions that continue each other, in order."""

from collections import defaultdict
from collections.abc import Sequence

from sqlalchemy import ColumnElement, func, select

from asz_assembler.model import Stream
from asz_assembler.records import MAIN
from asz_collector.core.counters import COUNTERS
from asz_collector.core.errors import Ambiguous, NotFound
from asz_collector.core.keys import SessionKey
from asz_collector.projections import totals
from asz_collector.queries.arguments import check_text
from asz_collector.queries.lookup import find_session, qualified_id
from asz_collector.queries.session.relatives import describe_link, link_in
from asz_collector.queries.session_rows import WITH_CONVERSATION, describe_sessions
from asz_collector.queries.types import Json
from asz_collector.queries.view import View
from asz_collector.store import bodies
from asz_collector.store.schema.base import same_session
from asz_collector.store.schema.kinship import conversations, links
from asz_collector.store.schema.structure import sessions, streams
from asz_collector.store.sql import AnyRow


def describe_conversation(view: View, wanted: str) -> Json:
    """Describes the conversation with this id, or the one that this session is in.

    `link` says where a session came from.
    """
    one = _member(view, wanted)
    main = select(streams.c.body).where(same_session(streams, sessions), streams.c.id == MAIN).scalar_subquery()
    query = WITH_CONVERSATION.add_columns(links.c.body.label("link"), main.label("main"))
    query = query.outerjoin(links, same_session(links, sessions))
    query = query.where(*_is_with(view, one))
    rows = _in_order(view.connection.execute(query.order_by(func.coalesce(sessions.c.started, 0), "native_id")).all())
    view.opened.update((row.owner, row.native_id) for row in rows)
    summaries = describe_sessions(view, rows)
    return {
        "id": one.conversation or one.native_id,
        "title": next((it["title"] for it in reversed(summaries) if it["title"]), None),
        "sessions": [
            {
                **described,
                "link": (link := link_in(row)) and describe_link(link),
                "main_talk_count": bodies.decode(Stream, row.main).talks if row.main else 0,
            }
            for row, described in zip(rows, summaries, strict=True)
        ],
        "totals": {
            "sessions": sum(row.listed for row in rows),
            **totals.as_json({name: sum(row._mapping[name] for row in rows) for name in COUNTERS}),
        },
    }


def member_keys(view: View, wanted: str) -> list[SessionKey]:
    rows = view.connection.execute(WITH_CONVERSATION.where(*_is_with(view, _member(view, wanted))))
    return [SessionKey.in_row(row) for row in rows]


def _is_with(view: View, one: AnyRow) -> list[ColumnElement[bool]]:
    is_member = conversations.c.id == one.conversation if one.conversation else sessions.c.session == one.session
    return [view.visible(sessions), sessions.c.owner == one.owner, is_member]


def _member(view: View, wanted: str) -> AnyRow:
    check_text("conversation id", wanted)
    try:
        session = find_session(view, wanted, by_prefix=True)
    except NotFound:
        named = WITH_CONVERSATION.where(view.visible(sessions), conversations.c.id == wanted)
        by_owner = {row.owner: row for row in view.connection.execute(named)}
        if len(ids := sorted(map(qualified_id, by_owner.values()))) > 1:
            raise Ambiguous(f"several conversations have that id; use one of: {', '.join(ids)}", ids=ids) from None
        if not by_owner:
            raise NotFound("conversation not found") from None
        return by_owner.popitem()[1]
    return view.connection.execute(WITH_CONVERSATION.where(session.owns(sessions))).one()


def _in_order(by_start: Sequence[AnyRow]) -> list[AnyRow]:
    """Orders the sessions so that each follows the one that it continues, whatever their clocks say."""
    held, children = {row.native_id for row in by_start}, defaultdict(list)
    for row in by_start:
        link = link_in(row)
        children[link.parent if link and link.parent in held else None].append(row)
    ordered: dict[int, AnyRow] = {}
    waiting = [*children[None], *by_start][::-1]  # Sessions that no root leads to form a cycle, and come last.
    while waiting:
        if (row := waiting.pop()).session not in ordered:
            ordered[row.session] = row
            waiting += reversed(children[row.native_id])
    return list(ordered.values())
