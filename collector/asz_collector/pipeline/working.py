"""A worker assembles a round of each job, and commits several rounds together."""

import time
from collections.abc import Iterator, Sequence

from asz_collector.core.errors import OwnersUnavailable, StoreError, StoreUnavailable
from asz_collector.pipeline import writing
from asz_collector.pipeline.assembler import Assembler, Claim, failed
from asz_collector.pipeline.rounds import Round
from asz_collector.projections.rules import Rules
from asz_collector.store import queue
from asz_collector.store.base import Store
from asz_collector.store.queue import Job

DEFER_CHECKS_JOBS = 8
LOCKED_OWNER_SECONDS = 2


class Worker:
    def __init__(self, store: Store, rules: Rules) -> None:
        self._store, self._assembler = store, Assembler(store, rules)

    def do(self, jobs: Sequence[Job], load: int | None, claim: Claim = lambda _: True) -> Iterator[list[Round]]:
        """Yields the rounds of each commit.

        A caller that will call again gives the `load`, in waiting sessions. Checks may then be put off, and a locked
        owner's rounds left for later.
        """
        self.expire()
        left = list(jobs)
        while left:
            if rounds := self._rounds(left, claim, defer_checks=(load or 0) >= DEFER_CHECKS_JOBS):
                yield from self._commit(rounds, None if load is None else time.monotonic() + LOCKED_OWNER_SECONDS)

    def expire(self) -> None:
        self._assembler.cache.expire()

    def _rounds(self, jobs: list[Job], claim: Claim, defer_checks: bool) -> list[Round]:
        """Makes the rounds. Jobs whose shard has become unreachable are left in the queue, and the others go on."""
        before = list(jobs)
        try:
            return self._assembler.rounds(jobs, claim, defer_checks=defer_checks)
        except StoreUnavailable:
            jobs[:] = queue.refreshed(self._store, before)
            if len(jobs) == len(before):
                raise
            return []

    def _commit(self, rounds: list[Round], give_up_at: float | None) -> Iterator[list[Round]]:
        try:
            written = writing.commit(self._store, rounds, promptly=give_up_at is not None)
        except OwnersUnavailable as error:
            locked = [it for it in rounds if not error.owners or it.job.key.owner in error.owners]
            if others := [it for it in rounds if it not in locked]:
                yield from self._commit(others, give_up_at)
            if locked and give_up_at and time.monotonic() < give_up_at:
                time.sleep(LOCKED_OWNER_SECONDS / 20)
                yield from self._commit(locked, give_up_at)
        except StoreUnavailable:
            raise
        except Exception as error:
            # Find the one round that the database will not take, and let the others through.
            if len(rounds) == 1 and rounds[0].error:
                raise StoreError(f"the store {self._store.name} takes no writes") from None
            for it in rounds:
                yield from self._commit([it if len(rounds) > 1 else failed(it.job, error)], give_up_at)
        else:
            yield [it.brief() for it in written]
