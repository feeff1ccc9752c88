"""Lands what the receivers take, in groups that share one durable commit."""

import asyncio
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TypeVar

from sqlalchemy import Connection

from asz_collector.core.errors import Overloaded, OwnersUnavailable, StoreUnavailable
from asz_collector.core.metrics import Metrics
from asz_collector.ingest.agents import note_statuses
from asz_collector.ingest.landing import Checked, Landing, Telemetry
from asz_collector.store.base import Lock, Store
from asz_collector.store.faults import STORING
from asz_proto.ingest_pb2 import AgentStatus, Receipt

T = TypeVar("T")

# Work on less than this is quicker done on the spot than handed to a thread.
INLINE_BYTES = 16 << 10
# Back-to-back commits of a few lines each would take the interpreter from assembly.
BUSY_COMMIT_SECONDS = 0.2
_SECONDS_PER_SENDER = 0.02
# A request whose owner is locked or out of reach is tried again for this long, within an exporter's 10 seconds.
PATIENCE_SECONDS = 5


@dataclass
class Delivery:
    owner: str
    batches: Sequence[Checked] = ()
    telemetry: Sequence[Telemetry] = ()
    status: AgentStatus | None = None
    receipts: list[Receipt] = field(default_factory=list)
    forgotten: int = 0  # How much of `telemetry` was dropped, because its session was forgotten.
    error: Exception | None = None
    arrived: float = field(default_factory=time.monotonic)


class Lander:
    """Groups requests into commits. What arrives during one commit goes into the next, so a lone sender never waits."""

    def __init__(self, store: Store, landed: Callable[[], None], metrics: Metrics, max_queued_bytes: int) -> None:
        self._store, self._landed, self._metrics = store, landed, metrics
        self._max_queued_bytes, self._queued_bytes = max_queued_bytes, 0
        self._waiting: list[tuple[Delivery, asyncio.Future[None]]] = []
        self._task: asyncio.Task[None] | None = None
        self._writer, self._decoder = ThreadPoolExecutor(1, "land"), ThreadPoolExecutor(1, "decode")
        metrics.queued_bytes.set_function(lambda: self._queued_bytes)

    @contextmanager
    def reserve(self) -> Iterator[Callable[[int], None]]:
        """Reserves memory for a request, which reports each piece that it reads and is refused once
        there is no room.
        """
        held = 0

        def take(size: int) -> None:
            nonlocal held
            if self._queued_bytes > held and self._queued_bytes + size > self._max_queued_bytes:
                raise Overloaded("the collector is busy; send this again shortly")
            held += size
            self._queued_bytes += size

        try:
            yield take
        finally:
            self._queued_bytes -= held

    async def decode(self, size: int, work: Callable[[], T]) -> T:
        """Keeps the work on `size` bytes of a request off the event loop."""
        return work() if size < INLINE_BYTES else await asyncio.get_running_loop().run_in_executor(self._decoder, work)

    async def land(self, delivery: Delivery) -> list[Receipt]:
        done: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._waiting.append((delivery, done))
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._land_waiting())
        # A caller that hangs up still holds its room until its data has left memory.
        try:
            await asyncio.shield(done)
        except asyncio.CancelledError:
            await done
            raise
        if delivery.error is not None:
            raise delivery.error
        return delivery.receipts

    def close(self) -> None:
        self._decoder.shutdown()
        self._writer.shutdown()

    async def _land_waiting(self) -> None:
        while self._waiting:
            group, self._waiting = self._waiting, []
            began = time.monotonic()
            await asyncio.get_running_loop().run_in_executor(self._writer, self._commit, [it for it, _ in group])
            postponed = []
            for delivery, done in group:
                if isinstance(delivery.error, OwnersUnavailable) and began < delivery.arrived + PATIENCE_SECONDS:
                    postponed.append((delivery, done))
                elif not done.done():
                    done.set_result(None)
            self._waiting[:0] = postponed
            if len(group) > 1 or postponed:
                await asyncio.sleep(
                    began + min(len(group) * _SECONDS_PER_SENDER, BUSY_COMMIT_SECONDS) - time.monotonic()
                )

    def _commit(self, group: list[Delivery]) -> None:
        owners, began = {delivery.owner for delivery in group}, time.monotonic()
        for delivery in group:
            delivery.error = None
        try:
            with self._store.write_promptly(owners, locks=[Lock.EVIDENCE]) as connection:
                self._write(connection, group)
        except OwnersUnavailable as error:
            for delivery in group:
                delivery.error = error
            if error.owners and (others := [it for it in group if it.owner not in error.owners]):
                self._commit(others)
        except Exception as error:
            if isinstance(error, StoreUnavailable):
                self._store.faults.report(STORING, error, essential=True)
            for delivery in group:
                if len(group) == 1 or isinstance(error, StoreUnavailable):
                    delivery.error = error
                else:
                    self._commit([delivery])  # One request's fault must not fail the rest of its group.
        else:
            # A heartbeat alone can fit on a disk that takes no data.
            if any(it.batches or it.telemetry for it in group):
                self._store.faults.clear(STORING)
            self._metrics.landing_seconds.observe(time.monotonic() - began)
            self._landed()

    def _write(self, connection: Connection, group: list[Delivery]) -> None:
        store = self._store
        if batches := [(it.owner, batch) for it in group for batch in it.batches]:
            receipts = iter(Landing(store, connection).batches(batches))
            for delivery in group:
                delivery.receipts = [next(receipts) for _ in delivery.batches]
        for owner in {it.owner for it in group if it.telemetry}:
            own = [it for it in group if it.owner == owner]
            refused = Landing(store, connection).telemetry(owner, [message for it in own for message in it.telemetry])
            for delivery in own if refused else ():
                delivery.forgotten = sum((message.kind, message.name) in refused for message in delivery.telemetry)
        note_statuses(store, connection, [(it.owner, it.status) for it in group if it.status])
