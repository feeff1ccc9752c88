"""File events from the operating system, on a thread of their own."""

import os
import sys
import threading
from collections.abc import Callable, Iterable
from pathlib import Path

# How often waiting events are collected, which bounds both the delay of a line and the cost of idling.
_STEP_MS = 40
_IDLE_STEP_MS = 200
_IDLE_AFTER_MS = 30_000
_ADDED = 1
_LIMITS = {
    "watch limit": "the system's limit of watches is reached; raise fs.inotify.max_user_watches",
    "Too many open files": "the system's limit of watchers is reached; raise fs.inotify.max_user_instances",
}


class Watcher:
    """Calls `changed` with the paths that change.

    Once the watch is in place it calls `changed` with None, because earlier changes sent no event and need a scan.
    """

    def __init__(self, folders: Iterable[str], changed: Callable[[set[str] | None], None]) -> None:
        # macOS reports paths with symbolic links resolved.
        self._folders = {os.path.realpath(folder): folder for folder in folders}
        self._changed = changed
        self._stop = threading.Event()
        self.failure: str | None = None
        self._thread = threading.Thread(target=self._watch, name="asz-watcher", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._stop.set()
        self._thread.join()

    def _watch(self) -> None:
        # `watchfiles.watch` cannot change its step.
        from watchfiles._rust_notify import RustNotify

        try:
            # If it were told to ignore missing permissions, it would ignore the limit of watches too.
            with RustNotify(list(self._folders), False, False, 0, True, False) as events:
                self._changed(None)
                step = _STEP_MS
                while (changes := events.watch(0, step, _IDLE_AFTER_MS, self._stop)) not in ("stop", "signal"):
                    step = _IDLE_STEP_MS if changes == "timeout" else _STEP_MS
                    if isinstance(changes, set):
                        self._changed({self._as_given(path) for _, path in changes})
                        # At the limit, watching a new folder fails silently. Asking for one more watch reveals it.
                        if sys.platform == "linux" and _adds_a_folder(changes):
                            RustNotify([next(iter(self._folders))], False, False, 0, False, False).close()
        except (OSError, RuntimeError) as error:
            self.failure = next((why for sign, why in _LIMITS.items() if sign in str(error)), str(error))

    def _as_given(self, path: str) -> str:
        for resolved, given in self._folders.items():
            if path.startswith(resolved + os.sep):
                return given + path[len(resolved) :]
        return path


def _adds_a_folder(changes: set[tuple[int, str]]) -> bool:
    return any(event == _ADDED and Path(path).is_dir() for event, path in changes)
