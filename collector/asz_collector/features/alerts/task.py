"""Fires alerts and delivers them. The store decides who does, so any number of collectors may run this."""

import asyncio
import html
import threading
import time
from collections.abc import Iterator
from urllib.parse import urlsplit

import aiohttp
from sqlalchemy import select

from asz_agent.logs import log
from asz_collector.core.clock import now_ms, rfc3339
from asz_collector.core.errors import AszError, BadRequest, StoreError
from asz_collector.core.settings import Settings, is_loopback
from asz_collector.core.settings.alerts import Webhook
from asz_collector.core.supervisor import Task
from asz_collector.features.alerts.firing import fire
from asz_collector.features.alerts.history import described
from asz_collector.features.alerts.types import Described
from asz_collector.store.base import Store
from asz_collector.store.schema.alerts import alerts
from asz_collector.store.sql import AnyRow

RETRY_FOR_MS = 3 * 86_400_000
_TIMEOUT_SECONDS = 10
_LEASE_MS = 60_000
_MAX_PAUSE_MS = 3_600_000
# While the collector was down no agent could report, so they get this long to come back.
_GRACE_SECONDS = 90


def tasks(store: Store, settings: Settings) -> Iterator[Task]:
    store_up_since = time.monotonic()

    def turn(_: threading.Event) -> float:
        nonlocal store_up_since
        is_grace_over = time.monotonic() - store_up_since > _GRACE_SECONDS
        try:
            paused = [rule for rule in settings.alerts if rule.silent and not is_grace_over]
            rules = [rule for rule in settings.alerts if rule not in paused]
            fire(store, rules, now_ms(), for_webhook=settings.alert_webhook is not None, paused=paused)
            asyncio.run(deliver(store, settings))
        except StoreError:
            store_up_since = time.monotonic()
            raise
        return settings.alert_interval

    if settings.alerts or settings.alert_webhook:
        yield Task("alerting", turn, retry_seconds=min(settings.alert_interval, 5), waits_at_shutdown=False)


async def deliver(store: Store, settings: Settings) -> None:
    """Delivers the waiting alerts, oldest first. After a failure the others wait for the next round."""
    while settings.alert_webhook and (claimed := await asyncio.to_thread(_claim, store)):
        row, alert = claimed
        error = await post(settings.alert_webhook, payload(settings, alert)) if alert else "its session is gone"
        await asyncio.to_thread(_record_attempt, store, row, error, round(settings.alert_interval * 1000))
        if alert and error:
            log.warning("an alert was not delivered", alert=row.id, reason=error)
            return


def payload(settings: Settings, alert: Described) -> dict[str, object]:
    """Builds the webhook's body.

    Slack shows `text`, in which `<` would begin a mention or a link, and ignores the rest.
    """
    link = settings.site + alert["link"]
    return {"text": f"{html.escape(alert['text'], quote=False)} {link}", "alert": {**alert, "link": link}}


async def post(webhook: Webhook, body: dict[str, object]) -> str | None:
    """Posts to the webhook. Returns why it failed, in words that do not include its address."""
    timeout = aiohttp.ClientTimeout(_TIMEOUT_SECONDS)
    uses_proxy = not is_loopback(urlsplit(webhook.url).hostname or "")
    try:
        async with (
            aiohttp.ClientSession(timeout=timeout, trust_env=uses_proxy) as client,
            client.post(webhook.url, json=body, allow_redirects=False) as response,
        ):
            return None if response.status // 100 == 2 else f"the webhook answered {response.status}"
    except TimeoutError:
        return f"the webhook gave no answer in {_TIMEOUT_SECONDS} s"
    except (aiohttp.ClientError, ValueError) as error:
        return f"the webhook cannot be reached ({type(error).__name__})"


def _claim(store: Store) -> tuple[AnyRow, Described | None] | None:
    """Claims the next alert to deliver. If this collector dies, another takes the claim when the lease is over."""
    while True:
        now = now_ms()
        oldest = select(alerts).where(alerts.c.due <= now).order_by(alerts.c.due, alerts.c.fired).limit(1)
        with store.read() as connection:
            if not (row := connection.execute(oldest).first()):
                return None
            alert = described(connection, row)
        unclaimed = alerts.update().where(alerts.c.id == row.id, alerts.c.due == row.due)
        with store.write() as connection:
            if connection.execute(unclaimed.values(due=now + _LEASE_MS, attempts=row.attempts + 1)).rowcount:
                return row, alert


def _record_attempt(store: Store, row: AnyRow, error: str | None, first_pause_ms: int) -> None:
    now = now_ms()
    again = now + min(first_pause_ms << min(row.attempts, 30), _MAX_PAUSE_MS)
    due = again if error and again < row.fired + RETRY_FOR_MS else None
    with store.write() as connection:
        this = alerts.update().where(alerts.c.id == row.id)
        connection.execute(this.values(due=due, error=error, delivered=None if error else now))


def send_test(settings: Settings) -> None:
    if settings.alert_webhook is None:
        raise BadRequest("there is no webhook; set `alert_webhook` or ASZ_ALERT_WEBHOOK")
    text = "This is a test of asz's alerts."
    alert = Described(id="test", kind="test", time=rfc3339(now_ms()), text=text, link="/alerts", details={})
    if error := asyncio.run(post(settings.alert_webhook, payload(settings, alert))):
        raise AszError(error)
