"""Reads ranges of a stream's Talks and steps by their numbers."""

from itertools import pairwise

from sqlalchemy import select

from asz_assembler.model import Run, Talk
from asz_collector.queries.lookup import Session
from asz_collector.queries.session.structure import objects
from asz_collector.queries.talks import describe_step, describe_talks
from asz_collector.queries.types import Json
from asz_collector.store import bodies
from asz_collector.store.schema.structure import runs, steps, talks


def talks_from(session: Session, stream: str, start: int, count: int) -> list[Json]:
    """Returns a range of Talks. It also reads the Talk before them, to tell whether the first one opens a segment."""
    query = select(talks).where(session.owns(talks), talks.c.stream == stream).order_by(talks.c.number)
    rows = session.view.connection.execute(query.where(talks.c.number.between(start - 1, start + count - 1))).all()
    described, segment = describe_talks(session, rows), None
    for talk, row in zip(described, rows, strict=True):
        body = bodies.decode(Talk, row.body)
        talk |= {
            "input_ref": body.input,
            "resumed": body.resumed,
            "first_step": body.first_seq,
            "last_step": body.last_seq,
            "opens_segment": segment is not None and talk["segment"] not in (None, segment),
            "reply_at": body.reply and f"{body.reply.location.generation}-{body.reply.location.offset}",
        }
        segment = talk["segment"] or segment
    return [talk for talk in described if talk["number"] >= start]


def steps_from(session: Session, stream: str, talk: int, start: int, count: int, text_limit: int | None) -> list[Json]:
    """Returns a range of steps. A step that begins any run but the first has that run's `trigger`."""
    query = select(steps).where(session.owns(steps), steps.c.stream == stream, steps.c.talk == talk)
    query = query.where(steps.c.number.between(start - 1, start + count - 1)).order_by(steps.c.number)
    described = [describe_step(session, row, text_limit) for row in session.view.connection.execute(query).all()]
    wanted = runs.c.stream == stream, runs.c.number.in_({step["run"] for step in described})
    triggers = {run.ordinal: run.trigger for run in objects(session, runs, Run, *wanted)}
    for before, step in pairwise(described):
        step["trigger"] = triggers[step["run"]] if step["run"] != before["run"] else None
    return [step for step in described if step["number"] >= start]


def step_ids(session: Session, stream: str, numbers: list[int]) -> list[str]:
    query = select(steps.c.id).where(session.owns(steps), steps.c.stream == stream, steps.c.number.in_(numbers))
    return list(session.view.connection.scalars(query.order_by(steps.c.number)))
