"""How far the store is with its work: what waits, what is being upgraded, and what has failed."""

from collections.abc import Iterator

from sqlalchemy import ColumnElement, Connection, func, select

from asz_collector import __version__
from asz_collector.core.clock import rfc3339
from asz_collector.core.figures import counted
from asz_collector.evidence import heads
from asz_collector.queries.types import Json, Upgrade
from asz_collector.queries.view import View
from asz_collector.store import erasure
from asz_collector.store.schema.base import meta
from asz_collector.store.schema.structure import pending, routes, sessions

LISTED_FAILURES = 20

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
        **debts(view),
        "failed": count,
        "failures": [
            {"id": it.native_id, "runtime": it.runtime, "owner": it.owner or None, "error": it.error} for it in failures
        ],
    }


def incompleteness(view: View) -> str | None:
    """Says in a sentence why answers may lack something now. Every answer and every page carries it."""
    if behind := upgrade(view):
        return f"This answer may be incomplete: asz still has {counted(behind['behind'], 'session')} to upgrade."
    return None


def upgrade(view: View) -> Upgrade | None:
    """Sessions that are behind show their old results until their turn comes."""
    waiting = select(func.count()).select_from(pending).where(view.visible(pending), pending.c.upgrade)
    if not (behind := view.connection.scalar(waiting)):
        return None
    total = view.connection.scalar(select(func.count()).select_from(sessions).where(view.visible(sessions)))
    return {"behind": behind, "total": total or 0}


def failed(view: View, *conditions: ColumnElement[bool]) -> int:
    """The sessions whose last round failed. Totals hold only what was assembled of them before."""
    counted = select(func.count()).select_from(sessions).where(view.visible(sessions), _HAS_FAILED, *conditions)
    return view.connection.scalar(counted) or 0


REMASK_NOTE = "This version finds more secrets. `asz remask` applies its patterns to what was stored before."


def debts(view: View) -> Json:
    return {
        "erasure_owed_since": rfc3339(erasure.owed_since(view.connection)),
        "damaged_sources": heads.count_damaged(view.connection, view.visible(routes)),
        "remask_due": is_remask_due(view.connection),
    }


def is_remask_due(connection: Connection) -> bool:
    """A migration leaves this note when the patterns have changed, and `remask` takes it away."""
    return connection.scalar(select(meta.c.name).filter_by(name="remask")) is not None


def sentences(found: Json) -> Iterator[str]:
    if since := found["erasure_owed_since"]:
        yield f"Erasure is owed since {since}: removed text is still in the store's files. `asz erase` does it."
    if count := found["damaged_sources"]:
        yield f"Damaged, and asked of its agent again: {counted(count, 'source')}. `asz verify` tells which."
    if found["remask_due"]:
        yield REMASK_NOTE
