"""The path that a Talk took through its graph."""

from itertools import groupby

from sqlalchemy import select

from asz_assembler.model import Step, StepKind, Talk
from asz_collector.queries.lookup import Session
from asz_collector.queries.types import Json
from asz_collector.store import bodies
from asz_collector.store.schema.structure import steps

MAX_NODES = 200


def path_of(session: Session, stream: str, talk: Talk) -> Json | None:
    """Returns the Talk's `stages` in order.

    The nodes of one stage ran in parallel, and the spans do not say which led to which.
    """
    if not talk.nodes:
        return None
    within = steps.c.stream == stream, steps.c.number.between(talk.first_seq, talk.last_seq)
    query = select(steps.c.body).where(session.owns(steps), *within, steps.c.talk == talk.ordinal)
    query = query.where(steps.c.kind == StepKind.NODE).order_by(steps.c.number).limit(MAX_NODES)
    nodes = [bodies.decode(Step, body) for body in session.view.connection.scalars(query)]
    stages = []
    for (run, _), stage in groupby(nodes, lambda it: (it.run, it.visit.stage if it.visit else it.id)):
        # The last attempt stands for its node.
        branches = {it.visit.branch if it.visit else 0: it for it in stage}
        stages.append({"run": run, "nodes": [_node(it) for it in branches.values()]})
    return {"stages": stages, "left_out": talk.nodes - len(nodes)}


def _node(step: Step) -> Json:
    attempts = step.visit.attempt if step.visit else 1
    return {"step": step.id, "attempts": attempts} | {
        it: getattr(step, it) for it in ("name", "outcome", "duration_ms")
    }
