"""Describes Talks, and their runs and steps with content read from the evidence."""

from collections.abc import Sequence

import msgspec
from msgspec.structs import asdict
from sqlalchemy import select

from asz_assembler.model import Run, Segment, Step, Talk
from asz_assembler.records import MAIN, Ref
from asz_assembler.stages.segments import membership
from asz_collector.core import counters, figures
from asz_collector.core.clock import rfc3339
from asz_collector.projections import totals
from asz_collector.queries import attributes, test_runs
from asz_collector.queries.lookup import Session
from asz_collector.queries.parameters import Number, Paging
from asz_collector.queries.session.graphs import path_of
from asz_collector.queries.session.parameters import TalkListing
from asz_collector.queries.session.structure import describe_location, describe_relation, objects
from asz_collector.queries.types import Json
from asz_collector.store import bodies
from asz_collector.store.schema.structure import runs, segments, steps, talks
from asz_collector.store.sql import AnyRow

# Longer text is cut in a list of steps, and `step_content` gives the rest.
TEXT_LIMIT = 200_000


def list_talks(session: Session, listing: TalkListing, paging: Paging) -> Json:
    connection, descending = session.view.connection, listing.order == "desc"
    stream = MAIN if listing.stream == MAIN else session.stream(listing.stream).id
    query = select(talks).where(session.owns(talks), talks.c.stream == stream)
    if (after := paging.position(tuple[Number])) is not None:
        query = query.where(talks.c.number < after[0] if descending else talks.c.number > after[0])
    query = query.order_by(talks.c.number.desc() if descending else talks.c.number)
    rows = connection.execute(query.limit(paging.size + 1)).all()
    page, following = paging.page(rows, lambda last: [last.number])
    return {"talks": describe_talks(session, page), "next": following}


def describe_talks(session: Session, rows: Sequence[AnyRow]) -> list[Json]:
    """Describes rows of `talks` from one stream."""
    if not rows:
        return []
    spans = list(objects(session, segments, Segment)) if rows[0].stream == MAIN else []
    described = []
    decoded = [bodies.decode(Talk, row.body) for row in rows]
    history = test_runs.History(session, rows[0].stream, decoded)
    for row, talk in zip(rows, decoded, strict=True):
        segment = next((it for it in spans if it.first_talk <= talk.ordinal <= it.last_talk), None)
        described.append(
            {
                "id": talk.id,
                "stream": row.stream,
                "number": talk.ordinal,
                "kind": talk.kind,
                "inherited": talk.inherited,
                "rewound": talk.rewound,
                "ending": talk.ending,
                "duration_ms": talk.duration_ms,
                "attributes": attributes.of_set(session.view, row) if row.attribute_set else {},
                "tests": history.of_talk(row.stream, talk),
                "path": path_of(session, row.stream, talk),
                "epoch": talk.epoch,
                "segment": segment.id if segment else None,
                "relations": [describe_relation(membership(talk, segment))] if segment else [],
                "started_at": rfc3339(talk.started),
                "ended_at": rfc3339(talk.ended),
                "input": session.evidence.text(talk.input),
                "reply": session.evidence.text(talk.reply),
                "totals": _totals_of(row),
            }
        )
    return described


def _totals_of(row: AnyRow) -> Json:
    """Returns a Talk's totals. Where a runtime reports usage only for the whole stream, the cost is unknown, not 0."""
    sums = totals.as_json(row._mapping)
    return {**sums, "cost_usd": None} if sums["llm_calls"] and not figures.tokens(sums) else sums


def describe_talk(session: Session, talk_id: str, paging: Paging, text_limit: int | None = TEXT_LIMIT) -> Json:
    """Describes a Talk with one page of its steps, grouped into the runs that they belong to."""
    row = session.talk(talk_id)
    talk, after = bodies.decode(Talk, row.body), paging.position(tuple[Number])
    within = steps.c.number.between(talk.first_seq, talk.last_seq)
    query = select(steps).where(session.owns(steps), steps.c.stream == row.stream, within, steps.c.talk == talk.ordinal)
    query = query.where(steps.c.number > after[0]) if after else query
    rows = session.view.connection.execute(query.order_by(steps.c.number).limit(paging.size + 1)).all()
    rows, following = paging.page(rows, lambda last: [last.number])
    page = [describe_step(session, it, text_limit) for it in rows]
    held = objects(session, runs, Run, runs.c.stream == row.stream, runs.c.number.in_({step["run"] for step in page}))
    described = {run.ordinal: {"id": run.id, "number": run.ordinal, "trigger": run.trigger} for run in held}
    return {
        **describe_talks(session, [row])[0],
        "runs": [{**run, "steps": [it for it in page if it["run"] == number]} for number, run in described.items()],
        "next": following,
    }


def describe_step(session: Session, row: AnyRow, text_limit: int | None = TEXT_LIMIT) -> Json:
    step = bodies.decode(Step, row.body)
    plain = ("talk", "run", "epoch", "name", "key", "model", "call", "within", "candidates", "outcome", "inherited")
    known = ("resolution", "qualification", "duration_ms", "node", "note")
    return {
        "id": step.id,
        "stream": row.stream,
        "number": step.seq,
        "kind": step.kind,
        "time": rfc3339(step.time),
        "result_time": rfc3339(step.result_time),
        **{name: getattr(step, name) for name in plain + known},
        "failed": row.failed,
        "failure": row.failure,
        "tests": row.tests and {"result": row.tests, "inferred": row.tests_inferred},
        "refusal": step.refusal
        and {
            "by": step.refusal.by,
            "inferred": step.refusal.inferred,
            "reason": session.evidence.text(step.refusal.reason),
        },
        "category": step.request.category if step.request else None,
        "paths": step.request.paths if step.request else (),
        "usage": asdict(step.usage) if step.usage else None,
        "usage_qualification": step.usage_qualification or (step.qualification if step.usage else None),
        "cost_usd": None if row.cost is None else row.cost / counters.NANO,
        "content": describe_content(session, step.content, text_limit),
        "result": describe_content(session, step.result, text_limit),
        "attachments": [describe_content(session, ref, text_limit) for ref in step.attachments],
        "ran": describe_content(session, step.ran, text_limit),
        "visit": asdict(step.visit) if step.visit else None,
        "has_sent": step.sent is not None,
        "evidence": [describe_location(it) for it in step.evidence],
    }


def describe_content(session: Session, ref: Ref | None, text_limit: int | None, start: int = 0) -> Json | None:
    """Describes content. `length` is that of the whole text, of which `text` may be a piece."""
    if ref is None:
        return None
    content = session.evidence.content(ref)
    end = None if text_limit is None else start + text_limit
    return {
        **msgspec.to_builtins(content),
        "text": None if content.text is None else content.text[start:end],
        "length": None if content.text is None else len(content.text),
        "truncated": end is not None and len(content.text or "") > end,
    }
