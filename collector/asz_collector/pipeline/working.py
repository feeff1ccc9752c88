"""Does jobs: assembles a round of each, and commits several rounds together."""

from collections.abc import Iterator, Sequence

from asz_collector.core.errors import OwnersUnavailable, StoreError, StoreUnavailable
from asz_collector.pipeline import writing
from asz_collector.pipeline.assembler import Assembler, Claim, failed
from asz_collector.pipeline.rounds import Round
from asz_collector.projections.rules import Rules
from asz_collector.store.base import Store
from asz_collector.store.queue import Job


class Worker:
    def __init__(self, store: Store, rules: Rules) -> None:
        self._store, self._assembler = store, Assembler(store, rules)

    def do(self, jobs: Sequence[Job], hurry: bool, claim: Claim = lambda _: True) -> Iterator[list[Round]]:
        """Yields the rounds of each commit."""
        self.expire()
        left = list(jobs)
        while left:
            if rounds := self._assembler.rounds(left, claim, hurry=hurry):
                yield from self._commit(rounds)

    def expire(self) -> None:
        self._assembler.cache.expire()

    def _commit(self, rounds: list[Round]) -> Iterator[list[Round]]:
        try:
            written = writing.commit(self._store, rounds)
        except OwnersUnavailable as error:
            # Theirs stay in the queue.
            if others := [it for it in rounds if it.job.key.owner not in error.owners]:
                yield from self._commit(others)
        except StoreUnavailable:
            raise
        except Exception as error:
            # Find the one round that the database will not take, and let the others through.
            if len(rounds) == 1 and rounds[0].error:
                raise StoreError(f"the store {self._store.name} takes no writes") from None
            for it in rounds:
                yield from self._commit([it if len(rounds) > 1 else failed(it.job, error)])
        else:
            yield [it.brief() for it in written]
