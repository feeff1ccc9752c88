"""Authenticates callers, checks their scope and limits their rate."""

import asyncio
import time

from asz_collector.access import callers, signins, tokens
from asz_collector.access.callers import Caller
from asz_collector.access.tokens import Scope
from asz_collector.access.usage import UsageRecorder
from asz_collector.core.errors import Forbidden, Overloaded, Unauthenticated
from asz_collector.core.keys import NO_OWNER
from asz_collector.store.base import Store
from asz_collector.store.sql import AnyRow

# The least time between two queries, while several tokens are calling.
BUSY_QUERY_SECONDS = 0.03
WRONG_CODES, WRONG_CODES_SECONDS = 10, 600

_Found = tuple[AnyRow, Caller | None]


def bearer(authorization: str | None) -> str | None:
    scheme, _, token = (authorization or "").strip().partition(" ")
    return token.strip() if scheme.lower() == "bearer" else None


class RateLimit:
    """A rate limit with a token bucket for each name. A bucket fills within `seconds`."""

    def __init__(self, size: int, seconds: float, refusal: str) -> None:
        self._size, self._rate, self._refusal = size, size / seconds, refusal
        self._buckets: dict[str, tuple[float, float]] = {}

    def spend(self, name: str) -> None:
        now = time.monotonic()
        left, then = self._buckets.get(name, (self._size, now))
        left = min(self._size, left + (now - then) * self._rate)
        if left < 1:
            raise Overloaded(self._refusal)
        self._buckets[name] = (left - 1, now)

    def refund(self, name: str) -> None:
        left, then = self._buckets[name]
        self._buckets[name] = (left + 1, then)


class Gate:
    """Checks each request against the store, so that a change of access applies at once on every collector."""

    def __init__(self, store: Store, rate_limit: int, *, exposed: bool) -> None:
        self._store = store
        self._needs_token = exposed
        self.usage = UsageRecorder(store)
        self.requests = RateLimit(rate_limit, 1, f"this token is over its limit of {rate_limit} requests a second")
        self.codes = RateLimit(WRONG_CODES, WRONG_CODES_SECONDS, "too many wrong codes; wait a minute")
        self._turn, self._rests_until = asyncio.Lock(), 0.0
        self._asked: set[str] = set()
        self._next: asyncio.Task[dict[str, _Found]] | None = None

    async def admit(self, token: str | None, scope: Scope, *, signin: str | None = None, host: str = "") -> Caller:
        """Returns the caller, or raises Unauthenticated, Forbidden or Overloaded.

        A refused agent is recorded under `host`.
        """
        row = None
        try:
            if signin and not token:
                caller = await asyncio.to_thread(self._signed_in, signin)
            else:
                row, caller = await self._by_token(token)
            if caller is None and self._needs_token:
                raise Unauthenticated(_why_unknown(token, row, signin))
            caller = caller or Caller()
            if not caller.may(scope):
                raise Forbidden(_why_forbidden(caller, row, scope))
        except (Unauthenticated, Forbidden) as error:
            if host:
                self.usage.refused(row.owner if row else NO_OWNER, host, str(error))
            raise
        if caller.name:
            self.requests.spend(caller.name)
        if row:
            self.usage.used(row)
        return caller

    async def again(self, caller: Caller) -> Caller | None:
        """Checks the caller of an open connection again. Returns None if its access has ended."""
        if caller.signin:
            return await asyncio.to_thread(self._signed_in, caller.signin)
        return (await self._by_token(caller.token))[1] or (None if self._needs_token else Caller())

    async def is_open(self) -> bool:
        """Says whether the collector asks for no token, as on a laptop."""
        return await self.again(Caller()) is not None

    @property
    def may_be_open(self) -> bool:
        """Like `is_open`, but without a query. Once it is false, it stays so."""
        return not self._needs_token

    def _signed_in(self, signin: str) -> Caller | None:
        with self._store.read_latest() as connection:
            self._needs_token = self._needs_token or tokens.any_exists(connection)
            return signins.caller_of(connection, signin)

    async def _by_token(self, token: str | None) -> tuple[AnyRow | None, Caller | None]:
        """Looks the token up. The callers that arrive during one query share the next query."""
        if self._needs_token and not token:
            return None, None
        self._asked.add(token or "")
        self._next = self._next or asyncio.create_task(self._look_up_asked())
        row, caller = (await asyncio.shield(self._next)).get(token or "", (None, None))
        return row, caller._replace(token=token) if caller else None

    async def _look_up_asked(self) -> dict[str, _Found]:
        async with self._turn:
            await asyncio.sleep(self._rests_until - time.monotonic())
            asked, self._asked, self._next = self._asked - {""}, set(), None
            self._rests_until = time.monotonic() + BUSY_QUERY_SECONDS * (len(asked) > 1)
            return await asyncio.to_thread(self._find, asked)

    def _find(self, asked: set[str]) -> dict[str, _Found]:
        with self._store.read_latest() as connection:
            self._needs_token = self._needs_token or tokens.any_exists(connection)
            found = tokens.find(connection, asked).items()
            return {token: (row, callers.of_token(connection, row)) for token, row in found}


def _why_unknown(token: str | None, row: AnyRow | None, signin: str | None) -> str:
    if row and row.scope == tokens.LOGIN:
        return "your login has ended"
    if row:
        return f"the token {row.name} {'is revoked' if row.revoked else 'has expired'}"
    if token:
        return "the token is unknown or revoked"
    return "your sign-in has ended" if signin else "a token is needed, as `Authorization: Bearer`"


def _why_forbidden(caller: Caller, row: AnyRow | None, scope: Scope) -> str:
    if not caller.name:
        return "this collector has no sign-in, so there is no access to manage; start with `asz token create`"
    needed = scope if scope in tokens.GRANTS else Scope.ADMIN
    if row and row.scope != tokens.LOGIN:
        return f"this needs a token of scope {needed}, not {row.scope}"
    return f"this needs the scope {needed}"
