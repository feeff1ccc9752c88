"""How far the store is with its work: what waits, what is being upgraded, and what has failed."""

from typing import TypedDict

from sqlalchemy import ColumnElement, func, select

from asz_collector import __version__
from asz_collector.queries import debts
from asz_collector.queries.view import Json, View
from asz_collector.store.schema.structure import pending, sessions

LISTED_FAILURES = 20

_HAS_FAILED = sessions.c.error.is_not(None)


class Upgrade(TypedDict):
    behind: int
    total: int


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
        **debts.debts(view),
        "failed": count,
        "failures": [
            {"id": it.native_id, "runtime": it.runtime, "owner": it.owner or None, "error": it.error} for it in failures
        ],
    }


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
