"""Decides which source is read next: live ones in turn, and the backlog in order."""

from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator, MutableMapping

from asz_agent.backlog import Backlog, Due
from asz_agent.reading.cursor import Job, Name

# How much is read before receipts and file events get their turn.
SLICE_BYTES = 1 << 20
_COST_OF_A_JOB = 16 << 10
# A job keeps its file open while it waits for its next turn.
_MAX_PAUSED_LIVE = 8


class Schedule:
    def __init__(self, start: Callable[[Name], Job]) -> None:
        self._start = start
        # Both queues map a source to an estimate of its bytes left to read.
        self._live: OrderedDict[Name, int] = OrderedDict()
        self._backlog = Backlog()
        self._running: dict[Name, Job] = {}
        self._again: set[Name] = set()  # The sources that changed while their job ran, and so need another.
        self.unread_bytes = 0

    def __len__(self) -> int:
        return len(self._live) + len(self._backlog)

    @property
    def live_count(self) -> int:
        return len(self._live)

    def newest_first(self, due: Iterable[Due]) -> Iterator[Due]:
        return self._backlog.newest_first(due)

    def add(self, name: Name, unread: int, *, live: bool) -> None:
        queue = self._live if live or name in self._live else self._backlog
        before = self._backlog.pop(name, 0) if queue is self._live else 0
        self.unread_bytes += unread - before - queue.get(name, 0)
        queue[name] = unread
        if name in self._running:
            self._again.add(name)

    def cancel(self, name: Name) -> None:
        """Cancels a source's job. The source stays in its queue, and the job starts over."""
        if job := self._running.pop(name, None):
            job.close()

    def close(self) -> None:
        for name in list(self._running):
            self.cancel(name)
        self._backlog.close()

    def run(self, *, live: bool) -> list[Name]:
        """Reads one slice from a queue, and returns the sources that had a turn."""
        queue = self._live if live else self._backlog
        budget, served = SLICE_BYTES, []
        while queue and budget > 0:
            name = next(iter(queue))
            served.append(name)
            budget -= _COST_OF_A_JOB + self._advance(name, queue, budget)
            if live and name in queue:
                self._live.move_to_end(name)
                if len(self._running) > _MAX_PAUSED_LIVE:
                    self.cancel(name)
                    self._backlog[name] = queue.pop(name)
        return served

    def _advance(self, name: Name, queue: MutableMapping[Name, int], budget: int) -> int:
        if name not in self._running:
            self._again.discard(name)
            self._running[name] = self._start(name)
        spent = 0
        for handled in self._running[name]:
            spent += handled
            if spent >= budget:
                read = min(spent, queue[name])
                queue[name] -= read
                self.unread_bytes -= read
                return spent
        del self._running[name]
        if name not in self._again:
            self.unread_bytes -= queue.pop(name)
        return spent
