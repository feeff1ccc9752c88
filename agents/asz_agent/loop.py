"""Runs an agent: wakes it for file events, answers and timers."""

import contextlib
import os
import queue
import sqlite3
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from asz_agent import footprint
from asz_agent.agent import Agent
from asz_agent.settings import AgentSettings
from asz_agent.sink import Sink, Unavailable
from asz_agent.watcher import Watcher

_TICK_SECONDS = 0.2
_IDLE_TICK_SECONDS = 1
_IDLE_AFTER_SECONDS = 30
_RECENT_SECONDS = 2
_TRIM_SECONDS = 30
_ATTEMPTS_WHEN_NOT_FOLLOWING = 4


class _Timer:
    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._last = time.monotonic()

    def is_due(self) -> bool:
        if is_due := time.monotonic() - self._last >= self._seconds:
            self._last = time.monotonic()
        return is_due


class Loop:
    def __init__(
        self, settings: AgentSettings, state: sqlite3.Connection, sink: Sink, refused_dir: Path | None = None
    ) -> None:
        self._settings = settings
        # Changed paths; none to say that an answer has come; None to ask for a scan.
        self._inbox: queue.SimpleQueue[set[str] | None] = queue.SimpleQueue()
        self._executor = ThreadPoolExecutor(1, "asz-delivery")
        self.agent = Agent(
            settings, state, sink, self._executor, wake=lambda: self._inbox.put(set()), refused_dir=refused_dir
        )
        self._watcher: Watcher | None = None
        self._watched: dict[str, int] = {}
        self._tick, self._recent = _Timer(_TICK_SECONDS), _Timer(_RECENT_SECONDS)
        self._trim = _Timer(_TRIM_SECONDS)
        self._poll, self._rescan = _Timer(settings.poll_interval), _Timer(settings.rescan_interval)

    def run(self, *, follow: bool, stop: threading.Event, observe: Callable[[Agent], None]) -> None:
        """Without `follow` it returns when all is acknowledged, or spools what it can and raises `Unavailable`."""
        agent = self.agent
        agent.step()
        agent.scanner.scan(thorough=True)
        if follow:
            self._watch()
        busy_at = time.monotonic()
        while not stop.is_set():
            if is_busy := agent.step():
                busy_at = time.monotonic()
            observe(agent)
            if not follow and not is_busy:
                if agent.is_done:
                    return
                if agent.delivery.failures >= _ATTEMPTS_WHEN_NOT_FOLLOWING:
                    raise Unavailable(agent.delivery.last_failure)
            is_idle = time.monotonic() - busy_at > _IDLE_AFTER_SECONDS
            self._take_events(0 if is_busy else _IDLE_TICK_SECONDS if is_idle else _TICK_SECONDS)
            if follow:
                self._run_timers()

    def close(self) -> None:
        """Waits for a call that is under way."""
        if self._watcher:
            self._watcher.close()
        self.agent.close()
        self._executor.shutdown()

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
            footprint.release_freed_memory()
        if self._rescan.is_due():
            if self._watcher and self._watcher.failure:
                self._watched = {}  # The next look tries again.
            self.agent.scanner.scan(thorough=True)
        elif self._poll.is_due() and (self._settings.watch == "poll" or (self._watcher and self._watcher.failure)):
            self.agent.scanner.scan(thorough=False)

    def _watch(self) -> None:
        """Starts over when a folder has appeared, gone or been replaced."""
        if self._settings.watch == "poll":
            return
        if self._watcher and self._watcher.failure:
            self.agent.problems.report("file events", f"not available, so polling: {self._watcher.failure}")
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
