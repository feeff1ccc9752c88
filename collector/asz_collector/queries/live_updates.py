"""Tells open pages which sessions changed. It reads the store, so it also sees what other collectors wrote."""

import asyncio
import contextlib
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from sqlalchemy import literal_column, select

from asz_collector.access.visibility import EVERYTHING, Visibility
from asz_collector.core.clock import now_ms
from asz_collector.core.errors import StoreError
from asz_collector.core.keys import SessionKey
from asz_collector.store.base import Store
from asz_collector.store.schema.access import audit
from asz_collector.store.schema.structure import sessions

POLL_SECONDS = 0.2
PAUSE_SECONDS = 0.03
# A round is stamped before it commits, and by its own collector's clock.
OVERLAP_MS = 10_000
MAX_CHANGES = 2000

# Only the audit log shows that another process removed a session. The event's detail is the runtime.
_REMOVALS = (
    select(*audit.c["owner", "detail", "session_id"], literal_column("0"), audit.c.time)
    .where(audit.c.action.in_(("forget", "prune")))
    .order_by(audit.c.time.desc())
)


class Change(NamedTuple):
    owner: str
    runtime: str
    id: str
    revision: int  # 0 for a session that was removed.
    time: int

    def is_in(self, visibility: Visibility) -> bool:
        return visibility.is_everything or visibility.includes(SessionKey.of(self.owner, self.runtime, self.id))


class Subscription:
    """Keeps only the latest change of each session, so a slow reader costs no more than a fast one."""

    def __init__(self, visibility: Visibility) -> None:
        self.visibility = visibility
        self._waiting: dict[tuple[str, str, str], Change] = {}
        self.woken = asyncio.Event()

    def add(self, changes: Iterable[Change]) -> None:
        self._waiting.update({(it.owner, it.runtime, it.id): it for it in changes if it.is_in(self.visibility)})
        if self._waiting:
            self.woken.set()

    async def take(self, timeout_seconds: float) -> list[Change]:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self.woken.wait(), timeout_seconds)
        self.woken.clear()
        taken, self._waiting = list(self._waiting.values()), {}
        return taken


class Changes:
    def __init__(self, store: Store) -> None:
        self._store, self._loop = store, asyncio.get_running_loop()
        self._subscriptions: set[Subscription] = set()
        self._committed = asyncio.Event()

    def note_commit(self) -> None:
        """Signals that a commit has happened. It may be called from any thread."""
        self._loop.call_soon_threadsafe(self._committed.set)

    def note_removal(self, owner: str, runtime: str, native_id: str) -> None:
        """Announces that a session was removed. It may be called from any thread."""
        self._loop.call_soon_threadsafe(self._publish, [Change(owner, runtime, native_id, 0, now_ms())])

    def wake_readers(self) -> None:
        for subscription in self._subscriptions:
            subscription.woken.set()

    @contextlib.contextmanager
    def subscribe(self, visibility: Visibility) -> Iterator[Subscription]:
        self._subscriptions.add(subscription := Subscription(visibility))
        self._committed.set()
        try:
            yield subscription
        finally:
            self._subscriptions.discard(subscription)

    def since(self, time_ms: int, visibility: Visibility = EVERYTHING) -> list[Change]:
        query = select(*sessions.c["owner", "runtime", "native_id", "revision", "changed_at"])
        query = query.where(sessions.c.changed_at > time_ms - OVERLAP_MS, visibility.condition(sessions))
        removals = _REMOVALS.where(audit.c.time > time_ms - OVERLAP_MS, visibility.condition(audit))
        with self._store.read() as connection:
            removed = connection.execute(removals.limit(MAX_CHANGES)).all()
            changed = connection.execute(query.order_by(sessions.c.changed_at.desc()).limit(MAX_CHANGES)).all()
        return list(map(Change._make, (*removed, *changed)))

    async def watch(self) -> None:
        seen: set[Change] = set()
        checked = None
        while True:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._committed.wait(), POLL_SECONDS if self._subscriptions else None)
            self._committed.clear()
            if not self._subscriptions:
                checked = None
                continue
            with contextlib.suppress(StoreError):
                began = now_ms()
                found = await asyncio.to_thread(self.since, checked or began)
                self._publish([it for it in found if it not in seen])
                seen, checked = set(found), began
            await asyncio.sleep(PAUSE_SECONDS)

    def _publish(self, changes: Iterable[Change]) -> None:
        for subscription in self._subscriptions:
            subscription.add(changes)
