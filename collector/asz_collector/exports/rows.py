"""Exports sessions, Talks or steps as flat rows, a few at a time. docs/comparing.md describes the columns."""

from collections.abc import Iterator
from typing import Literal

import msgspec
from sqlalchemy import ColumnElement, Table, literal, select, tuple_

from asz_assembler.model import Step, Talk
from asz_assembler.records import Ref
from asz_collector.core.counters import NANO
from asz_collector.projections import totals
from asz_collector.queries import attributes, test_runs
from asz_collector.queries.lookup import OF_STEPS, Session, activity_conditions, session_conditions
from asz_collector.queries.parameters import Filters
from asz_collector.queries.session.outline import ending
from asz_collector.queries.totals.partial_buckets import Period
from asz_collector.queries.types import Json
from asz_collector.queries.view import View
from asz_collector.store import bodies
from asz_collector.store.schema.annotations import annotations, evaluations
from asz_collector.store.schema.structure import sessions, steps, talks
from asz_collector.store.sql import AnyRow

Kind = Literal["sessions", "talks", "steps"]
Type = Literal["text", "integer", "number", "boolean", "time"]  # A time is in milliseconds until it is written.

ROWS_PER_QUERY = 500


def _typed(**names: str) -> dict[str, Type]:
    return {name: type_ for type_, listed in names.items() for name in listed.split()}  # type: ignore[misc]


_SESSION = _typed(text="session_id runtime owner project host")
_TOKENS = "input_tokens output_tokens cache_read_tokens cache_write_tokens"
_TOTALS = _typed(
    integer=f"llm_calls tool_calls tool_errors tool_rejections api_errors failures test_runs failed_test_runs "
    f"interrupts compactions active_ms {_TOKENS} "
    "calls_without_usage calls_with_incomplete_usage calls_without_price missing_children",
    number="cost_usd",
)
COLUMNS: dict[Kind, dict[str, Type]] = {
    "sessions": _SESSION
    | _typed(
        text="title branch", time="started_at updated_at", boolean="listed", integer="talks child_streams findings"
    )
    | _TOTALS
    | _typed(text="attributes tags scores tests", integer="failed_talks"),
    "talks": _SESSION
    | _typed(text="stream talk_id kind branch ending", integer="talk", time="started_at ended_at", boolean="rewound")
    | _typed(text="input reply graph_input graph_output attributes tests", boolean="failed", integer="duration_ms")
    | _TOTALS,
    "steps": _SESSION
    | _typed(
        text="stream step_id kind name model branch outcome refused_by node failure tests",
        integer="talk number",
        boolean="failed",
    )
    | _typed(time="time", text="text arguments result", integer=f"duration_ms {_TOKENS}", number="cost_usd"),
}


def rows(view: View, filters: Filters, kind: Kind, only_failed: bool = False) -> Iterator[Json]:
    """Yields the rows, without inherited history so that sums count it once.

    A failed session is one with a failed Talk.
    """
    selected = [*session_conditions(view, filters), *activity_conditions(filters)]
    if only_failed and kind != "steps":
        selected.append(sessions.c.failed_talks > 0)
    rows_of_session = {"sessions": _session, "talks": _talks, "steps": _steps}[kind]
    for row in _in_order(view, sessions, selected):
        named = {
            "session_id": row.native_id,
            "owner": row.owner or None,
            "runtime": row.runtime,
            "project": row.project,
            "host": row.host,
        }
        for values in rows_of_session(Session(view, row), filters):
            if not only_failed or values.get("failed", True):
                whole = named | values
                yield {name: whole[name] for name in COLUMNS[kind]}


def _in_order(view: View, table: Table, conditions: list[ColumnElement[bool]]) -> Iterator[AnyRow]:
    key = list(table.primary_key)
    first = batch = select(table).where(*conditions).order_by(*key).limit(ROWS_PER_QUERY)
    while True:
        yield from (found := view.connection.execute(batch).all())
        if len(found) < ROWS_PER_QUERY:
            return
        batch = first.where(tuple_(*key) > tuple_(*map(literal, found[-1][: len(key)])))


