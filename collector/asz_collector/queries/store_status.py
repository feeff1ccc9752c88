"""Reports the store's progress: what is waiting, what is being upgraded, and what has failed."""

from collections.abc import Iterator

from sqlalchemy import ColumnElement, Connection, func, select

from asz_collector import __version__
from asz_collector.access.visibility import EVERYTHING
from asz_collector.core.clock import now_ms, rfc3339
from asz_collector.core.figures import counted
from asz_collector.evidence import heads
from asz_collector.queries.destinations import destination_states
from asz_collector.queries.types import Json, Upgrade
from asz_collector.queries.view import View
from asz_collector.store import backfill, erasure, faults
from asz_collector.store.schema.base import meta
from asz_collector.store.schema.structure import pending, routes, sessions

LISTED_FAILURES = 20
# Within these limits, what waits in the queue is the ordinary lag of live sessions, and answers do not mention it.
LIVE_LAG_MS = 5000
CHECK_LAG_MS = 60_000
LIVE_SESSIONS = 500

_HAS_FAILED = sessions.c.error.is_not(None)


def status(view: View) -> Json:
    newest = select(*sessions.c["native_id", "runtime", "owner", "error"]).order_by(sessions.c.changed_at.desc())
    count = failed(view)
    failures = (
        view.connection.execute(newest.where(view.visible(sessions), _HAS_FAILED).limit(LISTED_FAILURES))
        if count
        else ()
    )
    return {
        "version": __version__,
        "pending": view.connection.scalar(select(func.count()).select_from(pending).where(view.visible(pending))),
        "upgrade": upgrade(view),
        **maintenance_due(view),
        "forwarding": destination_states(view.connection) if view.visibility == EVERYTHING else [],
        "failed": count,
        "failures": [
            {"id": it.native_id, "runtime": it.runtime, "owner": it.owner or None, "error": it.error} for it in failures
        ],
    }


def incompleteness(view: View) -> str | None:
    """Says in a sentence why answers may be incomplete now. Every answer and every page carries it."""
    causes = [f"{it.task} is failing" for it in faults.current(view.store, view.connection) if it.essential]
    can_wait = not causes
    if backfill.is_unfinished(view.connection):
        causes.append("the local history is only partly read")
    missing, upgrading = _waiting(view)
    if missing:
        causes.append(f"{counted(missing, 'session')} still to be assembled")
    advice = "If no asz is running, `asz collect --once` finishes the work." if causes and can_wait else None
    if upgrading:
        causes.append(f"{counted(upgrading, 'session')} still to be upgraded")
    if count := failed(view):
        causes.append(f"{counted(count, 'session')} could not be assembled")
    if not causes:
        return None
    return f"This answer may be incomplete: {'; '.join(causes)}. {advice or 'Run `asz status` for details.'}"


def _waiting(view: View) -> tuple[int, int]:
    """Counts the queued sessions that are overdue, and those that wait for an upgrade.

    A session's priority is about the time of its newest evidence, so that of a live session is only moments old.
    """
    now, has_news = now_ms(), (pending.c.wanted > 0) & ~pending.c.upgrade
    is_late = has_news & ((pending.c.stale > 0) | (pending.c.priority < now - LIVE_LAG_MS))
    is_unchecked = (pending.c.wanted == 0) & (pending.c.priority < now - CHECK_LAG_MS)
    kinds = (is_late | is_unchecked, has_news, pending.c.upgrade)
    counts = select(*(func.count().filter(it) for it in kinds)).where(view.visible(pending))
    overdue, waiting, upgrading = map(int, view.connection.execute(counts).one())
    return max(overdue, waiting) if overdue or waiting > LIVE_SESSIONS else 0, upgrading


def upgrade(view: View) -> Upgrade | None:
    """Returns the progress of an upgrade. Sessions that are behind show their old results until their turn comes."""
    waiting = select(func.count()).select_from(pending).where(view.visible(pending), pending.c.upgrade)
    if not (behind := view.connection.scalar(waiting)):
        return None
    total = view.connection.scalar(select(func.count()).select_from(sessions).where(view.visible(sessions)))
    return {"behind": behind, "total": total or 0}


def failed(view: View, *conditions: ColumnElement[bool]) -> int:
    """Counts the sessions whose last round failed. Totals include only what was assembled of them before."""
    counted = select(func.count()).select_from(sessions).where(view.visible(sessions), _HAS_FAILED, *conditions)
    return view.connection.scalar(counted) or 0


REMASK_NOTE = "This version finds more secrets. `asz remask` applies its patterns to what was stored before."


def maintenance_due(view: View) -> Json:
    """Returns what needs an operator's attention."""
    return {
        "faults": [{"task": it.task, "reason": it.reason} for it in faults.current(view.store, view.connection)],
        "erasure_owed_since": rfc3339(erasure.pending_since(view.connection)),
        "damaged_sources": heads.count_damaged(view.connection, view.visible(routes)),
        "remask_due": is_remask_due(view.connection),
    }


def is_remask_due(connection: Connection) -> bool:
    """Says whether `asz remask` is due. A migration sets this flag when the patterns change, and `remask` clears it."""
    return connection.scalar(select(meta.c.name).filter_by(name="remask")) is not None


def sentences(found: Json) -> Iterator[str]:
    for fault in found["faults"]:
        yield f"{fault['task'].capitalize()} is failing, and will be tried again: {fault['reason']}."
    if found["erasure_owed_since"]:
        yield "Deleted text is still on disk. Run `asz erase`."
    if count := found["damaged_sources"]:
        yield f"Damaged data in {counted(count, 'source')} is being requested again. `asz verify` lists it."
    if found["remask_due"]:
        yield REMASK_NOTE
