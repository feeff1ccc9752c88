"""Failed tool calls in groups of one message, and what people refused."""

from collections import defaultdict
from collections.abc import Sequence

from sqlalchemy import BigInteger, ColumnElement, case, cast, exists, func, select

from asz_assembler.model import Step
from asz_assembler.records import Refuser
from asz_collector.core.clock import CLOCK_SKEW_MS, EARLIEST_PLAUSIBLE_MS, now_ms, rfc3339
from asz_collector.core.errors import BadRequest
from asz_collector.core.figures import one_line
from asz_collector.core.keys import SessionKey
from asz_collector.features.failures.types import ErrorGroups, ErrorListing, Group, Occurrence
from asz_collector.projections.failures import MESSAGE_CHARACTERS, message_of
from asz_collector.queries import session_labels, store_status
from asz_collector.queries.lookup import OF_STEPS, SessionCache, link_ids, session_conditions
from asz_collector.queries.parameters import Filters, Paging
from asz_collector.queries.view import View
from asz_collector.store import bodies
from asz_collector.store.schema.base import same_session
from asz_collector.store.schema.search import failures
from asz_collector.store.schema.structure import sessions
from asz_collector.store.sql import AnyRow

ID_DIGITS = 12
MAX_REFUSED_TOOLS = 20
_ID_SHIFT = 63 - 4 * ID_DIGITS


def list_errors(view: View, filters: Filters, listing: ErrorListing, paging: Paging) -> ErrorGroups:
    """The most frequent first. `refusals` are by tool, and come with the first page."""
    conditions = _conditions(view, filters, listing.group)
    skipped, is_refusal = paging.skipped, failures.c.refused_by == Refuser.PERSON.value
    found = _counted(view, [*conditions, ~is_refusal], skipped, paging.size + 1)
    refused = [] if skipped else _counted(view, [*conditions, is_refusal], 0, MAX_REFUSED_TOOLS)
    page, following = paging.page(found)
    described = _described(view, conditions, [*page, *refused], listing.steps)
    return {
        "groups": described[: len(page)],
        "refusals": described[len(page) :],
        "upgrade": store_status.upgrade(view),  # Sessions that are behind may not be counted yet.
        "next": following,
    }


def _conditions(view: View, filters: Filters, group: str | None) -> list[ColumnElement[bool]]:
    conditions = [view.visible(failures)]
    if len(of_sessions := session_conditions(view, filters)) > 1:
        conditions.append(exists().where(same_session(sessions, failures), *of_sessions))
    conditions += [failures.c[name].in_(values) for name in OF_STEPS if (values := filters.values(name))]
    conditions += [] if (since := filters.since_ms) is None else [failures.c.time >= since]
    conditions += [] if (until := filters.until_ms) is None else [failures.c.time < until]
    if group is not None:
        try:
            first, last = (int(group.strip().ljust(ID_DIGITS, fill)[:ID_DIGITS], 16) for fill in "0f")
        except ValueError:
            raise BadRequest("group: expected the id that the list of errors gives") from None
        conditions.append(failures.c.message.between(first << _ID_SHIFT, (last + 1 << _ID_SHIFT) - 1))
    return conditions


def _plausible_time() -> ColumnElement[int]:
    """A wrong clock neither dates a group nor orders it."""
    return case((failures.c.time.between(EARLIEST_PLAUSIBLE_MS, now_ms() + CLOCK_SKEW_MS), failures.c.time))


def _counted(view: View, conditions: Sequence[ColumnElement[bool]], skipped: int, size: int) -> Sequence[AnyRow]:
    own = failures.c
    times = (func.min(time := _plausible_time()).label("first"), func.max(time).label("last"))
    by_session = select(own.message, func.count().label("calls"), *times).where(*conditions)
    each = by_session.group_by(own.owner, own.session, own.message).subquery().c
    calls, last = cast(func.sum(each.calls), BigInteger).label("calls"), func.max(each.last).label("last")
    query = select(each.message, calls, func.count().label("sessions"), func.min(each.first).label("first"), last)
    query = query.group_by(each.message).order_by(calls.desc(), last.desc().nulls_last(), each.message)
    return view.connection.execute(query.offset(skipped).limit(size)).all()


def _described(view: View, conditions: list[ColumnElement[bool]], groups: Sequence[AnyRow], steps: int) -> list[Group]:
    own = failures.c
    conditions = [*conditions, own.message.in_([it.message for it in groups])]
    newest_first = (_plausible_time().desc().nulls_last(), own.owner, own.session, own.step)
    place = func.row_number().over(partition_by=own.message, order_by=newest_first).label("place")
    placed = select(failures, place).where(*conditions).subquery()
    newest, tools = defaultdict(list), defaultdict(list)
    for row in view.connection.execute(select(placed).where(placed.c.place <= steps).order_by(placed.c.place)):
        newest[row.message].append(row)
    used = select(own.message, own.tool).where(*conditions).group_by(own.message, own.tool)
    for message, tool in view.connection.execute(used.order_by(func.count().desc(), own.tool)):
        tools[message].append(tool)
    opened = SessionCache(view)
    shown = {opened.of(row).row for rows in newest.values() for row in rows}
    links, titles = link_ids(view, shown), session_labels.titles(view, shown)

    def step_of(row: AnyRow) -> Step:
        return bodies.decode(Step, opened.of(row).step(row.step).body)

    def wording(row: AnyRow) -> str:
        if row.refused_by == Refuser.PERSON:
            return f"A person refused {row.tool or 'a tool'}"
        return message_of(step := step_of(row), opened.of(row).evidence.text(step.result))

    def occurrence(row: AnyRow) -> Occurrence:
        session = opened.of(row)
        refusal = step_of(row).refusal if row.refused_by == Refuser.PERSON else None
        return {
            "session_id": session.row.native_id,
            "link_id": links[SessionKey.in_row(row)],
            "title": titles[SessionKey.in_row(row)],
            "step": row.step,
            "tool": row.tool,
            "time": rfc3339(row.time),
            "reason": one_line(session.evidence.text(refusal.reason), MESSAGE_CHARACTERS) if refusal else None,
        }

    return [
        {
            "id": f"{it.message >> _ID_SHIFT:0{ID_DIGITS}x}",
            "message": wording(newest[it.message][0]),
            "denied": newest[it.message][0].refused_by == Refuser.RULE,
            "count": it.calls,
            "sessions": it.sessions,
            "tools": tools[it.message],
            "first_at": rfc3339(it.first),
            "last_at": rfc3339(it.last),
            "steps": list(map(occurrence, newest[it.message])),
        }
        for it in groups
    ]
