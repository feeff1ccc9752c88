"""Decides who a caller is and what it may do."""

import asyncio
import time
from typing import NamedTuple

from asz_collector.access import tokens
from asz_collector.access.sight import EVERYTHING, Sight
from asz_collector.access.tokens import Scope
from asz_collector.core.errors import Forbidden, Overloaded, Unauthenticated
from asz_collector.core.keys import NO_OWNER
from asz_collector.store.base import Store
from asz_collector.store.sql import AnyRow

# The least time between two queries, while several tokens are calling.
BUSY_QUERY_SECONDS = 0.03


class Caller(NamedTuple):
    owner: str = NO_OWNER  # Of what it writes.
    sight: Sight = EVERYTHING
    token: str | None = None
    name: str = ""  # The token's, or the owner of a person who has signed in. Empty where nobody has to.
    scopes: frozenset[Scope] = frozenset(Scope)

    def may(self, scope: Scope | str) -> bool:
        return scope in self.scopes

    @property
    def sees(self) -> str | None:
        """Its own owner, or None if it sees everyone's sessions."""
        return None if self.sight.is_everything else self.owner


def bearer(authorization: str | None) -> str | None:
    scheme, _, token = (authorization or "").strip().partition(" ")
    return token.strip() if scheme.lower() == "bearer" else None


class Gate:
    """Asks the store each time, so a token that is created or revoked counts at once on every collector."""

    def __init__(self, store: Store, rate_limit: int, *, exposed: bool) -> None:
        self._store, self._rate = store, rate_limit
        self._needs_token = exposed
        self._turn, self._rests_until = asyncio.Lock(), 0.0
        self._asked: set[str] = set()
        self._next: asyncio.Task[dict[str, AnyRow]] | None = None
        self._allowances: dict[str, tuple[float, float]] = {}

    async def admit(self, token: str | None, scope: Scope) -> Caller:
        """Raises Unauthenticated, Forbidden or Overloaded."""
        row = None if self._needs_token and not token else await self._look_up(token)
        if row is None and self._needs_token:
            problem = "the token is unknown or revoked" if token else "a token is needed, as `Authorization: Bearer`"
            raise Unauthenticated(problem)
        if row is None:
            return Caller()
        if scope not in (scopes := tokens.GRANTS[Scope(row.scope)]):
            raise Forbidden(f"this needs a token of scope {scope}, not {row.scope}")
        self._spend(row.name)
        return Caller(row.owner, Sight.of(None if row.sees_all else row.owner), token, row.name, scopes)

    async def still_admits(self, caller: Caller) -> bool:
        """For a connection that stays open: its token may have been revoked, or the first one created."""
        return await self._look_up(caller.token) is not None or not self._needs_token

    async def _look_up(self, token: str | None) -> AnyRow | None:
        """Callers that arrive during one query share the next."""
        self._asked.add(token or "")
        self._next = self._next or asyncio.create_task(self._look_up_asked())
        return (await asyncio.shield(self._next)).get(token or "")

    async def _look_up_asked(self) -> dict[str, AnyRow]:
        async with self._turn:
            await asyncio.sleep(self._rests_until - time.monotonic())
            asked, self._asked, self._next = self._asked - {""}, set(), None
            self._rests_until = time.monotonic() + BUSY_QUERY_SECONDS * (len(asked) > 1)
            return await asyncio.to_thread(self._find, asked)

    def _find(self, asked: set[str]) -> dict[str, AnyRow]:
        with self._store.read_latest() as connection:
            if not self._needs_token and tokens.any_exists(connection):
                self._needs_token = True
            return tokens.find_valid(connection, asked)

    def _spend(self, name: str) -> None:
        """A token bucket that holds one second's worth of requests."""
        now = time.monotonic()
        left, then = self._allowances.get(name, (self._rate, now))
        left = min(self._rate, left + (now - then) * self._rate)
        if left < 1:
            raise Overloaded(f"this token is over its limit of {self._rate} requests a second")
        self._allowances[name] = (left - 1, now)
