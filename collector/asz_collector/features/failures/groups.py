"""Failures in groups of one cause, and the calls that people refused."""

from collections import defaultdict
from collections.abc import Sequence

from sqlalchemy import BigInteger, ColumnElement, case, cast, exists, func, select

from asz_assembler.model import Step
from asz_assembler.records import Refuser
from asz_collector.core.clock import CLOCK_SKEW_MS, EARLIEST_PLAUSIBLE_MS, now_ms, rfc3339
from asz_collector.core.errors import BadRequest
from asz_collector.core.figures import one_line
from asz_collector.dialects.base import Content
from asz_collector.dialects.commands import failed_call
from asz_collector.features.failures.types import ErrorGroups, ErrorListing, Group, Occurrence
from asz_collector.projections.causes import MESSAGE_CHARACTERS, cause_of
from asz_collector.projections.verdicts import FailureKind
from asz_collector.queries import session_labels, store_status
from asz_collector.queries.lookup import Session, SessionCache, link_ids, session_conditions, step_conditions
from asz_collector.queries.parameters import Filters, Paging
from asz_collector.queries.view import View
from asz_collector.store import bodies
from asz_collector.store.schema.base import same_session
from asz_collector.store.schema.findings import failures
from asz_collector.store.schema.structure import sessions
from asz_collector.store.sql import AnyRow

# Past this many groups, a cause is listed only if it recurs in this many sessions.
ALWAYS_LISTED, RECURRING_SESSIONS = 20, 3
ARGUMENT_CHARACTERS = 120
ID_DIGITS = 12
MAX_REFUSED_TOOLS = 20
_ID_SHIFT = 63 - 4 * ID_DIGITS


def list_errors(view: View, filters: Filters, listing: ErrorListing, paging: Paging) -> ErrorGroups:
    """Groups failures by cause, the most frequent first."""
    conditions = _conditions(view, filters, listing)
    skipped, is_refusal = paging.skipped, failures.c.refused_by == Refuser.PERSON.value
    found = _counted(view, [*conditions, ~is_refusal])
    refused = [] if skipped else _counted(view, [*conditions, is_refusal])[:MAX_REFUSED_TOOLS]
    listed = [it for rank, it in enumerate(found) if listing.all or rank < ALWAYS_LISTED or not _is_rare(it)]
    page, following = paging.page(listed[skipped:])
    described = _described(view, conditions, [*page, *refused], listing.steps)
    counts = {kind.value: sum(it.calls - it.tests for it in found if it.kind == kind) for kind in FailureKind}
    counts[FailureKind.TEST] = sum(it.tests for it in found)
    return {
        "groups": described[: len(page)],
        "refusals": described[len(page) :],
        "counts": counts,
        "unlisted": {
            "groups": len(found) - len(listed),
            "count": sum(counts.values()) - sum(it.calls for it in listed),
        },
        "upgrade": store_status.upgrade(view),
        "next": following,
    }


def _is_rare(group: AnyRow) -> bool:
    """Says whether a cause is too rare to list.

    An agent fixes many errors at once, but an app's exception always matters.
    """
    return bool(group.sessions < RECURRING_SESSIONS and group.kind != FailureKind.NODE)


def _conditions(view: View, filters: Filters, listing: ErrorListing) -> list[ColumnElement[bool]]:
    conditions = [view.visible(failures), *step_conditions(filters, failures)]
    if len(of_sessions := session_conditions(view, filters)) > 1:
        conditions.append(exists().where(same_session(sessions, failures), *of_sessions))
    if listing.kind:
        conditions.append(failures.c.kind == listing.kind)
    if (since := filters.since_ms) is not None:
        conditions.append(failures.c.time >= since)
    if (until := filters.until_ms) is not None:
        conditions.append(failures.c.time < until)
    if listing.group is not None:
        try:
            first, last = (int(listing.group.strip().ljust(ID_DIGITS, fill)[:ID_DIGITS], 16) for fill in "0f")
        except ValueError:
            raise BadRequest("group: expected the id that the list of errors gives") from None
        conditions.append(failures.c.message.between(first << _ID_SHIFT, (last + 1 << _ID_SHIFT) - 1))
    return conditions


def _plausible_time() -> ColumnElement[int]:
    """Returns a failure's time if it is plausible, so that a wrong clock neither dates a group nor orders it."""
    return case((failures.c.time.between(EARLIEST_PLAUSIBLE_MS, now_ms() + CLOCK_SKEW_MS), failures.c.time))


