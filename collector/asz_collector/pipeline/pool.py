"""The worker processes of a collector. They start under load and end when it is over."""

import threading
import time
from collections.abc import Callable

from asz_agent.logs import log
from asz_collector.core.errors import StoreError
from asz_collector.core.keys import SessionKey
from asz_collector.pipeline.board import Board
from asz_collector.pipeline.process import Died, WorkerProcess, how_many

# Landings in this process wake the workers. Polling finds those of other processes, and work that one left behind.
POLL_SECONDS = 1.0
# A process ends after a spell of this length in which it worked for less than this share of the time.
SPELL_SECONDS, IDLE_SHARE = 60, 0.05
RESTART_SECONDS = 10


class Bell:
    """Wakes every thread that waits for work. One that was working when it rang does not wait."""

    def __init__(self) -> None:
        self._condition, self.rings = threading.Condition(), 0

    def ring(self) -> None:
        with self._condition:
            self.rings += 1
            self._condition.notify_all()

    def wait(self, heard: int) -> None:
        with self._condition:
            self._condition.wait_for(lambda: self.rings != heard, POLL_SECONDS)


class Pool:
    """Each process has a thread here that hands it jobs. Whatever one leaves undone is still in the queue."""

    def __init__(
        self,
        size: int | None,
        board: Board,
        bell: Bell,
        prepare: Callable[[WorkerProcess], None],
        work_once: Callable[[WorkerProcess], bool],
    ) -> None:
        self._size = how_many(size)
        self._board, self._bell, self._prepare, self._work_once = board, bell, prepare, work_once
        self._lock = threading.RLock()
        self._threads: dict[WorkerProcess, threading.Thread] = {}
        self.ready: set[WorkerProcess] = set()
        self._dismissed: set[WorkerProcess] = set()
        self._not_before = 0.0

    def start(self, wanted: int = 1) -> None:
        """Sees to it that so many run, as far as the cores allow."""
        with self._lock:
            self._dismissed.clear()
            while len(self._threads) < min(wanted, self._size) and time.monotonic() >= self._not_before:
                try:
                    self.add(WorkerProcess())
                except OSError as error:
                    self._give_up(f"cannot start a worker process: {error.strerror}")

    def add(self, process: WorkerProcess) -> None:
        with self._lock:
            self._threads[process] = threading.Thread(target=self._drive, args=(process,), name="worker", daemon=True)
            self._threads[process].start()

    def leaves(self, key: SessionKey) -> bool:
        """Whether no process has the session in memory."""
        return self._board.home_of(key) not in self.ready

    def dismiss(self) -> None:
        """Lets each end once it finds no work."""
        with self._lock:
            self._dismissed = set(self._threads)
        self._bell.ring()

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
            while self._work_a_spell(process) >= IDLE_SHARE * SPELL_SECONDS:
                pass
        except (Died, StoreError):
            if process not in self._dismissed:
                self._give_up("a worker process has ended; the others take over")
        finally:
            self.ready.discard(process)
            self._board.release(process)
            process.close()
            with self._lock:
                del self._threads[process]
            self._bell.ring()

    def _work_a_spell(self, process: WorkerProcess) -> float:
        """Returns the seconds that it worked, or none if it is dismissed."""
        end, worked = time.monotonic() + SPELL_SECONDS, 0.0
        while (began := time.monotonic()) < end:
            heard, is_dismissed = self._bell.rings, process in self._dismissed
            try:
                if self._work_once(process):
                    worked += time.monotonic() - began
                    continue
            except StoreError as error:
                log.warning("assembly waits", reason=str(error))
                time.sleep(POLL_SECONDS)
            if is_dismissed:
                return 0
            self._bell.wait(heard)
        return worked

    def _give_up(self, message: str) -> None:
        log.warning(message)
        self._not_before = time.monotonic() + RESTART_SECONDS
