"""File events from the operating system, on a thread of their own."""

import os
import threading
from collections.abc import Callable, Iterable

# How often waiting events are collected. It bounds both the delay of a line and the cost of idling.
_STEP_MS = 40
# The watch is known to be in place only when it first reports, which it does after this long without events.
_QUIET_MS = 500


class Watcher:
    """`changed` gets paths, or None once the watch is in place, since changes before that sent no event."""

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
        import watchfiles

        events = watchfiles.watch(
            *self._folders,
            watch_filter=None,
            debounce=0,
            step=_STEP_MS,
            stop_event=self._stop,
            rust_timeout=_QUIET_MS,
            yield_on_timeout=True,
            ignore_permission_denied=True,
        )
        try:
            for count, changes in enumerate(events):
                if changes:
                    self._changed({self._as_given(path) for _, path in changes})
                if not count:
                    self._changed(None)
        except (OSError, RuntimeError) as error:
            self.failure = str(error)

    def _as_given(self, path: str) -> str:
        for resolved, given in self._folders.items():
            if path.startswith(resolved + os.sep):
                return given + path[len(resolved) :]
        return path