def _counted(view: View, conditions: Sequence[ColumnElement[bool]]) -> Sequence[AnyRow]:
    own = failures.c
    times = (func.min(time := _plausible_time()).label("first"), func.max(time).label("last"))
    tests = func.count().filter(own.kind == FailureKind.TEST.value).label("tests")
    by_session = select(own.message, func.max(own.kind).label("kind"), func.count().label("calls"), tests, *times)
    each = by_session.where(*conditions).group_by(own.owner, own.session, own.message).subquery().c
    calls, in_tests = (cast(func.sum(it), BigInteger).label(it.name) for it in (each.calls, each.tests))
    first, last = func.min(each.first).label("first"), func.max(each.last).label("last")
    # A group that holds both tool calls and test runs has the kind "tool", which sorts after "test".
    kind = func.max(each.kind).label("kind")
    query = select(each.message, kind, calls, in_tests, func.count().label("sessions"), first, last)
    query = query.group_by(each.message).order_by(calls.desc(), last.desc().nulls_last(), each.message)
    return view.connection.execute(query).all()


def _described(view: View, conditions: list[ColumnElement[bool]], groups: Sequence[AnyRow], steps: int) -> list[Group]:
    own = failures.c
    conditions = [*conditions, own.message.in_([it.message for it in groups])]
    newest_first = (_plausible_time().desc().nulls_last(), own.owner, own.session, own.step)
    place = func.row_number().over(partition_by=own.message, order_by=newest_first).label("place")
    placed = select(failures, place).where(*conditions).subquery()
    newest = defaultdict(list)
    for row in view.connection.execute(select(placed).where(placed.c.place <= steps).order_by(placed.c.place)):
        newest[row.message].append(row)
    tools, models, nodes = (_names(view, conditions, column) for column in (own.tool, own.model, own.node))
    opened = SessionCache(view)
    shown = {opened.of(row).row for rows in newest.values() for row in rows}
    links, titles = link_ids(view, shown), session_labels.titles(view, shown)

    def occurrence(row: AnyRow) -> tuple[str, Occurrence]:
        session = opened.of(row)
        step = bodies.decode(Step, session.step(row.step).body)
        refusal = step.refusal if row.refused_by == Refuser.PERSON else None
        cause = None if refusal else cause_of(step, row.kind, session.evidence.content)
        message = cause.message if cause else f"A person refused {row.tool or 'a tool'}"
        return message, {
            "session_id": session.row.native_id,
            "link_id": links[session.key],
            "title": titles[session.key],
            "step": row.step,
            "tool": row.tool,
            "time": rfc3339(row.time),
            "asked": _asked(session, failed_call(step)),
            "error": one_line(cause.line, MESSAGE_CHARACTERS) if cause else None,
            "reason": one_line(session.evidence.text(refusal.reason), MESSAGE_CHARACTERS) if refusal else None,
        }

    def group(counted: AnyRow) -> Group:
        found = list(map(occurrence, newest[counted.message]))
        newest_message, _ = found[0]
        return {
            "id": f"{counted.message >> _ID_SHIFT:0{ID_DIGITS}x}",
            "kind": counted.kind,
            "message": newest_message,
            "denied": newest[counted.message][0].refused_by == Refuser.RULE,
            "count": counted.calls,
            "sessions": counted.sessions,
            "tools": tools[counted.message],
            "models": models[counted.message] if counted.kind == FailureKind.MODEL else [],
            "nodes": nodes[counted.message],
            "first_at": rfc3339(counted.first),
            "last_at": rfc3339(counted.last),
            "steps": [it for _, it in found],
        }

    return list(map(group, groups))


def _names(view: View, conditions: list[ColumnElement[bool]], column: ColumnElement[str]) -> dict[int, list[str]]:
    """Returns the values of one column in each group, the most frequent first."""
    query = select(failures.c.message, column).where(*conditions, column != "").group_by(failures.c.message, column)
    names = defaultdict(list)
    for message, name in view.connection.execute(query.order_by(func.count().desc(), column)):
        names[message].append(name)
    return names


def _asked(session: Session, step: Step) -> str | None:
    if step.request and step.request.paths:
        return one_line(", ".join(step.request.paths), MESSAGE_CHARACTERS)
    if not (step.content and step.request):
        return None
    content = session.evidence.content(step.content)
    return one_line(content.command or content.description or _arguments(content), MESSAGE_CHARACTERS)


def _arguments(content: Content) -> str | None:
    if not isinstance(content.arguments, dict):
        return content.text
    return ", ".join(
        f"{name}: {one_line(str(value), ARGUMENT_CHARACTERS)}" for name, value in content.arguments.items()
    )
