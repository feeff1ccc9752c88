"""Breaks a number down into each session's share of it, and within a session each step's."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple, TypeVar

from msgspec import Struct
from sqlalchemy import ColumnElement, Table, select

from asz_assembler.model import StepKind, Stream, Talk
from asz_collector.core.clock import rfc3339
from asz_collector.core.counters import COUNTERS
from asz_collector.core.keys import SessionKey
from asz_collector.projections import tallies
from asz_collector.projections.rules import stored_rules
from asz_collector.projections.tallies import Share
from asz_collector.queries import attributes
from asz_collector.queries.lookup import OF_STEPS, Session
from asz_collector.queries.parameters import Filters, Number, Paging, cursor_at
from asz_collector.queries.session import conversations
from asz_collector.queries.session.overview import PREVIEW_CHARACTERS
from asz_collector.queries.session_rows import describe_sessions, rows_of
from asz_collector.queries.talks import describe_step
from asz_collector.queries.totals.grouped_sums import grouped_sums
from asz_collector.queries.totals.measures import Measure, find_measure
from asz_collector.queries.totals.partial_buckets import Period
from asz_collector.queries.types import Json
from asz_collector.queries.view import View
from asz_collector.store import bodies
from asz_collector.store.schema.structure import steps, streams, talks
from asz_collector.store.sql import AnyRow

T = TypeVar("T")
Exact = Literal["project", "owner", "model", "tool", "day"]


class Counted(Struct, frozen=True, kw_only=True):
    measure: str = "steps"
    # The field that is named here must equal its filter exactly. With no such filter, the field must be unrecorded.
    exact: Exact | None = None


class CountedSessions(Counted, frozen=True, kw_only=True):
    conversation: str | None = None


class CountedSteps(Counted, frozen=True, kw_only=True):
    stream: str | None = None
    kind: StepKind | None = None
    failed: bool = False
    largest_first: bool = False


class _Item(NamedTuple):
    stream: str
    subject: Any  # A row of `steps`, a Talk or a Stream.
    share: Share


def sums_by_session(view: View, filters: Filters, exact: Exact | None = None) -> dict[SessionKey, dict[str, int]]:
    """Returns the counters of what the filters select in each session. `sessions` is 1 if it counts as a session."""
    found: dict[SessionKey, dict[str, int]] = {}
    wanted = _exactly(filters, exact)
    for row in grouped_sums(view, filters, "quarter" if exact == "day" else exact):
        if exact is None or (row.value < 0 if exact == "day" else (row.value or "") in wanted):
            sums = dict(zip(COUNTERS, row.counters, strict=True))
            if before := found.get(key := row.key):
                sums = {name: before[name] + amount for name, amount in sums.items()}
            found[key] = {**sums, "sessions": int(row.listed)}
    return found


def by_session(view: View, filters: Filters, counted: CountedSessions, paging: Paging) -> Json:
    """Lists each session's share of a number, the largest first."""
    measure, found = find_measure(counted.measure), sums_by_session(view, filters, counted.exact)
    if counted.conversation:
        found = {it: found[it] for it in conversations.member_keys(view, counted.conversation) if it in found}
    ranked = [(key, sums) for key, sums in found.items() if measure.concerns(sums)]
    ranked.sort(key=lambda pair: _rank(measure, *pair))
    page, around = _page(ranked, measure, paging)
    described = describe_sessions(view, rows_of(view, [key for key, _ in page]))
    return {**around, "rows": [{**it, "share": sums} for it, (_, sums) in zip(described, page, strict=True)]}


