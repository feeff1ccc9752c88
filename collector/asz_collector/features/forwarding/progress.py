"""Keeps in the store what each destination has been sent, so that no restart or second collector sends it again."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import ColumnElement, Connection, and_, func, or_, select

from asz_collector.core.clock import now_ms
from asz_collector.core.keys import NO_OWNER, SessionKey, digest
from asz_collector.store import distribution, queue
from asz_collector.store.base import Store
from asz_collector.store.schema.annotations import annotations
from asz_collector.store.schema.base import same_session
from asz_collector.store.schema.forwarding import destinations, forward_checks, forwarded
from asz_collector.store.schema.structure import sessions
from asz_collector.store.sql import select_of_owner

LEASE_MS = 9000


@dataclass
class Rows:
    """The rows to record once a batch is delivered."""

    forwarded: dict[tuple[str, int], tuple[int, bytes | None]] = field(default_factory=dict)
    checks: dict[SessionKey, tuple[int, int, int | None]] = field(default_factory=dict)  # Revision, time and due.


class Ledger:
    def __init__(self, store: Store, label: str, filters: str = "") -> None:
        self.store, self.label, self.id = store, label, digest(label)
        self._filters, self._holder = digest(filters), queue.new_token()
        self._sent = select(forwarded.c.id, forwarded.c.state).where(forwarded.c.destination == self.id)
        self._row = destinations.update().where(destinations.c.id == self.id)
        self._has_ownerless: bool | None = None

    def register(self) -> None:
        row = (self.id, self.label, False, 0, 0, 0, None, 0, 0, None, None, None, False)
        with self.store.write() as connection:
            self.store.put(connection, destinations, [row], update="label = excluded.label")

    def sent(self, connection: Connection, owner: str, ids: Iterable[int]) -> dict[int, bytes | None]:
        """Returns those of the ids that were sent, each with its state. A session may have had no owner at the time."""
        wanted = list(ids)
        owners = [NO_OWNER, owner] if owner != NO_OWNER and self._may_have_ownerless(connection) else [owner]
        rows = (row for it in owners for row in select_of_owner(connection, self._sent, forwarded.c.id, it, wanted))
        return {row.id: row.state for row in rows}

    def _may_have_ownerless(self, connection: Connection) -> bool:
        if self._has_ownerless is None:
            one = self._sent.where(forwarded.c.owner == NO_OWNER).limit(1)
            self._has_ownerless = distribution.may_hold_ownerless(connection) and bool(connection.execute(one).first())
        return self._has_ownerless

    def unchecked(
        self, connection: Connection, selected: Sequence[ColumnElement[bool]], limit: int, changed_since: int | None
    ) -> tuple[list[SessionKey], int]:
        """Returns the newest sessions that have changed since they were looked at, and how many of those there are."""
        self._has_ownerless = None
        checks = forward_checks.c
        is_checked = and_(checks.revision == sessions.c.revision, checks.filters == self._filters)
        checked = select(checks.session).where(self._check_of_session, is_checked)
        conditions = [*selected, ~checked.exists()]
        if changed_since is not None:
            conditions.append(sessions.c.changed_at >= changed_since)
        query = select(sessions.c.owner, sessions.c.session).where(*conditions).order_by(sessions.c.changed_at.desc())
        keys = [SessionKey(*row) for row in connection.execute(query.limit(limit))]
        count = select(func.count()).select_from(sessions).where(*conditions)
        return keys, len(keys) if len(keys) < limit else connection.scalar(count) or 0

    def due(
        self, connection: Connection, selected: Sequence[ColumnElement[bool]], time: int, limit: int
    ) -> list[SessionKey]:
        """Returns sessions in which a Talk that was held back has gone idle by that time."""
        query = select(sessions.c.owner, sessions.c.session).join(forward_checks, self._check_of_session)
        query = query.where(*selected, forward_checks.c.due <= time).limit(limit)
        return [SessionKey(*row) for row in connection.execute(query)]

    def newly_scored(self, connection: Connection, selected: Sequence[ColumnElement[bool]]) -> list[SessionKey]:
        """Returns the sessions with new scores.

        A score does not change its session, and is timed shortly before its commit.
        """
        is_new = and_(annotations.c.kind == "score", annotations.c.time + LEASE_MS >= forward_checks.c.time)
        query = select(sessions.c.owner, sessions.c.session).join(forward_checks, self._check_of_session)
        query = query.join(annotations, same_session(annotations, sessions)).where(*selected, is_new)
        return [SessionKey(*row) for row in connection.execute(query.distinct())]

    @property
    def _check_of_session(self) -> ColumnElement[bool]:
        return and_(same_session(forward_checks, sessions), forward_checks.c.destination == self.id)

    def acquire(self, lease_ms: int = LEASE_MS, **values: Any) -> bool:
        """Takes or renews the right to send, and then sets these columns. A crashed holder loses it after a while."""
        now = now_ms()
        is_free = or_(destinations.c.holder == self._holder, destinations.c.leased_until < now)
        taking = self._row.where(is_free).values(holder=self._holder, leased_until=now + lease_ms, **values)
        with self.store.write(durable=False) as connection:
            return bool(connection.execute(taking).rowcount)

    def renew(self) -> None:
        is_held = and_(destinations.c.holder == self._holder, destinations.c.leased_until > 0)
        with self.store.write(durable=False) as connection:
            connection.execute(self._row.where(is_held).values(leased_until=now_ms() + LEASE_MS))

    def begin(self, waiting_sessions: int) -> bool:
        since = func.coalesce(destinations.c.waiting_since, now_ms())
        return self.acquire(waiting_sessions=waiting_sessions, waiting_since=since)

    def clear_backlog(self) -> None:
        """Clears a stale backlog.

        Waiting work can vanish unsent, as when it is forgotten or another collector crashed after it.
        """
        is_stale = and_(destinations.c.waiting_since.is_not(None), destinations.c.leased_until < now_ms())
        with self.store.read() as connection:
            found = connection.scalar(select(destinations.c.id).where(destinations.c.id == self.id, is_stale))
        if found is not None:
            clearing = self._row.where(is_stale).values(waiting_sessions=0, waiting_since=None, paused=False)
            with self.store.write(durable=False) as connection:
                connection.execute(clearing)

    def release(self, **values: Any) -> None:
        with self.store.write(durable=False) as connection:
            connection.execute(self._row.where(destinations.c.holder == self._holder).values(leased_until=0, **values))

    def record(self, connection: Connection, rows: Rows, sent: int, refused: int, refusal: str | None) -> bool:
        """Records a delivery. Returns False, and records nothing, if another collector has taken over meanwhile."""
        values: dict[str, Any] = {"sent": destinations.c.sent + sent, "refused": destinations.c.refused + refused}
        if sent:
            values |= {"last_sent": now_ms(), "paused": False}
        if refusal:
            values |= {"error": refusal, "error_time": now_ms(), "paused": False}
        if not connection.execute(self._row.where(destinations.c.holder == self._holder).values(values)).rowcount:
            return False
        self._has_ownerless = None
        spans = [(owner, self.id, span, *rest) for (owner, span), rest in rows.forwarded.items()]
        self.store.put(connection, forwarded, spans)
        checks = [(*key, self.id, revision, self._filters, *rest) for key, (revision, *rest) in rows.checks.items()]
        self.store.put(connection, forward_checks, checks)
        return True


def mark_configured(store: Store, ledgers: Iterable[Ledger]) -> None:
    """Marks the configured destinations.

    One that was removed from the settings keeps its progress, but is not reported.
    """
    with store.write() as connection:
        connection.execute(destinations.update().values(configured=destinations.c.id.in_([it.id for it in ledgers])))
