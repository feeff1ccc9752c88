"""Records the use of tokens and the refusals of agents in the background, and deletes expired access records."""

import asyncio
import contextlib

from sqlalchemy import func, select

from asz_agent.logs import log
from asz_collector.access.tokens import LOCK
from asz_collector.core.clock import now_ms
from asz_collector.core.errors import StoreError
from asz_collector.store.base import Store
from asz_collector.store.schema.access import audit, enrolments, refusals, signins, tokens
from asz_collector.store.sql import AnyRow

# The precision of the time of a token's last use.
USE_PRECISION_MS = 300_000
MAX_UNKNOWN_MACHINES = 200
_PAUSE_SECONDS = 1
_TIDY_SECONDS = 3600
_REFUSAL_MS = 30 * 86_400_000


class UsageRecorder:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._used: set[bytes] = set()
        self._refused: dict[tuple[str, str], tuple[str, int]] = {}
        self._noted = asyncio.Event()

    def used(self, token: AnyRow) -> None:
        if (token.last_used or 0) < now_ms() - USE_PRECISION_MS:
            self._used.add(token.digest)
            self._noted.set()

    def refused(self, owner: str, host: str, reason: str) -> None:
        if host.isprintable() and (owner or len(self._refused) < MAX_UNKNOWN_MACHINES):
            self._refused[owner, host[:255]] = (reason, now_ms())
            self._noted.set()

    async def run(self, audit_retention: float) -> None:
        """Writes what was recorded and deletes expired rows, until it is cancelled."""
        clock, tidy_at = asyncio.get_running_loop().time, 0.0
        while True:
            used, self._used = self._used, set()
            refused, self._refused = self._refused, {}
            self._noted.clear()
            try:
                if used or refused:
                    await asyncio.to_thread(self._write, used, refused)
                if clock() >= tidy_at:
                    tidy_at = clock() + min(_TIDY_SECONDS, audit_retention / 10)
                    await asyncio.to_thread(self._tidy, round(audit_retention * 1000))
            except StoreError as error:
                log.warning("cannot record the use of tokens", reason=str(error))
            await asyncio.sleep(_PAUSE_SECONDS)
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._noted.wait(), tidy_at - clock())

    def _write(self, used: set[bytes], refused: dict[tuple[str, str], tuple[str, int]]) -> None:
        with self._store.write([LOCK], durable=False) as connection:
            connection.execute(tokens.update().where(tokens.c.digest.in_(used)).values(last_used=now_ms()))
            self._store.put(connection, refusals, [(*machine, *refusal) for machine, refusal in refused.items()])
            # A caller without a token can claim any host name, so only the newest of those refusals are kept.
            unknown = select(refusals.c.host).where(refusals.c.owner == "").order_by(refusals.c.time.desc())
            surplus = connection.scalars(unknown.offset(MAX_UNKNOWN_MACHINES)).all() if refused else []
            connection.execute(refusals.delete().where(refusals.c.owner == "", refusals.c.host.in_(surplus)))

    def _tidy(self, audit_retention_ms: int) -> None:
        now = now_ms()
        limits = {
            audit.c.time: now - audit_retention_ms,
            signins.c.expires: now,
            enrolments.c.expires: now,
            refusals.c.time: now - _REFUSAL_MS,
        }
        with self._store.read_latest() as connection:
            due = [it for it, limit in limits.items() if (connection.scalar(select(func.min(it))) or now) < limit]
        for column in due:
            with self._store.write([LOCK]) as connection:
                connection.execute(column.table.delete().where(column < limits[column]))
