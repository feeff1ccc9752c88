"""Works off the queue: in this process, and under load in a pool of others."""

import threading
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Self

from asz_agent.logs import log
from asz_collector.core.clock import now_ms
from asz_collector.core.errors import StoreError
from asz_collector.core.keys import SessionKey
from asz_collector.core.settings import Settings
from asz_collector.pipeline import upgrading
from asz_collector.pipeline.board import Board
from asz_collector.pipeline.pool import POLL_SECONDS, Bell, Pool
from asz_collector.pipeline.process import WorkerProcess
from asz_collector.pipeline.rounds import Round
from asz_collector.pipeline.versions import derivation
from asz_collector.pipeline.working import HURRIED_JOBS, Worker
from asz_collector.projections.registry import PROJECTIONS
from asz_collector.projections.rules import Rules
from asz_collector.store import queue
from asz_collector.store.base import Store
from asz_collector.store.queue import Job

__all__ = ["BUSY_JOBS", "HURRIED_JOBS", "Pipeline"]

# So many waiting sessions start one more worker process.
BUSY_JOBS = 32
UPKEEP_SECONDS = 60

Listener = Callable[[Sequence[Round]], None]


class Pipeline:
    """As a context manager it works in the background. Otherwise `drain` does the work in the caller's thread."""

    def __init__(
        self,
        store: Store,
        settings: Settings,
        claim: Callable[[SessionKey], bool] | None = None,
        *,
        apply_rules: bool = True,
    ) -> None:
        """With `apply_rules`, those of `settings` become the store's, and all that is behind is derived again.

        Without, it derives by the stored rules, and only what has changed.
        """
        self.store, self.rules = store, Rules(settings)
        if apply_rules:
            upgrading.apply_rules(store, self.rules)
        else:
            self.rules = upgrading.rules_in_force(store, self.rules)
        self.listeners: list[Listener] = []  # Called from a working thread, after each commit.
        self._settings, self._upgrades, self._version = settings, apply_rules, derivation(self.rules).version
        self._claim = claim or (lambda _: True)
        self._worker, self._board, self._bell = Worker(store, self.rules), Board(), Bell()
        self.pool = Pool(settings.workers, self._board, self._bell, self._prepare, self._delegate_once)
        self._is_backfill = False
        self._stopping, self._announcing = threading.Event(), threading.Lock()
        self._thread = threading.Thread(target=self._run, name="assemble", daemon=True)

    def wake(self) -> None:
        self._bell.ring()

    def drain(self) -> None:
        """Returns when the queue holds nothing that this process may take."""
        while self.work_once():
            pass

    def use_second_core(self, processes: int = 1) -> None:
        """For a backfill, in which this process works beside the pool."""
        self._is_backfill = True
        self.pool.start(processes)

    def finish(self) -> None:
        """Drains the queue when no more is coming, and waits for the pool's share."""
        while True:
            heard, was_clear = self._bell.rings, self._board.is_clear
            if self.work_once():
                continue
            if was_clear and self._board.is_clear:
                break
            self._bell.ring()
            self._bell.wait(heard + 1)
        self.pool.join(at_once=True)
        self.drain()
        self._tidy()

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self.wake()
        self._thread.join()
        self.pool.join(at_once=True)

    def work_once(self, *, patient: bool = False) -> bool:
        """A `patient` caller will call again, so checks can be put off while many sessions wait."""
        with self._board.taking(self._worker, self._source(patient), len(self.pool.ready) + 1) as jobs:
            self._grow(patient)
            self._announce(self._worker.do(jobs, self._board.load if patient else None, self._takes))
        return bool(jobs)

    def _delegate_once(self, process: WorkerProcess) -> bool:
        in_background = self._thread.is_alive()
        workers = len(self.pool.ready) + (self._works_beside_pool or not in_background)
        with self._board.taking(process, self._source(in_background), workers) as jobs:
            self._grow(in_background)
            if jobs:
                self._announce(process.do(jobs, self._board.load if in_background else None))
        if jobs:
            self._bell.ring()
        return bool(jobs)

    def _source(self, may_put_off: bool) -> Callable[[int], list[Job]]:
        def take(limit: int) -> list[Job]:
            jobs = queue.take(
                self.store, limit, patient=may_put_off, version=self._version, with_upgrades=self._upgrades
            )
            return [job for job in jobs if self._takes(job.key)]

        return take

    def _takes(self, key: SessionKey) -> bool:
        return not self._stopping.is_set() and self._claim(key)

    def _grow(self, in_background: bool) -> None:
        if in_background and self._thread.is_alive() and self._board.load >= BUSY_JOBS:
            self.pool.start(self._board.load // BUSY_JOBS)

    def _prepare(self, process: WorkerProcess) -> None:
        process.open(self.store.location, self._settings.log_level, self.rules.text, PROJECTIONS)

    def _announce(self, commits: Iterable[list[Round]]) -> None:
        for written in commits:
            with self._announcing:
                for listener in self.listeners:
                    listener(written)

    @property
    def _works_beside_pool(self) -> bool:
        """Only in a backfill or a flood of new sessions. Otherwise this interpreter is left to the requests."""
        return self._is_backfill or self._board.newcomers >= BUSY_JOBS

    def _run(self) -> None:
        looked_ms, upkeep_at = now_ms(), time.monotonic()
        while not self._stopping.is_set():
            heard = self._bell.rings
            try:
                if self.pool.ready and not self._works_beside_pool:
                    self._board.release(self._worker)
                    self._worker.expire()
                elif self.work_once(patient=True):
                    continue
                self._is_backfill = self._is_backfill and not (self.pool.ready and self._board.is_clear)
                if self._upgrades and time.monotonic() >= upkeep_at:
                    since, looked_ms, upkeep_at = looked_ms, now_ms(), time.monotonic() + UPKEEP_SECONDS
                    upgrading.catch_stragglers(self.store, since - 1000 * UPKEEP_SECONDS)
                    self._tidy()
            except StoreError as error:
                log.warning("assembly waits", reason=str(error))
                self._stopping.wait(POLL_SECONDS)
            self._bell.wait(heard)

    def _tidy(self) -> None:
        with self.store.read() as connection:
            is_done = self._upgrades and not queue.length(connection)
        for projection in PROJECTIONS if is_done else ():
            projection.tidy(self.store)
