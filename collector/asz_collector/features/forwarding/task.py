"""The background work of forwarding. Each destination has a task of its own, so none waits for another."""

import threading
from collections import Counter
from collections.abc import Callable, Iterator

from asz_agent.logs import log
from asz_collector.core.clock import now_ms
from asz_collector.core.errors import AszError
from asz_collector.core.settings import Settings
from asz_collector.core.settings.forward import Destination
from asz_collector.core.supervisor import Task
from asz_collector.features.forwarding import clients, exposition
from asz_collector.features.forwarding.forwarder import Busy
from asz_collector.features.forwarding.progress import Ledger, mark_configured
from asz_collector.features.forwarding.traces import filters_of, trace_forwarder
from asz_collector.features.forwarding.work_metrics import metrics_counter
from asz_collector.ingest import loops
from asz_collector.store.base import Store

POLL_SECONDS = 1
METRICS_POLL_SECONDS = 5
METRICS_PUSH_SECONDS = 30


def tasks(store: Store, settings: Settings) -> Iterator[Task]:
    if twice := [label for label, times in Counter(it.label for it in settings.forward).items() if times > 1]:
        raise AszError(f"forward: {twice[0]} is listed twice; give each a `name` of its own")
    forwarders = [trace_forwarder(store, settings, it, filters_of(it)) for it in settings.forward if it.traces]
    pushers = [_MetricsPusher(store, it) for it in settings.forward if it.metrics]
    mark_configured(store, [it.ledger for it in forwarders] + [it.ledger for it in pushers])
    yield _task("counting the metrics about the work", metrics_counter(store, settings).run_pass, METRICS_POLL_SECONDS)
    yield from (_task(f"forwarding to {it.ledger.label}", it.run_pass, POLL_SECONDS) for it in forwarders)
    yield from (_task(f"forwarding to {it.ledger.label}", it.push, METRICS_PUSH_SECONDS) for it in pushers)


def _task(name: str, step: Callable[[], bool], pause: float) -> Task:
    """Builds a task from `step`, which returns whether more is waiting.

    A destination's failure goes into its own status.
    """
    failures, reported = 0, ""

    def turn(_: threading.Event) -> float:
        nonlocal failures, reported
        try:
            has_more = step()
        except Busy:
            return pause
        except (clients.Unavailable, clients.Refused) as error:
            if str(error) != reported:
                reported = str(error)
                log.warning("a destination is failing and will be tried again", task=name, reason=reported)
            failures += 1
            return clients.retry_delay(error, failures)
        if failures:
            log.info("a destination works again", task=name)
        failures, reported = 0, ""
        return 0 if has_more else pause

    return Task(name, turn, waits_at_shutdown=False)


class _MetricsPusher:
    def __init__(self, store: Store, destination: Destination) -> None:
        self._store, self._destination, self._store_id = store, destination, loops.store_id(store)
        self.ledger = Ledger(store, f"{destination.label} (metrics)")
        self.ledger.register()

    def push(self) -> bool:
        """Sends the metrics. One collector keeps the lease from push to push, so that points arrive in order."""
        lease_ms = 2000 * METRICS_PUSH_SECONDS
        with self._store.read() as connection:
            request = exposition.otlp_request(connection, self._store_id)
        if not request.resource_metrics[0].scope_metrics[0].metrics or not self.ledger.acquire(lease_ms):
            return False
        try:
            with clients.connect(self._destination) as client:
                client.send(clients.METRICS, request)
        except AszError as error:
            self.ledger.release(error=str(error), error_time=now_ms(), paused=True)
            raise
        self.ledger.acquire(lease_ms, last_sent=now_ms(), paused=False)
        return False
