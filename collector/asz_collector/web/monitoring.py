"""The routes for monitoring the collector: health checks, metrics and live events."""

import asyncio
from typing import NotRequired, TypedDict

import msgspec
from aiohttp import web
from prometheus_client import generate_latest
from sqlalchemy import select

from asz_collector.access.tokens import Scope
from asz_collector.core.errors import Forbidden, StoreUnavailable
from asz_collector.core.metrics import last_contacts
from asz_collector.features.forwarding.exposition import StoredMetrics
from asz_collector.queries.live_updates import Change
from asz_collector.store import queue
from asz_collector.store.schema.access import agents
from asz_collector.store.schema.base import meta
from asz_collector.web.routing import JSON, Call, Routes

# Also the longest that a stream stays open, and silent, after its access was ended elsewhere.
KEEP_ALIVE_SECONDS = 5

routes = Routes(JSON)


class Health(TypedDict):
    status: str
    failing: NotRequired[list[str]]  # Background work that is failing, and that the collector can do without.


@routes.on("/healthz", scope=None)
async def get_health(call: Call) -> Health:
    """Says whether the process is running."""
    return {"status": "ok"}


@routes.on("/readyz", scope=None)
def get_readiness(call: Call) -> Health:
    """Says whether the collector can accept data.

    The status is 503 while its store is unreachable, it cannot store or assemble, or it is stopping.
    """
    if call.services.draining:
        raise StoreUnavailable("the collector is stopping")
    try:
        call.view.connection.execute(select(meta.c.name).limit(1))
    except StoreUnavailable:
        # The caller has no token, so the store is not named.
        raise StoreUnavailable("the store is unreachable") from None
    # Another collector's fault must not take this one out of service. The caller has no token, so causes are left out.
    faults = call.services.store.faults.current()
    if essential := [it.task for it in faults if it.essential]:
        raise StoreUnavailable(f"failing: {', '.join(essential)}; `asz status` or the collector's log says why")
    return {"status": "ready", "failing": [it.task for it in faults]} if faults else {"status": "ready"}


@routes.on("/metrics", scope=Scope.METRICS, media_type="text/plain")
def get_metrics(call: Call) -> web.Response:
    """Returns Prometheus metrics.

    They cover every owner, so the token must have the scope `metrics` or see every session.
    """
    if call.caller.may(Scope.READ) and call.caller.sees is not None:
        raise Forbidden("this needs a token of scope metrics, or one that sees every owner's sessions")
    metrics, connection = call.services.metrics, call.view.connection
    metrics.pending.set(queue.length(connection, with_unchecked=False))
    reports = connection.execute(select(*agents.c["owner", "host", "lag_bytes", "last_contact"])).all()
    metrics.lag_bytes.set(sum(it.lag_bytes for it in reports))
    contacts = last_contacts((it.owner, it.host, it.last_contact) for it in reports)
    body = generate_latest(metrics.registry) + generate_latest(contacts) + generate_latest(StoredMetrics(connection))
    return web.Response(body=body, headers={"Content-Type": "text/plain; version=0.0.4"})


@routes.on("/api/events", media_type="text/event-stream")
async def get_events(call: Call) -> web.StreamResponse:
    """Streams server-sent events that name the changed sessions.

    Last-Event-ID catches up after a dropped connection.
    """
    services, last = call.services, call.request.headers.get("Last-Event-ID", "")
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream", "X-Accel-Buffering": "no"})
    with services.changes.subscribe(call.caller.visibility) as subscription:
        await response.prepare(call.request)
        await response.write(b"retry: 1000\n\n")
        if last.isascii() and last.isdecimal() and len(last) < 18:
            subscription.add(await asyncio.to_thread(services.changes.since, int(last), call.caller.visibility))
        while not services.draining:
            changes = await subscription.take(KEEP_ALIVE_SECONDS)
            if not (caller := await services.gate.again(call.caller)):
                break
            subscription.visibility = caller.visibility
            changes = [it for it in changes if it.is_in(caller.visibility)]
            await response.write(_event(changes) if changes else b":\n\n")
    return response


def _event(changes: list[Change]) -> bytes:
    named = [
        {"id": it.id, "runtime": it.runtime, "owner": it.owner or None, "revision": f"{it.revision:x}"}
        for it in changes
    ]
    return b"id: %d\ndata: %b\n\n" % (max(it.time for it in changes), msgspec.json.encode({"sessions": named}))
