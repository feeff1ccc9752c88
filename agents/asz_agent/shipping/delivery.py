"""Sends the spool to the collector, one call at a time, while reading goes on."""

import functools
import itertools
import random
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future
from typing import Any, NamedTuple, TypeVar

from asz_agent.problems import Problems
from asz_agent.reading.cursor import Name
from asz_agent.shipping.receipts import Reconciler
from asz_agent.shipping.spool import Key, Spool, Spooled
from asz_agent.sink import Sink, Unavailable
from asz_proto.ingest_pb2 import AgentStatus, Receipt, SyncResponse

T = TypeVar("T")

# The source bytes in one call. A call is one commit, so a backfill wants it large and a live line wants it small.
CALL_BYTES = 4 << 20
_LIVE_CALL_BYTES = 512 << 10
_COST_OF_A_BATCH = 2 << 10
_HEARTBEAT_SECONDS = 30
# A collector can be restored from a backup between two calls.
_SYNC_SECONDS = 900
_FIRST_RETRY_SECONDS = 0.25
_LAST_RETRY_SECONDS = 15


class _Call(NamedTuple):
    future: Future[Any]
    apply: Callable[[Any], None]  # Acts on the answer.


class Delivery:
    """Sends batches and retries failed calls. The calls run on the executor, and all else on the caller's thread."""

    def __init__(
        self,
        sink: Sink,
        executor: Executor,
        spool: Spool,
        reconciler: Reconciler,
        problems: Problems,
        *,
        status: Callable[[], AgentStatus],
        wake: Callable[[], None],
    ) -> None:
        self._sink, self._executor, self._spool = sink, executor, spool
        self._reconciler, self._problems = reconciler, problems
        self._status, self._wake = status, wake
        self._call: _Call | None = None
        self._live: set[Name] = set()
        self._sync_at = self._retry_at = self._heartbeat_at = 0.0
        self.has_tried = False
        self.failures = 0
        self.last_failure = ""
        self.last_contact: float | None = None

    @property
    def is_idle(self) -> bool:
        """Says whether everything is acknowledged and the collector has the final status."""
        return not (self._call or self._spool.waiting or self._spool.lost_batches or self.failures) and self.has_tried

    @property
    def is_free(self) -> bool:
        """Says whether a call could start at once."""
        return not self._call and not self.failures

    def prioritize(self, names: Iterable[Name]) -> None:
        self._live.update(names)

    def retry_now(self) -> None:
        """Ends the back-off, and starts counting failures anew."""
        self._retry_at, self.failures = 0, min(self.failures, 1)

    def receive(self) -> None:
        """Acts on the answer to the last call, if it has come."""
        if not self._call or not self._call.future.done():
            return
        (future, apply), self._call = self._call, None
        self.has_tried = True
        try:
            answer = future.result()
        except Unavailable as error:
            self._back_off(str(error))
            return
        self.last_contact = time.time()
        apply(answer)

    def send(self, *, more_is_coming: bool) -> None:
        """Starts the next call, if one is due. With `more_is_coming`, a backfill waits until it fills a call."""
        now = time.monotonic()
        if self._call or now < self._retry_at:
            return
        if now >= self._sync_at or self._spool.lost_batches:
            self._spool.lost_batches = False
            host = self._status().host
            self._start(lambda: SyncResponse(sources=self._sink.sync(host)), self._synced)
        elif self._spool.waiting:
            if self._live or not more_is_coming or self._spool.source_bytes >= CALL_BYTES:
                self._ship(self._next_batches())
        elif now >= self._heartbeat_at:
            self._ship([])

    def _ship(self, sent: list[Spooled]) -> None:
        status = self._status()
        batches = [spooled.batch for spooled in sent]
        for batch in batches:
            # The status is stored with these batches, so it leaves them out.
            status.lag_bytes -= batch.length
            status.spool_bytes = max(status.spool_bytes - batch.ByteSize(), 0)
            batch.source.host = status.host
        self._heartbeat_at = time.monotonic() + _HEARTBEAT_SECONDS
        self._start(lambda: self._sink.ship(batches, status), functools.partial(self._shipped, sent))

    def _start(self, call: Callable[[], T], apply: Callable[[T], None]) -> None:
        future = self._executor.submit(call)
        self._call = _Call(future, apply)
        future.add_done_callback(lambda _: self._wake())

    def _synced(self, answer: SyncResponse) -> None:
        self._reconciler.apply_states(answer.sources)
        self._sync_at = time.monotonic() + _SYNC_SECONDS
        self._report_status_soon()

    def _shipped(self, sent: list[Spooled], receipts: Sequence[Receipt]) -> None:
        self._reconciler.apply_receipts(sent, receipts)
        if self.failures:
            self.failures = 0
            self._problems.clear("collector")
            self._report_status_soon()

    def _report_status_soon(self) -> None:
        self._heartbeat_at = 0

    def _back_off(self, reason: str) -> None:
        self._problems.report("collector", reason)
        delay = min(_FIRST_RETRY_SECONDS * 2 ** min(self.failures, 16), _LAST_RETRY_SECONDS)
        self._retry_at = time.monotonic() + delay * random.uniform(0.5, 1)
        self._sync_at = 0
        self.failures += 1
        self.last_failure = reason

    def _next_batches(self) -> list[Spooled]:
        """Chooses the next call's batches.

        Live sources go first, in a small call. Each failure halves the size, in case the link is slow.
        """
        live = [(name, copy) for name, copy in self._spool.waiting if name in self._live] if self._live else []
        self._live.clear()
        urgent = [spooled for key in live for spooled in self._take([key], _LIVE_CALL_BYTES)]
        halvings = min(self.failures, 8)
        budget = (_LIVE_CALL_BYTES if live else CALL_BYTES) >> halvings
        rest = self._take([key for key in self._spool.waiting if key not in live], budget)
        return list(_within(itertools.chain(urgent, rest), CALL_BYTES >> halvings))

    def _take(self, keys: list[Key], budget: int) -> Iterator[Spooled]:
        # A later generation waits for a later call: it would be stored even if the one before it were not.
        return _within(itertools.chain.from_iterable(map(self._spool.oldest_generation, keys)), budget)


def _within(candidates: Iterable[Spooled], budget: int) -> Iterator[Spooled]:
    for spooled in candidates:
        yield spooled
        budget -= _COST_OF_A_BATCH + (0 if spooled.batch.gap else spooled.batch.length)
        if budget <= 0:
            return
