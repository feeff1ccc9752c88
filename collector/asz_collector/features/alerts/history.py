"""The alerts that have fired, as far as a reader may see them."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Literal, NamedTuple
from urllib.parse import quote

from sqlalchemy import ColumnElement, Connection, literal, select, tuple_

from asz_collector.core.clock import rfc3339
from asz_collector.core.keys import SessionKey
from asz_collector.features.alerts.alert import CLEARED, Alert
from asz_collector.features.alerts.types import Alerts, Described, Listed
from asz_collector.queries.lookup import qualified_id
from asz_collector.queries.parameters import Number, Paging
from asz_collector.queries.view import View
from asz_collector.store import bodies
from asz_collector.store.schema.alerts import alerts
from asz_collector.store.schema.base import of_session
from asz_collector.store.schema.structure import sessions
from asz_collector.store.sql import AnyRow

_LATEST_MS = 86_400_000
_BATCH = 20


class _Fired(NamedTuple):
    fired: int
    alert: Listed


def list_alerts(view: View, paging: Paging) -> Alerts:
    """Lists alerts, newest first. A reader sees an alert only if they may see every owner whose sessions it counts."""
    found = islice(_visible(view, (), paging.position(tuple[Number, str]), paging.size + 1), paging.size + 1)
    page, following = paging.page(list(found), lambda last: (last.fired, last.alert["id"]))
    return {"alerts": [it.alert for it in page], "next": following}


def _visible(
    view: View, where: Sequence[ColumnElement[bool]], after: tuple[int, str] | None, batch: int
) -> Iterator[_Fired]:
    order = alerts.c.fired, alerts.c.id
    query = select(alerts).where(view.visible(alerts), *where)
    query = query.order_by(*(it.desc() for it in order)).limit(batch)
    while True:
        older = query.where(tuple_(*order) < tuple_(*map(literal, after))) if after else query
        if not (rows := view.connection.execute(older).all()):
            return
        for row in rows:
            owners = bodies.decode(Alert, row.body).owners
            is_visible = all(view.visibility.includes(SessionKey(owner, row.session)) for owner in owners)
            if is_visible and (alert := described(view.connection, row)):
                listed = Listed(**alert, delivery=_delivery(row), delivery_error=row.error, state=_state(row))
                yield _Fired(row.fired, listed)
        after = rows[-1].fired, rows[-1].id


def latest_alerts(view: View, app: str | None) -> list[Listed]:
    """Returns the two newest current alerts, or with `app` the two newest of those about that app.

    An alert is current while it is open. One that cannot clear is current for a day.
    """
    is_current = (alerts.c.fired >= view.now_ms - _LATEST_MS) | alerts.c.cause.is_not(None), alerts.c.cleared.is_(None)
    found = (it.alert for it in _visible(view, is_current, None, _BATCH))
    current = (it for it in found if it["kind"] != CLEARED)
    return list(islice((it for it in current if app is None or it["details"].get("app") == app), 2))


def described(connection: Connection, row: AnyRow) -> Described | None:
    """Describes an alert. Returns None if it is about a session that has been removed."""
    alert = bodies.decode(Alert, row.body)
    link = alert.link
    if row.session:
        named = select(*sessions.c["owner", "runtime", "native_id"])
        if not (session := connection.execute(named.where(of_session(sessions, SessionKey.in_row(row)))).first()):
            return None
        link = f"/sessions/{quote(qualified_id(session), safe='')}{link}"
    return Described(
        id=alert.id, kind=alert.kind, time=rfc3339(row.fired), text=alert.text, link=link, details=alert.details
    )


def _state(row: AnyRow) -> Literal["open", "cleared"] | None:
    return None if row.cause is None else "cleared" if row.cleared else "open"


def _delivery(row: AnyRow) -> Literal["delivered", "waiting", "retrying", "failed"] | None:
    if row.delivered:
        return "delivered"
    if row.due is None:
        return "failed" if row.error else None
    return "retrying" if row.error else "waiting"
