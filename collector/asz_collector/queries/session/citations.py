"""Reads a session's steps in order, and cites them."""

import heapq
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

from sqlalchemy import select

from asz_assembler.model import Step, StepKind, Talk
from asz_collector.core.clock import rfc3339
from asz_collector.core.keys import SessionKey
from asz_collector.projections.gist import one_line
from asz_collector.queries import session_labels
from asz_collector.queries.lookup import Session, link_ids
from asz_collector.queries.types import Known, Named, Prompt
from asz_collector.queries.view import View
from asz_collector.store import bodies
from asz_collector.store.schema.structure import sessions, steps

PROMPT_LENGTH = 300


class Placed(NamedTuple):
    stream: str
    step: Step


def steps_of(session: Session, *kinds: StepKind) -> Iterator[Placed]:
    """Stream by stream, each in its order. With no kinds, all."""
    query = select(steps.c.stream, steps.c.body).where(session.owns(steps)).order_by(*steps.primary_key)
    rows = session.view.connection.execute(
        query.where(steps.c.kind.in_([it.value for it in kinds])) if kinds else query
    )
    return (Placed(stream, bodies.decode(Step, body)) for stream, body in rows.all())


def in_time(placed: Iterable[Placed]) -> Iterator[Placed]:
    """The streams merged by their clocks. Each keeps its own order."""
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


def as_prompt(session: Session, talk: Talk, known: Known = "observed", length: int = PROMPT_LENGTH) -> Prompt:
    """A Talk's id is that of the step that opened it, after one letter."""
    text = one_line(session.evidence.text(talk.input), length)
    return Prompt(step=talk.id[1:], text=text, time=rfc3339(talk.started), qualification=known)
