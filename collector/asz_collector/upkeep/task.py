"""The background task that maintains the store: it applies the retention, records damage and erases deleted text."""

import math
import time
from collections.abc import Iterator

from asz_agent.logs import log
from asz_collector.core.settings import Settings
from asz_collector.core.supervisor import Task
from asz_collector.ingest import agents
from asz_collector.queries import store_status
from asz_collector.store.base import Store
from asz_collector.upkeep import damage, erasure, retention

TURN_SECONDS = 5
RETENTION_CHECK_SECONDS = 3600
SHORT_RETENTION_SECONDS = 86_400
# Erasing rewrites the whole database and holds up landing, so it gets no more than this share of the time.
ERASING_SHARE = 0.05


def tasks(store: Store, settings: Settings) -> Iterator[Task]:
    routine = Routine(store, settings)
    routine.warn()
    yield Task("store maintenance", lambda _: routine.turn())


class Routine:
    def __init__(self, store: Store, settings: Settings) -> None:
        self._store, self._settings = store, settings
        self._shortest_age = retention.shortest_age(settings)
        self._prune_at = self._erase_at = 0.0
        self._why_not_erased: str | None = None

    def warn(self) -> None:
        if self._shortest_age < SHORT_RETENTION_SECONDS:
            log.warning(
                "the retention is under a day, so sessions are deleted permanently within hours",
                seconds=self._shortest_age,
            )
        with self._store.read() as connection:
            if store_status.is_remask_due(connection):
                log.warning(store_status.REMASK_NOTE)

    def turn(self) -> float:
        agents.remove_ended(self._store)
        self._prune()
        if damaged := damage.note_damage(self._store):
            log.warning("damaged evidence shows as a gap until its agent sends it again", sources=damaged)
        self._erase()
        return TURN_SECONDS

    def _prune(self) -> None:
        if self._shortest_age < math.inf and time.monotonic() >= self._prune_at:
            if any(outcome := retention.apply(self._store, self._settings)):
                log.info("applied the retention", **outcome._asdict())
            self._prune_at = time.monotonic() + min(RETENTION_CHECK_SECONDS, self._shortest_age / 10)

    def _erase(self) -> None:
        if (began := time.monotonic()) >= self._erase_at:
            why = erasure.erase_if_due(self._store)
            self._erase_at = began + (time.monotonic() - began) / (1 if why else ERASING_SHARE)
            if why and why != self._why_not_erased:
                log.warning("deleted text is still on disk", reason=why)
            self._why_not_erased = why
