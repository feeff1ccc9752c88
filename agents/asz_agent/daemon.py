"""Runs `asz-agent` as a process: locks the state folder, flushes when a signal stops it, and survives a full disk."""

import contextlib
import os
import shutil
import signal
import sqlite3
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path

import filelock
from msgspec.structs import replace

from asz_agent import __version__, consent
from asz_agent.agent import Agent
from asz_agent.config import file_stamps
from asz_agent.logs import log
from asz_agent.loop import Loop
from asz_agent.problems import DISK
from asz_agent.reading import discovery
from asz_agent.reading.files import explain
from asz_agent.settings import AgentSettings
from asz_agent.shipping.client import Client
from asz_agent.state import (
    StateError,
    copy_to_disk,
    copy_to_memory,
    is_damage,
    is_out_of_space,
    open_state,
    remove_state,
    set_aside,
)
from asz_agent.status import StatusFile, state_lock

# How long to wait for a call to end once its connection is closed.
CLOSE_SECONDS = 0.2

# `asz-agent status` takes the lock for a moment.
_LOCK_SECONDS = 1
_DISK_RETRY_SECONDS = 10
_SETTLE_SECONDS = 1
_MIN_FREE_BYTES = 16 << 20
_MEMORY_SPOOL_MIB = 16
_SIGNALS = (signal.SIGTERM, signal.SIGINT)


def run(load: Callable[[], AgentSettings], config: Path | None, *, follow: bool) -> bool:
    """Runs the agent, and returns whether everything was acknowledged.

    `config` is the settings file that an option names. The settings are loaded again when one of their files changes,
    so that a new `exclude` applies at once.
    """
    # structlog would load rich, for tracebacks that the agent does not use, and keep it in memory all day.
    sys.modules.setdefault("rich", None)  # type: ignore[arg-type]
    return _Daemon(load, file_stamps(config), follow).run()


class _Daemon:
    def __init__(self, load: Callable[[], AgentSettings], file_stamps: Callable[[], object], follow: bool) -> None:
        self._load, self._file_stamps, self._follow = load, file_stamps, follow
        self._stopping = threading.Event()
        self._interrupt: Callable[[], None] = lambda: None
        self._load_settings()

    def run(self) -> bool:
        for number in _SIGNALS:
            signal.signal(number, self._stop)
        while True:
            with self._lock():
                if (is_all_sent := self._run_once()) is not None:
                    return is_all_sent
            if self._have_settings_changed():
                log.info("a settings file has changed")
                # An editor empties a file before it writes it, and an empty file would exclude nothing.
                while self._have_settings_changed():
                    self._loaded_stamps = self._file_stamps()
                    time.sleep(_SETTLE_SECONDS)
                self._load_settings()

    def _load_settings(self) -> None:
        self._loaded_stamps = self._file_stamps()
        self._settings = settings = self._load()
        self._path, self._status = settings.state_dir / "state.db", StatusFile(settings.state_dir, settings.collector)

    def _have_settings_changed(self) -> bool:
        return self._file_stamps() != self._loaded_stamps

    def _stop(self, *_: object) -> None:
        for number in _SIGNALS:
            signal.signal(number, signal.SIG_DFL)  # A second signal ends the process at once.
        self._stopping.set()
        self._interrupt()

    def _lock(self) -> contextlib.AbstractContextManager[object]:
        folder = self._settings.state_dir
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            return state_lock(folder).acquire(_LOCK_SECONDS)
        except filelock.Timeout:
            raise StateError(f"another asz-agent is using {folder}") from None
        except OSError as error:
            raise StateError(f"cannot use the state folder {folder}: {explain(error)}") from None

    def _run_once(self) -> bool | None:
        """Returns whether everything was acknowledged, or None if the agent should start over."""
        try:
            return self._run_on_disk()
        except sqlite3.Error as error:
            if is_damage(error):
                set_aside(self._path)
            elif self._follow and not self._stopping.is_set():
                log.error("the state cannot be used, so reading waits", path=str(self._path), error=str(error))
                self._stopping.wait(_DISK_RETRY_SECONDS)
            else:
                raise StateError(f"{self._path}: {error}") from None
        return None

    def _run_on_disk(self) -> bool | None:
        try:
            with contextlib.closing(open_state(self._path)) as state:
                return self._ship(self._settings, state, lambda _: False)
        except sqlite3.Error as error:
            if not is_out_of_space(error):
                raise
        return self._run_in_memory()

    def _run_in_memory(self) -> bool | None:
        """Works on a copy of the state while the disk is full, since recording an acknowledgement needs space too.

        The file is deleted only when the collector has all of its batches. After a crash they are just sent again.
        """
        folder, retry_at, is_removed = self._settings.state_dir, time.monotonic() + _DISK_RETRY_SECONDS, False

        def can_return_to_disk(agent: Agent) -> bool:
            nonlocal is_removed
            agent.problems.report(DISK, f"{folder} is full or takes no writes, so the agent sends from memory")
            if not agent.delivery.is_idle:
                return False
            if not is_removed:
                remove_state(self._path)
                is_removed = True
            return time.monotonic() >= retry_at and shutil.disk_usage(folder).free >= _MIN_FREE_BYTES

        with contextlib.closing(copy_to_memory(self._path)) as state:
            is_all_sent = self._ship(replace(self._settings, spool_mib=_MEMORY_SPOOL_MIB), state, can_return_to_disk)
            if is_removed:
                copy_to_disk(state, self._path)
        return is_all_sent

    def _ship(
        self, settings: AgentSettings, state: sqlite3.Connection, restart: Callable[[Agent], bool]
    ) -> bool | None:
        """Ships until the agent stops. Returns None as soon as `restart` asks for it, or the settings change."""
        client, leave = Client(settings), threading.Event()
        with contextlib.ExitStack() as cleanup:
            loop = Loop(settings, state, client, settings.state_dir / "refused")
            cleanup.callback(loop.close, CLOSE_SECONDS)
            cleanup.callback(client.close)
            cleanup.callback(self._status.write, loop.agent)
            log.info("started", version=__version__, collector=settings.collector, host=settings.host)
            for name, notice in consent.waiting(settings).items():
                log.warning(f"{notice}: {consent.advice(name)}")
            clear_if_folder_found = _warn_of_missing_folders(settings, loop.agent)

            def observe(agent: Agent) -> None:
                if restart(agent) or self._stopping.is_set() or self._have_settings_changed():
                    leave.set()
                    loop.wake()
                clear_if_folder_found()
                self._status.refresh(agent)

            self._interrupt = loop.wake
            loop.run(follow=self._follow, stop=leave, observe=observe)
            if leave.is_set() and (self._have_settings_changed() or not self._stopping.is_set()):
                return None
            is_all_sent = not leave.is_set() or loop.flush(settings.flush_timeout)
            acknowledged, total = loop.agent.progress
            log.info("stopped", acknowledged_bytes=acknowledged, lag_bytes=total - acknowledged)
            return is_all_sent


def _warn_of_missing_folders(settings: AgentSettings, agent: Agent) -> Callable[[], None]:
    """Reports a problem if no runtime's folder exists. Returns a function that clears it once one does."""
    places = [folder.path for folder in agent.scanner.folders] + [path for _, path in discovery.databases(settings)]
    if not any(map(os.path.exists, places)):
        looked = ", ".join(places) or "nothing, since every runtime is off"
        agent.problems.report("sources", f"no folder to read; set `roots` if yours is not among: {looked}")

    def clear_if_found() -> None:
        if places and (agent.status().sources or any(map(os.path.exists, places))):
            places.clear()
            agent.problems.clear("sources")

    return clear_if_found
