"""A worker in a process of its own, since one interpreter can use only one core.

It is sent pickles on standard input and answers on standard output. It ends when its input does.
"""

import contextlib
import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence
from typing import IO, TYPE_CHECKING, Any

from asz_collector.core.errors import AszError, StoreError

if TYPE_CHECKING:
    from asz_collector.pipeline.rounds import Round
    from asz_collector.store.queue import Job

# With less to read, a process would take longer to start than it saves.
BACKFILL_BYTES = 16 << 20
# More would only wait for the store.
MAX_PROCESSES = 7


def how_many(configured: int | None) -> int:
    return min((os.cpu_count() or 1) - 1, MAX_PROCESSES) if configured is None else configured


class Died(AszError):
    """The worker process has ended."""


class WorkerProcess:
    def __init__(self) -> None:
        # Not multiprocessing, which would run the main module of a program that uses asz once more.
        # -P keeps the working folder, which may be anybody's repository, off the import path.
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
        )
        assert self._process.stdin and self._process.stdout
        self._input, self._output = self._process.stdin, self._process.stdout

    def open(self, location: str, log_level: str, rules: str, projections: Sequence[type]) -> None:
        """Opens the store in the process, and returns once it is ready."""
        list(self._ask((location, log_level, rules, projections)))

    def do(self, jobs: Sequence["Job"], load: int | None) -> Iterator[list["Round"]]:
        return self._ask((jobs, load))

    def _ask(self, request: object) -> Iterator[list["Round"]]:
        """Sends a request.

        The process answers with a list for each commit, the damaged sources, and then its error or None.
        """
        from asz_collector.evidence.reading import noticed_damage

        try:
            _send(self._input, request)
            while isinstance(answer := pickle.load(self._output), list | set):
                if isinstance(answer, set):
                    noticed_damage.update(answer)
                else:
                    yield answer
        except (OSError, EOFError, pickle.UnpicklingError):
            raise Died("it stopped answering") from None
        if answer is not None:
            raise StoreError(answer)

    def kill(self) -> None:
        """Kills the process. What it has not committed is still in the queue."""
        self._process.kill()

    def close(self) -> None:
        with contextlib.suppress(OSError), self._process:
            pass


def _send(pipe: IO[bytes], message: object) -> None:
    pipe.write(pickle.dumps(message))
    pipe.flush()


def _serve(requests: IO[bytes], answers: IO[bytes]) -> None:
    from asz_agent import logs
    from asz_collector.evidence.reading import noticed_damage
    from asz_collector.pipeline.working import Worker
    from asz_collector.projections.registry import PROJECTIONS
    from asz_collector.projections.rules import Rules
    from asz_collector.store import open_store

    location, log_level, rules, PROJECTIONS[:] = pickle.load(requests)
    logs.configure(log_level)
    with open_store(location) as store:
        worker = Worker(store, Rules(rules))
        outcome: Any = None
        while True:
            _send(answers, outcome)
            try:
                for written in worker.do(*pickle.load(requests)):
                    _send(answers, written)
                outcome = None
            except StoreError as error:
                outcome = str(error)
            _send(answers, noticed_damage)
            noticed_damage.clear()


if __name__ == "__main__":
    from asz_collector.pipeline import garbage

    garbage.collect_seldom()
    # The collector ends it, once the requests under way are answered.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    with contextlib.suppress(StoreError, OSError, EOFError):
        _serve(sys.stdin.buffer, sys.stdout.buffer)
    os._exit(0)  # Freeing the sessions in memory one by one would only keep the collector waiting.
