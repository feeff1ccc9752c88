"""Outlines a session in one line for each Talk: what was asked, what it took, and how it ended."""

from collections import defaultdict
from typing import cast

from sqlalchemy import select

from asz_assembler.model import Ending, Step, StepKind, Talk, TalkKind
from asz_assembler.records import MAIN, Refuser
from asz_collector.core import figures
from asz_collector.core.clock import rfc3339
from asz_collector.core.errors import NotFound
from asz_collector.projections import totals
from asz_collector.projections.verdicts import is_refused
from asz_collector.queries.filter_values import unknown_stream
from asz_collector.queries.findings import session_findings
from asz_collector.queries.lookup import Session
from asz_collector.queries.parameters import Number, Paging
from asz_collector.queries.session.parameters import Outlining
from asz_collector.queries.session.results import Line, Outline
from asz_collector.queries.totals.types import Totals
from asz_collector.store import bodies
from asz_collector.store.schema.structure import steps, talks
from asz_collector.store.sql import AnyRow

LINE_CHARACTERS = 200
# The kinds of step that can say how a Talk ended, and how many of its last ones are looked at.
_TELLING = ("input", "text", "tool", "agent_call", "api_error", "interrupt", "agent_output")
_LAST_STEPS = 4
_STATED = {Ending.FAILED: "failed", Ending.WAITING: "waiting", Ending.UNANSWERED: "unanswered"}


def outline(session: Session, asked: Outlining, paging: Paging, length: int = LINE_CHARACTERS) -> Outline:
    stream = stream_id(session, asked.stream)
    (first,) = paging.position(tuple[Number]) or (asked.first - 1,)
    query = select(talks).where(session.owns(talks), talks.c.stream == stream, talks.c.number >= first)
    rows = session.view.connection.execute(query.order_by(talks.c.number).limit(paging.size + 1)).all()
    rules = _rules_by_talk(session, stream)
    page, following = paging.page(rows, lambda last: [last.number + 1])
    return {"stream": stream, "talks": [_line(session, it, rules[it.number], length) for it in page], "next": following}


def stream_id(session: Session, start: str) -> str:
    """Returns the id of the stream with this prefix. A session may have no main stream."""
    try:
        return MAIN if start == MAIN else str(session.stream(start).id)
    except NotFound as error:
        raise NotFound(f"{error}: {unknown_stream(session, start)}") from None


def numbered_talk(session: Session, stream: str, wanted: str) -> AnyRow:
    """Finds a Talk by the number that an outline gives it, or by its id."""
    if not wanted.isdecimal() or len(wanted) > 6:
        return session.talk(wanted)
    own = select(talks).where(session.owns(talks), talks.c.stream == stream_id(session, stream))
    if row := session.view.connection.execute(own.where(talks.c.number == int(wanted) - 1)).first():
        return row
    last = session.view.connection.execute(own.order_by(talks.c.number.desc()).limit(1)).first()
    raise NotFound("talk not found: " + (f"the numbers go from 1 to {last.number + 1}" if last else "there are none"))


def ending(session: Session, stream: str, talk: Talk) -> str:
    if talk.ending:
        return _STATED.get(talk.ending, "replied" if talk.reply else "no reply")
    telling = select(steps.c.body).where(
        session.owns(steps),
        steps.c.stream == stream,
        steps.c.number.between(talk.first_seq, talk.last_seq),
        steps.c.talk == talk.ordinal,
        steps.c.kind.in_(_TELLING),
    )
    found = session.view.connection.scalars(telling.order_by(steps.c.number.desc()).limit(_LAST_STEPS))
    last = [bodies.decode(Step, body) for body in found]
    is_interrupted = bool(last) and last[0].kind is StepKind.INTERRUPT
    step = next((it for it in last if it.kind is not StepKind.INTERRUPT), None)
    if step and is_refused(step, Refuser.PERSON):
        return "refused, interrupted" if is_interrupted else "refused"
    if is_interrupted:
        return "interrupted"
    if talk.kind is TalkKind.COMMAND:
        return "command"
    if step and step.kind is StepKind.API_ERROR:
        return "api error"
    return "replied" if step and step.kind in (StepKind.TEXT, StepKind.AGENT_OUTPUT) else "no reply"


def _line(session: Session, row: AnyRow, rules: list[str], length: int) -> Line:
    talk = bodies.decode(Talk, row.body)
    how = ending(session, row.stream, talk)
    return {
        "talk": talk.ordinal + 1,
        "id": talk.id,
        "kind": talk.kind,
        "inherited": talk.inherited,
        "rewound": talk.rewound,
        "started_at": rfc3339(talk.started),
        "prompt": figures.one_line(session.evidence.text(talk.input), length),
        "ending": how,
        "reply": figures.one_line(session.evidence.text(talk.reply), length) if how == "replied" else None,
        "findings": rules,
        "totals": cast(Totals, totals.as_json(row._mapping)),
    }


def _rules_by_talk(session: Session, stream: str) -> dict[int, list[str]]:
    """Returns the rules that fired in each Talk. A finding belongs to the Talk of the last step that it cites."""
    found = [it for it in session_findings(session) if it["stream"] == stream and it["steps"]]
    cited = select(steps.c.id, steps.c.talk).where(session.owns(steps), steps.c.id.in_(it["steps"][-1] for it in found))
    talk_of = {row.id: row.talk for row in session.view.connection.execute(cited)}
    rules = defaultdict(list)
    for it in found:
        rules[talk_of.get(it["steps"][-1], -1)].append(it["rule"])
    return rules
