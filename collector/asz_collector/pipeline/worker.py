"""The pipeline assembles the queued sessions: in this process, and under load in a pool of worker processes too."""

import threading
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Self

from asz_collector.core.clock import now_ms
from asz_collector.core.keys import SessionKey
from asz_collector.core.settings import Settings
from asz_collector.core.supervisor import Supervisor, Task
from asz_collector.pipeline import upgrading
from asz_collector.pipeline.pool import Pool, Wakeup
from asz_collector.pipeline.process import WorkerProcess
from asz_collector.pipeline.rounds import Round
from asz_collector.pipeline.scheduler import Scheduler
from asz_collector.pipeline.versions import derivation
from asz_collector.pipeline.working import Worker
from asz_collector.projections.registry import PROJECTIONS
from asz_collector.projections.rules import Rules
from asz_collector.store import faults, queue
from asz_collector.store.base import Store
from asz_collector.store.queue import Job

# One more worker process starts for each multiple of this many waiting sessions.
BUSY_JOBS = 32
UPKEEP_SECONDS = 60
_LEASE_POLL_SECONDS = 0.25

Listener = Callable[[Sequence[Round]], None]


class Pipeline:
    """As a context manager, a pipeline works in the background. Otherwise `drain` works in the calling thread."""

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
        self._worker, self._scheduler, self._wakeup = Worker(store, self.rules), Scheduler(), Wakeup()
        self.pool = Pool(settings.workers, self._scheduler, self._wakeup, self._prepare, self._delegate_once)
        self._is_backfill = False
        self._is_in_background, self._announcing = False, threading.Lock()
        self._upkeep_ms = now_ms()
        tasks = [Task("assembly", self._assemble, retry_seconds=0.5, essential=True), faults.publishing_task(store)]
        tasks += [Task("index maintenance", self._maintain)] if apply_rules else []
        self._supervisor = Supervisor(store.faults, tasks)

    def wake(self) -> None:
        self._wakeup.notify()

    def drain(self) -> None:
        """Works until the queue holds nothing that this process may take."""
        while self.work_once():
            pass

    def use_second_core(self, processes: int = 1) -> None:
        """Starts worker processes for a backfill, in which this process works beside them."""
        self._is_backfill = True
        self.pool.start(processes)

    def finish(self) -> None:
        """Drains the queue when no more is coming, and waits for the pool's share."""
        while True:
            seen, was_empty = self._wakeup.count, self._scheduler.is_empty
            if self.work_once():
                continue
            if was_empty and self._scheduler.is_empty:
                break
            self._wakeup.notify()
            self._wakeup.wait(seen + 1)
        self.pool.join(at_once=True)
        self.drain()
        self._await_leased_jobs()
        self._tidy()

    def _await_leased_jobs(self) -> None:
        """Waits until other processes finish the jobs that they hold, or takes them over when the leases end."""
        deadline = time.monotonic() + self.store.lease_seconds + 1
        held = queue.leased(self.store, self._version, with_upgrades=self._upgrades)
        while held and time.monotonic() < deadline:
            time.sleep(_LEASE_POLL_SECONDS)
            self.drain()
            held = queue.refreshed(self.store, held)

    def __enter__(self) -> Self:
        self._is_in_background = True
        self._supervisor.__enter__()
        return self

    def __exit__(self, *_: object) -> None:
        self._supervisor.stopping.set()
        self.wake()
        self._supervisor.__exit__()
        self._is_in_background = False
        self.pool.join(at_once=True)

    def work_once(self, *, patient: bool = False) -> bool:
        """Does one batch of jobs.

        A `patient` caller will call again, so checks can be put off while many sessions wait.
        """
        with self._scheduler.taking(self._worker, self._source(patient), len(self.pool.ready) + 1) as jobs:
            self._grow(patient)
            self._announce(self._worker.do(jobs, self._scheduler.load if patient else None, self._takes))
        return bool(jobs)

    def _delegate_once(self, process: WorkerProcess) -> bool:
        in_background = self._is_in_background
        workers = len(self.pool.ready) + (self._works_beside_pool or not in_background)
        with self._scheduler.taking(process, self._source(in_background), workers) as jobs:
            self._grow(in_background)
            if jobs:
                self._announce(process.do(jobs, self._scheduler.load if in_background else None))
        if jobs:
            self._wakeup.notify()
        return bool(jobs)

    def _source(self, may_put_off: bool) -> Callable[[int], list[Job]]:
        def take(limit: int) -> list[Job]:
            jobs = queue.take(
                self.store, limit, patient=may_put_off, version=self._version, with_upgrades=self._upgrades
            )
            return [job for job in jobs if self._takes(job.key)]

        return take

    def _takes(self, key: SessionKey) -> bool:
        return not self._supervisor.stopping.is_set() and self._claim(key)

    def _grow(self, in_background: bool) -> None:
        if in_background and self._is_in_background and self._scheduler.load >= BUSY_JOBS:
            self.pool.start(self._scheduler.load // BUSY_JOBS)

    def _prepare(self, process: WorkerProcess) -> None:
        process.open(self.store.location, self._settings.log_level, self.rules.text, PROJECTIONS)

    def _announce(self, commits: Iterable[list[Round]]) -> None:
        for written in commits:
            with self._announcing:
                for listener in self.listeners:
                    listener(written)

    @property
    def _works_beside_pool(self) -> bool:
        """Says whether this process assembles too, as in a backfill or a flood of new sessions.

        Otherwise it serves requests.
        """
        return self._is_backfill or self._scheduler.new_sessions >= BUSY_JOBS

    def _assemble(self, stopping: threading.Event) -> float:
        seen = self._wakeup.count
        if self.pool.ready and not self._works_beside_pool:
            self._scheduler.release(self._worker)
            self._worker.expire()
        elif self.work_once(patient=True):
            return 0
        self._is_backfill = self._is_backfill and not (self.pool.ready and self._scheduler.is_empty)
        if not stopping.is_set():
            self._wakeup.wait(seen)
        return 0

    def _maintain(self, _: threading.Event) -> float:
        began_ms = now_ms()
        upgrading.catch_stragglers(self.store, self._upkeep_ms - 1000 * UPKEEP_SECONDS)
        self._upkeep_ms = began_ms
        # After a start the queue is seldom empty at once, and tidying should not then wait for a whole period.
        return UPKEEP_SECONDS if self._tidy() else UPKEEP_SECONDS / 12

    def _tidy(self) -> bool:
        """Tidies the store. While sessions are waiting, it does nothing and returns False."""
        with self.store.read() as connection:
            is_done = self._upgrades and not queue.length(connection)
        for projection in PROJECTIONS if is_done else ():
            projection.tidy(self.store)
        return is_done
