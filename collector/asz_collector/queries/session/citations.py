"""Reads a session's steps in order, and cites them."""

import heapq
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

from sqlalchemy import select

from asz_assembler.model import Step, StepKind
from asz_collector.core.keys import SessionKey
from asz_collector.queries import session_labels
from asz_collector.queries.lookup import Session, link_ids
from asz_collector.queries.types import Named
from asz_collector.queries.view import View
from asz_collector.store import bodies
from asz_collector.store.schema.structure import sessions, steps


class Placed(NamedTuple):
    stream: str
    step: Step


def steps_of(session: Session, *kinds: StepKind) -> Iterator[Placed]:
    """Yields the steps of these kinds, or of all kinds, stream by stream and in order."""
    query = select(steps.c.stream, steps.c.body).where(session.owns(steps)).order_by(*steps.primary_key)
    rows = session.view.connection.execute(
        query.where(steps.c.kind.in_([it.value for it in kinds])) if kinds else query
    )
    return (Placed(stream, bodies.decode(Step, body)) for stream, body in rows.all())


def in_time(placed: Iterable[Placed]) -> Iterator[Placed]:
    """Merges the streams by time. Each keeps its own order."""
    each = [list(group) for _, group in groupby(placed, lambda it: it.stream)]
    return heapq.merge(*each, key=lambda it: it.step.result_time or it.step.time or 0)


def open_sessions(view: View, keys: Iterable[SessionKey]) -> dict[SessionKey, Session]:
    visible = select(sessions).where(view.visible(sessions))
    rows = view.store.select_owned(view.connection, visible, sessions.c.session, keys)
    return {SessionKey.in_row(row): Session(view, row) for row in rows}


def names(view: View, found: Iterable[Session]) -> dict[SessionKey, Named]:
    rows = [it.row for it in found]
    links, titles = link_ids(view, rows), session_labels.titles(view, rows)
    return {
        key: Named(
            session_id=it.native_id, link_id=links[key], runtime=it.runtime, title=titles[key], project=it.project
        )
        for it in rows
        for key in [SessionKey.in_row(it)]
    }


def named(session: Session) -> Named:
    return names(session.view, [session])[session.key]