def by_step(session: Session, filters: Filters, counted: CountedSteps, paging: Paging) -> Json:
    """Lists each step's share. An amount that belongs to no single step has a `talk` or only a `stream` instead."""
    measure = find_measure(counted.measure)
    period = Period.of(filters)
    names = {name: wanted for name in OF_STEPS if (wanted := filters.values(name))}
    if counted.exact in OF_STEPS:
        names[counted.exact] = _exactly(filters, counted.exact)

    def is_selected(share: Share) -> bool:
        if share.time is None:
            is_in_period = period is None
        else:
            is_in_period = counted.exact != "day" and (period is None or period.holds(share.time))
        return is_in_period and all(getattr(share.bucket, name) in wanted for name, wanted in names.items())

    found = [
        (item, sums)
        for item in _items(session, counted, filters.values("attr"))
        if counted.stream in (None, item.stream)
        and is_selected(item.share)
        and measure.concerns(sums := dict(item.share.amounts))
    ]

    def order(item: _Item, sums: Mapping[str, int]) -> tuple[float, int]:
        return -measure.amount(sums) if counted.largest_first else 0, item.share.time or 0

    found.sort(key=lambda pair: order(*pair))
    page, around = _page(found, measure, paging)
    return {**around, "rows": [{**_describe(session, item), "share": sums} for item, sums in page]}


def _rank(measure: Measure, key: SessionKey, sums: Mapping[str, int]) -> tuple[float, int, SessionKey]:
    return -measure.amount(sums), -sums["steps"], key


def _exactly(filters: Filters, exact: Exact | None) -> tuple[str, ...]:
    return (filters.values(exact) if exact not in (None, "day") else ()) or ("",)


def _items(session: Session, counted: CountedSteps, attr: Sequence[str]) -> Iterator[_Item]:
    def selected(table: Table, *where: ColumnElement[bool]) -> Sequence[AnyRow]:
        query = select(table).where(session.owns(table), *attributes.conditions(attr, table), *where)
        return session.view.connection.execute(query.order_by(*table.primary_key)).all()

    narrowing: list[ColumnElement[bool]] = [steps.c.failed] if counted.failed else []
    if counted.kind:
        narrowing.append(steps.c.kind == counted.kind.value)
    for row in selected(steps, ~steps.c.inherited, *narrowing):
        yield _Item(row.stream, row, tallies.stored_step_share(row))
    if narrowing:
        return
    for row in selected(talks):
        yield _Item(row.stream, bodies.decode(Talk, row.body), tallies.stored_talk_share(row))
    pricer = stored_rules(session.view.connection).pricer
    for row in selected(streams):
        stream = bodies.decode(Stream, row.body)
        yield from (_Item(row.id, stream, share) for share in tallies.stored_stream_shares(pricer, row))


def _describe(session: Session, item: _Item) -> Json:
    common = {"stream": item.stream, "time": rfc3339(item.share.time)}
    if isinstance(item.subject, Stream):
        return {**common, "model": item.share.bucket.model}
    if isinstance(talk := item.subject, Talk):
        text = (session.evidence.text(talk.input) or "")[:PREVIEW_CHARACTERS]
        return {**common, "talk": {"id": talk.id, "number": talk.ordinal, "input": text}}
    return {**common, "step": describe_step(session, item.subject, PREVIEW_CHARACTERS)}


def _page(
    found: Sequence[tuple[T, Mapping[str, int]]], measure: Measure, paging: Paging
) -> tuple[Sequence[tuple[T, Mapping[str, int]]], Json]:
    """Cuts a page. `rest` is what the other pages hold, so that each page adds up to `total`."""
    start = max((paging.position(tuple[Number]) or (0,))[0], 0)
    end = start + paging.size
    return found[start:end], {
        "measure": measure,
        "count": len(found),
        "total": _added(measure, (sums for _, sums in found)),
        "rest": _added(measure, (sums for _, sums in (*found[:start], *found[end:]))),
        "next": cursor_at([end]) if end < len(found) else None,
    }


def _added(measure: Measure, parts: Iterable[Mapping[str, int]]) -> dict[str, int]:
    sums: Counter[str] = Counter()
    for part in parts:
        for name in measure.counters:
            sums[name] += part.get(name, 0)
    return dict(sums)
