"""A second process that shares the queue during a backfill, since one interpreter can use only one core."""

import contextlib
import os
import signal
from collections.abc import MutableSequence
from typing import TYPE_CHECKING, cast

from asz_collector.core.errors import StoreError
from asz_collector.core.keys import SessionKey
from asz_collector.core.settings import Settings

if TYPE_CHECKING:
    from multiprocessing.connection import Connection
    from multiprocessing.process import BaseProcess

_SLOTS = 1 << 20
_POLL_SECONDS = 0.02
_FIRST, _SECOND = 1, 2


def _claim(slots: MutableSequence[int], key: SessionKey, claimant: int) -> bool:
    """A session stays with the process that has it in memory. If both take it at once, its ticket lets one commit."""
    slot = key.session % _SLOTS
    if not slots[slot]:
        slots[slot] = claimant
    return slots[slot] == claimant


class Partner:
    """Whatever it leaves undone, for any reason, is still in the queue."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._process: BaseProcess | None = None
        self._dismissal: Connection | None = None
        self._slots: MutableSequence[int] = []

    def start(self) -> None:
        """Only the first call does anything."""
        if self._slots or (os.cpu_count() or 1) < 2:
            return
        import multiprocessing

        # A fork would inherit SQLite's idea of which locks it holds.
        context = multiprocessing.get_context("spawn")
        with contextlib.suppress(OSError):
            self._slots = cast("MutableSequence[int]", context.RawArray("b", _SLOTS))
            dismissed, self._dismissal = context.Pipe(duplex=False)
            process = context.Process(target=_assist, args=(self._settings, self._slots, dismissed), daemon=True)
            process.start()
            self._process = process

    def leaves(self, key: SessionKey) -> bool:
        return self._process is None or not self._process.is_alive() or _claim(self._slots, key, _FIRST)

    def dismiss(self) -> None:
        """Lets it end once it finds no work."""
        if self._dismissal:
            self._dismissal.close()

    def join(self, *, at_once: bool = False) -> None:
        if self._process:
            if at_once:
                self._process.kill()
            self._process.join()


def _assist(settings: Settings, slots: MutableSequence[int], dismissed: "Connection") -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    import multiprocessing

    from asz_agent import logs
    from asz_collector.core import garbage

    garbage.collect_seldom()
    from asz_collector.pipeline.worker import Pipeline
    from asz_collector.store import open_store

    logs.configure(settings.log_level)
    parent = multiprocessing.parent_process()
    assert parent is not None
    with contextlib.suppress(StoreError), open_store(settings.store) as store:
        pipeline = Pipeline(store, settings, lambda key: parent.is_alive() and _claim(slots, key, _SECOND))
        while not dismissed.poll(_POLL_SECONDS):
            pipeline.drain()
        pipeline.drain()
