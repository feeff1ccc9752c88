"""Shares the queue among the workers of one collector. A session stays with the worker that has it in memory."""

import math
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager

from asz_collector.core.keys import SessionKey
from asz_collector.store.queue import Job

JOBS_PER_TAKE = 96
REMEMBERED_SESSIONS = 20_000

Source = Callable[[int], list[Job]]
"""Takes at most that many jobs from the queue."""


class Scheduler:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._waiting: dict[SessionKey, Job] = {}
        self._under_way: dict[SessionKey, Job] = {}
        self._assigned: OrderedDict[SessionKey, Hashable] = OrderedDict()
        self.load = 0  # How many sessions were waiting at the last check.
        self.new_sessions = 0  # How many of those had new evidence and were in no worker's memory.

    @contextmanager
    def taking(self, worker: Hashable, source: Source, workers: int) -> Iterator[list[Job]]:
        """Yields the worker's next jobs. If the block raises, they go back to waiting."""
        with self._lock:
            if len(self._waiting) < JOBS_PER_TAKE * workers / 2 or not self._share(worker, workers):
                self._refill(source(JOBS_PER_TAKE * workers))
            self.load, jobs = len(self._waiting), self._share(worker, workers)
            self.new_sessions = sum(job.wanted > 0 and key not in self._assigned for key, job in self._waiting.items())
            for job in jobs:
                self._under_way[job.key] = self._waiting.pop(job.key)
                self._assigned[job.key] = worker
                self._assigned.move_to_end(job.key)
            while len(self._assigned) > REMEMBERED_SESSIONS:
                self._assigned.popitem(last=False)
        undone = jobs
        try:
            yield jobs
            undone = []
        finally:
            with self._lock:
                self._waiting = {job.key: job for job in undone} | self._waiting
                for job in jobs:
                    del self._under_way[job.key]

    def _refill(self, jobs: list[Job]) -> None:
        # With the same ticket, it is the job that is under way, and will be out of date when that ends.
        self._waiting |= {
            it.key: it for it in jobs if self._under_way.get(it.key, Job(it.key, it.name)).ticket != it.ticket
        }

    def _share(self, worker: Hashable, workers: int) -> list[Job]:
        """Returns the worker's sessions, and a share of the new ones that shrinks so that all workers end together."""
        free = [job for job in self._waiting.values() if job.key not in self._under_way]
        free.sort(key=lambda job: -job.priority)
        new = [job for job in free if job.key not in self._assigned]
        part = math.ceil(len(new) / (1 if workers == 1 else 2 * workers))
        own = [job for job in free if self._assigned.get(job.key) is worker]
        return sorted([*own, *new[:part]], key=lambda job: -job.priority)[:JOBS_PER_TAKE]

    def release(self, worker: Hashable) -> None:
        """Lets the other workers take this worker's sessions."""
        with self._lock:
            self._assigned = OrderedDict((key, owner) for key, owner in self._assigned.items() if owner is not worker)

    def worker_of(self, key: SessionKey) -> Hashable | None:
        return self._assigned.get(key)

    @property
    def is_empty(self) -> bool:
        with self._lock:
            return not self._waiting and not self._under_way
