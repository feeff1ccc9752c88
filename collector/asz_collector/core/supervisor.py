"""Runs background tasks, restarts those that fail, and records their faults.

It is in `core/` because the pipeline and the features declare tasks, and neither may import the server.
"""

import secrets
import threading
import traceback
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Self

from msgspec import Struct

from asz_agent.logs import log
from asz_collector.core.clock import now_ms
from asz_collector.core.errors import AszError

# A fault is over when its work succeeds, or when this long has passed since the next try without a new failure.
RECOVERY_SECONDS = 30
_MAX_DOUBLINGS = 3


@dataclass(frozen=True)
class Task:
    """A background job. The supervisor calls `turn` repeatedly, on the task's own thread.

    `turn` gets the event that is set at shutdown, and returns the seconds to pause. It need not catch exceptions.
    """

    name: str  # Users read it in the sentence "NAME is failing".
    turn: Callable[[threading.Event], float]
    retry_seconds: float = 5  # The pause after a failure. It doubles with each further one, up to eight times this.
    essential: bool = False  # While it fails, answers are incomplete and the collector is not ready.
    waits_at_shutdown: bool = True  # False for a turn that may wait long for another system.


class Fault(Struct, frozen=True):
    task: str
    reason: str
    essential: bool
    expires_ms: int


class Faults:
    """The work that is failing in this process. Any thread may use it."""

    def __init__(self) -> None:
        self.process_id = secrets.token_hex(8)
        self._faults: dict[str, Fault] = {}

    def report(self, task: str, error: Exception, *, essential: bool, retry_seconds: float = 0) -> None:
        reason, earlier = describe(error), self._faults.get(task)
        if not earlier or earlier.reason != reason or earlier.expires_ms < now_ms():
            log.error("background work failed and will be tried again", task=task, reason=reason)
        self._faults[task] = Fault(task, reason, essential, now_ms() + round(1000 * (retry_seconds + RECOVERY_SECONDS)))

    def clear(self, task: str) -> None:
        if self._faults.pop(task, None):
            log.info("background work recovered", task=task)

    def current(self) -> list[Fault]:
        return [fault for fault in self._faults.copy().values() if fault.expires_ms >= now_ms()]


def describe(error: Exception) -> str:
    """Describes an error for the log.

    Only asz's own messages are quoted, because any other could hold transcript text.
    """
    if isinstance(error, AszError):
        return str(error)
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__} in {frame.name}, line {frame.lineno}"


class Supervisor:
    def __init__(self, faults: Faults, tasks: Iterable[Task]) -> None:
        self.stopping = threading.Event()
        self._faults = faults
        self._threads = {it: threading.Thread(target=self._run, args=(it,), name=it.name, daemon=True) for it in tasks}

    def __enter__(self) -> Self:
        for thread in self._threads.values():
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stopping.set()
        for task, thread in self._threads.items():
            if task.waits_at_shutdown:
                thread.join()

    def _run(self, task: Task) -> None:
        failures, pause = 0, 0.0
        while not self.stopping.wait(pause):
            try:
                pause, failures = task.turn(self.stopping), 0
                self._faults.clear(task.name)
            except Exception as error:
                pause, failures = task.retry_seconds * 2 ** min(failures, _MAX_DOUBLINGS), failures + 1
                if not self.stopping.is_set():
                    self._faults.report(task.name, error, essential=task.essential, retry_seconds=pause)
