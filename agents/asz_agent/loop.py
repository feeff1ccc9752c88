"""Runs an agent: wakes it for file events, answers and timers."""

import contextlib
import ctypes
import os
import queue
import sqlite3
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Executor, Future
from pathlib import Path
from typing import Any, TypeVar

from asz_agent.agent import Agent
from asz_agent.settings import AgentSettings
from asz_agent.sink import Sink, Unavailable
from asz_agent.watcher import Watcher
from asz_proto.session_data_pb2 import SessionData

T = TypeVar("T")

_TICK_SECONDS = 0.2
_IDLE_TICK_SECONDS = 1
_IDLE_AFTER_SECONDS = 30
_RECENT_SECONDS = 2
_TRIM_SECONDS = 30
_ATTEMPTS_WHEN_NOT_FOLLOWING = 4
_ATTEMPTS_WHEN_FLUSHING = 3


class _Timer:
    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._last = time.monotonic()

    def is_due(self) -> bool:
        if is_due := time.monotonic() - self._last >= self._seconds:
            self._last = time.monotonic()
        return is_due


class _DaemonExecutor(Executor):
    """Runs each call on a daemon thread, so that the process can exit while a call hangs."""

    def __init__(self) -> None:
        self._thread: threading.Thread | None = None

    def submit(self, function: Callable[..., T], /, *arguments: Any, **keywords: Any) -> Future[T]:
        future: Future[T] = Future()

        def run() -> None:
            try:
                future.set_result(function(*arguments, **keywords))
            except Exception as error:
                future.set_exception(error)

        self._thread = threading.Thread(target=run, name="asz-delivery", daemon=True)
        self._thread.start()
        return future

    def wait(self, seconds: float | None) -> None:
        if self._thread:
            self._thread.join(seconds)


class Loop:
    def __init__(
        self,
        settings: AgentSettings,
        state: sqlite3.Connection,
        sink: Sink,
        refused_dir: Path | None = None,
        is_labelled: Callable[[SessionData], bool] = lambda _: True,
    ) -> None:
        self._settings = settings
        # A message is a set of changed paths, an empty set that only wakes the loop, or None to ask for a scan.
        self._inbox: queue.SimpleQueue[set[str] | None] = queue.SimpleQueue()
        self._executor = _DaemonExecutor()
        self.agent = Agent(
            settings, state, sink, self._executor, wake=self.wake, refused_dir=refused_dir, is_labelled=is_labelled
        )
        self._watcher: Watcher | None = None
        self._watched: dict[str, int] = {}
        self._tick, self._recent = _Timer(_TICK_SECONDS), _Timer(_RECENT_SECONDS)
        self._trim = _Timer(_TRIM_SECONDS)
        self._poll, self._rescan = _Timer(settings.poll_interval), _Timer(settings.rescan_interval)

    def run(self, *, follow: bool, stop: threading.Event, observe: Callable[[Agent], None]) -> None:
        """Runs until `stop` is set.

        Without `follow`, it returns once everything is acknowledged, or spools what it can and raises `Unavailable`.
        """
        agent = self.agent
        agent.step()
        agent.scanner.scan(thorough=True)
        if follow:
            self._watch()
        busy_at = time.monotonic()
        while True:
            observe(agent)  # It may set `stop`, and nothing more is read then.
            if stop.is_set():
                return
            if is_busy := agent.step():
                busy_at = time.monotonic()
            observe(agent)
            if not follow and not is_busy:
                if agent.is_done:
                    return
                if agent.delivery.failures >= _ATTEMPTS_WHEN_NOT_FOLLOWING:
                    raise Unavailable(agent.delivery.last_failure)
            is_idle = time.monotonic() - busy_at > _IDLE_AFTER_SECONDS
            tick = _IDLE_TICK_SECONDS if is_idle else _TICK_SECONDS
            self._take_events(timeout=0 if is_busy else tick)
            if follow:
                self._run_timers()

    def flush(self, seconds: float) -> bool:
        """Reads the files once more, and returns whether everything was acknowledged in time.

        It gives up early on a collector that fails several times in a row.
        """
        agent, deadline = self.agent, time.monotonic() + seconds
        agent.delivery.retry_now()
        agent.scanner.scan(thorough=True)
        while (left := deadline - time.monotonic()) > 0:
            is_busy = agent.step()
            if not agent.has_unsent or (not is_busy and agent.delivery.failures >= _ATTEMPTS_WHEN_FLUSHING):
                break
            # Later changes to the files are ignored, or a session that keeps growing would use up the time.
            with contextlib.suppress(queue.Empty):
                self._inbox.get(timeout=0 if is_busy else min(left, _TICK_SECONDS / 4))
        return not agent.has_unsent

    def wake(self) -> None:
        """Wakes the loop. It may be called from any thread, and from a signal handler."""
        self._inbox.put(set())

    def close(self, wait_seconds: float | None = None) -> None:
        """Stops watching, and waits for a running call: up to `wait_seconds`, or with None until it ends."""
        if self._watcher:
            self._watcher.close()
        self.agent.close()
        self._executor.wait(wait_seconds)

    def _take_events(self, timeout: float) -> None:
        messages = []
        with contextlib.suppress(queue.Empty):
            messages.append(self._inbox.get(timeout=timeout))
            while True:
                messages.append(self._inbox.get_nowait())
        if paths := set().union(*filter(None, messages)):
            self.agent.scanner.notice(paths)
        if None in messages:
            self.agent.scanner.scan(thorough=False)

    def _run_timers(self) -> None:
        if self._tick.is_due():
            self.agent.scanner.poll_databases()
        if self._recent.is_due():
            self.agent.check_recent_files()
            self._watch()
        if self._trim.is_due():
            _release_freed_memory()
        if self._rescan.is_due():
            if self._watch_failure:
                self._watched = {}  # The next call of _watch tries again.
            self.agent.scanner.scan(thorough=True)
        elif self._poll.is_due() and (self._settings.watch == "poll" or self._watch_failure):
            self.agent.scanner.scan(thorough=False)

    @property
    def _watch_failure(self) -> str | None:
        return self._watcher.failure if self._watcher else None

    def _watch(self) -> None:
        """Watches the folders, and restarts the watcher when one has appeared, disappeared or been replaced."""
        if self._settings.watch == "poll":
            return
        if failure := self._watch_failure:
            self.agent.problems.report("file events", f"not available, so polling: {failure}")
        present = {}
        for folder in self.agent.scanner.folders:
            with contextlib.suppress(OSError):
                present[folder.path] = os.stat(folder.path).st_ino  # noqa: PTH116
        if present != self._watched:
            if self._watcher:
                self._watcher.close()
            self._watched = present
            self._watcher = Watcher(present, self._inbox.put) if present else None
            self.agent.problems.clear("file events")


def _release_freed_memory() -> None:
    """Keeps a process that runs all day small: glibc would hold on to what a backfill or a scan has freed."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
