"""The sessions that stay in memory between rounds."""

import time
from collections import OrderedDict

from asz_collector.core.keys import SessionKey
from asz_collector.pipeline.live import LiveSession

# A step costs about 2 KB in memory. The newest session of each tier stays whatever its size.
ACTIVE_STEPS = 400_000
OTHER_STEPS = 4_000
SESSION_OVERHEAD_STEPS = 40
ACTIVE_SECONDS = 1800


class _Tier:
    def __init__(self, budget: int) -> None:
        self._budget, self._weight = budget, 0
        self._entries: OrderedDict[SessionKey, tuple[LiveSession, int, float]] = OrderedDict()

    def pop(self, key: SessionKey) -> LiveSession | None:
        if key not in self._entries:
            return None
        session, weight, _ = self._entries.pop(key)
        self._weight -= weight
        return session

    def add(self, session: LiveSession) -> None:
        weight = len(session.structure.steps) + len(session.structure.unplaced) + SESSION_OVERHEAD_STEPS
        self._entries[session.key] = (session, weight, time.monotonic())
        self._weight += weight
        while self._weight > self._budget and len(self._entries) > 1:
            self.pop(next(iter(self._entries)))

    def expire(self) -> None:
        while self._entries and next(iter(self._entries.values()))[2] < time.monotonic() - ACTIVE_SECONDS:
            self.pop(next(iter(self._entries)))


class SessionCache:
    """The cache has two tiers, so that a backfill neither fills memory nor pushes out the live sessions."""

    def __init__(self) -> None:
        self._active, self._other = _Tier(ACTIVE_STEPS), _Tier(OTHER_STEPS)

    def pop(self, key: SessionKey) -> LiveSession | None:
        return self._active.pop(key) or self._other.pop(key)

    def keep(self, session: LiveSession, *, active: bool) -> None:
        (self._active if active else self._other).add(session)

    def expire(self) -> None:
        self._active.expire()
        self._other.expire()