def _session(session: Session, _: Filters) -> Iterator[Json]:
    row, connection = session.row, session.view.connection
    labels = [
        it
        for table in (annotations, evaluations)
        for it in connection.execute(select(table).where(session.owns(table), table.c.kind.in_(("tag", "score"))))
    ]
    scores = [
        {"name": it.name, "value": it.number, "label": it.text or None, "origin": it.origin, "step_id": it.step or None}
        for it in labels
        if it.kind == "score"
    ]
    yield {
        **totals.as_json(row._mapping),
        **{name: getattr(row, name) for name in ("title", "listed", "findings")},
        "branch": session.facts.branch,
        "started_at": row.started,
        "updated_at": row.last_activity or None,
        "attributes": _json(attributes.described(row)),
        "tags": _json(sorted({it.name for it in labels if it.kind == "tag"})),
        "scores": _json(scores),
        "tests": test_runs.of_session(row)["result"],
    }


def _talks(session: Session, filters: Filters) -> Iterator[Json]:
    """Yields a session's Talks. With a filter on steps, it yields those that hold such a step."""
    wanted = {(row.stream, row.talk) for row, _, _ in _selected(session, filters)} if filters.narrows_steps else None
    history = test_runs.History(session)
    for row in _in_order(session.view, talks, [session.owns(talks)]):
        talk = bodies.decode(Talk, row.body)
        if not talk.inherited and (wanted is None or (row.stream, row.number) in wanted):
            yield {
                **totals.as_json(row._mapping),
                **{name: getattr(talk, name) for name in ("kind", "branch", "rewound", "duration_ms")},
                "stream": row.stream,
                "talk_id": talk.id,
                "talk": talk.ordinal + 1,
                "ending": ending(session, row.stream, talk),
                "started_at": talk.started,
                "ended_at": talk.ended,
                "input": session.evidence.text(talk.input),
                "reply": session.evidence.text(talk.reply),
                "graph_input": _original_json(session, talk.graph_input),
                "graph_output": _original_json(session, talk.graph_output),
                "attributes": _json(attributes.of_set(session.view, row)),
                "tests": history.of_talk(row.stream, talk)["result"],
                "failed": bool(row.failed_talks),
            }


def _steps(session: Session, filters: Filters) -> Iterator[Json]:
    for row, step, model in _selected(session, filters):
        content = step.content and session.evidence.content(step.content)
        yield {
            **{name: getattr(step, name) for name in ("kind", "name", "branch", "outcome", "time", "duration_ms")},
            **{it: step.usage and getattr(step.usage, it.removesuffix("_tokens")) for it in _TOKENS.split()},
            "stream": row.stream,
            "step_id": step.id,
            "talk": step.talk + 1,
            "number": step.seq,
            "model": model,
            "refused_by": step.refusal and step.refusal.by,
            "node": step.node,
            "failed": row.failed,
            "failure": row.failure,
            "tests": row.tests,
            "text": content and content.text,
            "arguments": _json(content.arguments) if content and content.arguments is not None else None,
            "result": session.evidence.text(step.result),
            "cost_usd": None if row.cost is None else row.cost / NANO,
        }


def _selected(session: Session, filters: Filters) -> Iterator[tuple[AnyRow, Step, str | None]]:
    """Yields the selected steps, each with the model that wrote it."""
    conditions = [session.owns(steps), ~steps.c.inherited, *attributes.conditions(filters.values("attr"), steps)]
    period = Period.of(filters)
    callers: dict[tuple[str, int | None], str | None] = {}
    for row in _in_order(session.view, steps, conditions):
        step = bodies.decode(Step, row.body)
        if row.kind == "model_call":
            callers[row.stream, step.seq] = step.name
        model = step.model or callers.get((row.stream, step.seq if step.call is None else step.call))
        names = {"branch": step.branch, "model": model, "tool": step.name if step.request else None, "node": step.node}
        if (not period or period.holds(step.time)) and all(filters.allows(it, names[it]) for it in OF_STEPS):
            yield row, step, model


def _original_json(session: Session, ref: Ref | None) -> str | None:
    return None if ref is None else _json(session.evidence.content(ref).arguments)


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()
