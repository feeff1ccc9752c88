"""The worker processes of a collector. They start under load and end when it is over."""

import threading
import time
from collections.abc import Callable

from asz_agent.logs import log
from asz_collector.core.keys import SessionKey
from asz_collector.core.supervisor import describe
from asz_collector.pipeline.process import WorkerProcess, how_many
from asz_collector.pipeline.scheduler import Scheduler

# Landings in this process wake the workers. Polling finds those of other processes, and work that one left behind.
POLL_SECONDS = 1.0
# A process ends after a period of this length in which it worked for less than this share of the time.
PERIOD_SECONDS, IDLE_SHARE = 60, 0.05
RESTART_SECONDS = 10


class Wakeup:
    """Wakes every thread that waits for work. A thread that was busy during a notification does not wait."""

    def __init__(self) -> None:
        self._condition, self.count = threading.Condition(), 0

    def notify(self) -> None:
        with self._condition:
            self.count += 1
            self._condition.notify_all()

    def wait(self, seen: int) -> None:
        with self._condition:
            self._condition.wait_for(lambda: self.count != seen, POLL_SECONDS)


class Pool:
    """Each process has a thread here that hands it jobs. What a process leaves undone is still in the queue."""

    def __init__(
        self,
        size: int | None,
        scheduler: Scheduler,
        wakeup: Wakeup,
        prepare: Callable[[WorkerProcess], None],
        work_once: Callable[[WorkerProcess], bool],
    ) -> None:
        self._size = how_many(size)
        self._scheduler, self._wakeup, self._prepare, self._work_once = scheduler, wakeup, prepare, work_once
        self._lock = threading.RLock()
        self._threads: dict[WorkerProcess, threading.Thread] = {}
        self.ready: set[WorkerProcess] = set()
        self._dismissed: set[WorkerProcess] = set()
        self._not_before = 0.0

    def start(self, wanted: int = 1) -> None:
        """Starts processes until `wanted` are running, or as many as the cores allow."""
        with self._lock:
            self._dismissed.clear()
            while len(self._threads) < min(wanted, self._size) and time.monotonic() >= self._not_before:
                try:
                    self.add(WorkerProcess())
                except OSError as error:
                    self._pause_starting(f"cannot start a worker process: {error.strerror}")

    def add(self, process: WorkerProcess) -> None:
        with self._lock:
            self._threads[process] = threading.Thread(target=self._drive, args=(process,), name="worker", daemon=True)
            self._threads[process].start()

    def leaves(self, key: SessionKey) -> bool:
        """Says whether no process has the session in memory."""
        return self._scheduler.worker_of(key) not in self.ready

    def dismiss(self) -> None:
        """Lets each process end as soon as it finds no work."""
        with self._lock:
            self._dismissed = set(self._threads)
        self._wakeup.notify()

    def join(self, *, at_once: bool = False) -> None:
        if at_once:
            self.dismiss()
        with self._lock:
            running = dict(self._threads)
        for process in running if at_once else ():
            process.kill()
        for thread in running.values():
            thread.join()

    def _drive(self, process: WorkerProcess) -> None:
        try:
            self._prepare(process)
            self.ready.add(process)
            while self._work_one_period(process) >= IDLE_SHARE * PERIOD_SECONDS:
                pass
        except Exception as error:
            # If the cause lasts, the pipeline's own worker meets it too, and its supervisor reports it.
            if process not in self._dismissed:
                self._pause_starting(f"a worker process has ended ({describe(error)}); the others take over")
        finally:
            self.ready.discard(process)
            self._scheduler.release(process)
            process.close()
            with self._lock:
                del self._threads[process]
            self._wakeup.notify()

    def _work_one_period(self, process: WorkerProcess) -> float:
        """Returns the seconds that the process worked, or 0 if it was dismissed."""
        end, worked = time.monotonic() + PERIOD_SECONDS, 0.0
        while (began := time.monotonic()) < end:
            seen, is_dismissed = self._wakeup.count, process in self._dismissed
            if self._work_once(process):
                worked += time.monotonic() - began
                continue
            if is_dismissed:
                return 0
            self._wakeup.wait(seen)
        return worked

    def _pause_starting(self, message: str) -> None:
        log.warning(message)
        self._not_before = time.monotonic() + RESTART_SECONDS
