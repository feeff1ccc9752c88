"""Works off the queue: assembles a round of each waiting session, and commits several rounds together."""

import threading
from collections.abc import Callable, Sequence
from typing import Self

from msgspec.structs import replace

from asz_agent.logs import log
from asz_collector.core.errors import StoreError, StoreUnavailable
from asz_collector.core.keys import SessionKey
from asz_collector.core.settings import Settings
from asz_collector.pipeline import rebuilding, writing
from asz_collector.pipeline.assembler import Assembler, failed
from asz_collector.pipeline.deputy import Deputy
from asz_collector.pipeline.live import Rules
from asz_collector.pipeline.partner import Partner
from asz_collector.pipeline.rounds import Round
from asz_collector.store import queue
from asz_collector.store.base import Store
from asz_collector.store.sqlite import SqliteStore

JOBS_PER_TAKE = 96
BUSY_JOBS = 32
HURRIED_JOBS = 8
# Landings in this process wake the worker. Polling finds those of other processes, and work that one left behind.
POLL_SECONDS = 1.0

Listener = Callable[[Sequence[Round]], None]


class Pipeline:
    """As a context manager it works in the background. Otherwise `drain` does the work in the caller's thread."""

    def __init__(self, store: Store, settings: Settings, claim: Callable[[SessionKey], bool] | None = None) -> None:
        self.store, self.rules = store, Rules(settings)
        self.partner = Partner(replace(settings, store=store.name))
        self._settings, self._is_busy = settings, False
        self._deputy: Deputy | None = None
        self._claim = claim or self.partner.leaves
        self.listeners: list[Listener] = []  # Called from the working thread, after each commit.
        self._assembler = Assembler(store, self.rules)
        self._wanted, self._stopping = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._run, name="assemble", daemon=True)
        rebuilding.catch_up_with_version(store, self.rules)

    def wake(self) -> None:
        self._wanted.set()

    def drain(self) -> None:
        """Returns when the queue holds nothing that this process may take."""
        while self.work_once():
            pass

    def use_second_core(self) -> None:
        """On PostgreSQL, a deputy does that."""
        if isinstance(self.store, SqliteStore):
            self.partner.start()

    def finish(self) -> None:
        """Drains the queue when no more is coming, and waits for the partner's share."""
        self.partner.dismiss()
        self.drain()
        self.partner.join()
        self.drain()

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self.wake()
        self._thread.join()
        self.partner.join(at_once=True)

    def _run(self) -> None:
        while not self._stopping.is_set():
            self._wanted.clear()
            try:
                while not self._stopping.is_set() and self._work_or_delegate():
                    pass
            except StoreError as error:
                log.warning("assembly waits", reason=str(error))
                self._stopping.wait(POLL_SECONDS)
            self._wanted.wait(POLL_SECONDS)
        if self._deputy:
            self._deputy.close()

    def _work_or_delegate(self) -> bool:
        """On SQLite, a deputy would only wait for the lock that landing holds."""
        try:
            if self._is_busy and not self._deputy and not isinstance(self.store, SqliteStore):
                self._is_busy, self._assembler = False, Assembler(self.store, self.rules)
                self._deputy = Deputy(self._settings)
            written = self._deputy.work_once() if self._deputy else None
        except (OSError, EOFError):
            log.warning("the process that assembles has ended, so this one takes over")
            self._deputy = written = None
        if written is None:
            return self.work_once(patient=True)
        if written:
            self._announce(written)
        return bool(written)

    def work_once(self, *, patient: bool = False) -> bool:
        """A `patient` caller will call again, so checks can be put off while many sessions wait."""
        self._assembler.cache.expire()
        jobs, has_worked = queue.take(self.store, JOBS_PER_TAKE, patient=patient), False
        self._is_busy = len(jobs) >= BUSY_JOBS
        hurry = patient and len(jobs) >= HURRIED_JOBS
        while jobs and (rounds := self._assembler.rounds(jobs, self._takes, hurry=hurry)):
            self._commit(rounds)
            jobs, has_worked = jobs[jobs.index(rounds[-1].job) + 1 :], True
        return has_worked

    def _takes(self, key: SessionKey) -> bool:
        return not self._stopping.is_set() and self._claim(key)

    def _commit(self, rounds: list[Round]) -> None:
        try:
            written = writing.commit(self.store, rounds)
        except StoreUnavailable:
            raise
        except Exception as error:
            # Find the one round that the database will not take, and let the others through.
            if len(rounds) == 1 and rounds[0].error:
                raise StoreError(f"the store {self.store.name} takes no writes") from None
            for it in rounds:
                self._commit([it if len(rounds) > 1 else failed(it.job, error)])
            return
        self._announce(written)

    def _announce(self, written: list[Round]) -> None:
        for listener in self.listeners:
            listener(written)
