"""Records new alerts and clears old ones. The store decides which collector does, so each happens once."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace
from sqlalchemy import Connection, select

from asz_assembler.model import stable_id
from asz_collector.core.settings.alerts import AlertRule
from asz_collector.features.alerts.alert import CLEARED, Alert
from asz_collector.features.alerts.breaches import breaches
from asz_collector.features.alerts.conditions import cleared_text, conditions, rule_key
from asz_collector.store import bodies
from asz_collector.store.base import Store
from asz_collector.store.schema.alerts import alerts
from asz_collector.store.sql import AnyRow, select_in

# Longer than a budget's period, or its alert would fire again.
KEPT_MS = 90 * 86_400_000


class _New(NamedTuple):
    alert: Alert
    cause: str | None = None


def fire(
    store: Store, rules: Sequence[AlertRule], now: int, *, for_webhook: bool, paused: Sequence[AlertRule] = ()
) -> None:
    """Opens and clears alerts. Those of `paused` rules stay open, and those of deleted rules close with no message."""
    with store.read() as connection:
        episodes = connection.execute(select(alerts).where(alerts.c.cause.is_not(None))).all()
        current = conditions(connection, rules, now)
        lasting, paused_keys = {it.cause for it in current}, set(map(rule_key, paused))
        still_open = [row for row in episodes if row.cleared is None]
        ended = [row for row in still_open if row.cause not in lasting and _rule_of(row) not in paused_keys]
        open_causes, last_cleared = {row.cause for row in still_open}, _last_cleared(episodes)
        new = [_New(alert) for alert in breaches(connection, rules, now)]
        for cause, is_breached, make_alert in current:
            if is_breached and cause not in open_causes:
                # Collectors that see the same earlier alerts compute the same id.
                alert = make_alert()
                new.append(_New(replace(alert, id=alert.id or stable_id(f"{cause} {last_cleared.get(cause)}")), cause))
        new += map(_New, _cleared_messages(connection, rules, ended, now))
        by_id = {it.alert.id: it for it in new}
        known = select_in(connection, lambda some: select(alerts.c.id).where(alerts.c.id.in_(some)), by_id)
        unknown = sorted(by_id.keys() - {row.id for row in known})
    due = now if for_webhook else None
    rows = [
        (alert.id, now, alert.owners[0], alert.session, bodies.encode(alert), 0, due, None, None, cause, None)
        for alert, cause in map(by_id.__getitem__, unknown)
    ]
    if rows or ended:
        with store.write() as connection:
            # Another collector may have been first, and then its row stays as it is.
            store.put(connection, alerts, rows, update="fired = alerts.fired")
            is_ended = alerts.c.id.in_([row.id for row in ended]), alerts.c.cleared.is_(None)
            connection.execute(alerts.update().where(*is_ended).values(cleared=now))
            connection.execute(alerts.delete().where(alerts.c.fired < now - KEPT_MS))


def _rule_of(row: AnyRow) -> str:
    return str(row.cause).partition(":")[0]


def _last_cleared(episodes: Sequence[AnyRow]) -> dict[str, str]:
    """Returns, by cause, the id of the alert that cleared last."""
    return {row.cause: row.id for row in sorted((it for it in episodes if it.cleared), key=lambda it: it.cleared)}


def _cleared_messages(
    connection: Connection, rules: Sequence[AlertRule], ended: Sequence[AnyRow], now: int
) -> Iterator[Alert]:
    by_key = {rule_key(rule): rule for rule in rules}
    for row in ended:
        if rule := by_key.get(_rule_of(row)):
            alert = bodies.decode(Alert, row.body)
            text, count = cleared_text(connection, rule, alert, row.fired, now)
            names = {key: value for key, value in alert.details.items() if key in ("owner", "app", "node", "host")}
            details = {**names, "clears": row.id, "count": count}
            yield replace(alert, id=stable_id(f"{CLEARED} {row.id}"), kind=CLEARED, text=text, details=details)
