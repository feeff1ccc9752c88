"""What a command costs in time, memory and disk."""

import contextlib
import subprocess
import threading
import time
from typing import NamedTuple

import psutil

MB = 10**6


class Cost(NamedTuple):
    seconds: float
    megabytes: float


class PeakMemory(contextlib.AbstractContextManager):
    """Samples the resident memory of a process and its children. Pages that they share count in each."""

    def __init__(self, pid):
        self.megabytes, self._process = 0.0, psutil.Process(pid)
        self._done, self._thread = threading.Event(), threading.Thread(target=self._sample)
        self._thread.start()

    def _sample(self):
        while True:
            with contextlib.suppress(psutil.Error):
                family = [self._process, *self._process.children(recursive=True)]
                self.megabytes = max(self.megabytes, sum(it.memory_info().rss for it in family) / MB)
            if self._done.wait(0.1):
                return

    def __exit__(self, *_):
        self._done.set()
        self._thread.join()


def cost_of(machine, command, **env):
    began = time.perf_counter()
    with machine.log.open("wb") as log:
        process = subprocess.Popen(command, cwd=machine.home, env=machine.env | env, stdout=log, stderr=log)
    with PeakMemory(process.pid) as peak:
        status = process.wait()
        seconds = time.perf_counter() - began
    if status:
        raise RuntimeError(f"{command} exited with {status}:\n{machine.log.read_text()}")
    return Cost(seconds, peak.megabytes)


def size_of(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
