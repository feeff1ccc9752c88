"""Works through the sessions that a destination has not received, a batch at a time.

A batch is recorded in the ledger only after it was delivered, so a crash in between repeats it with the same ids.
"""

import threading
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from typing import NamedTuple, Protocol

from sqlalchemy import ColumnElement, Connection

from asz_agent.logs import log
from asz_collector.core.clock import now_ms
from asz_collector.core.errors import AszError, StoreError
from asz_collector.core.keys import SessionKey
from asz_collector.core.settings import Settings
from asz_collector.features.forwarding.planning import Entry, Plan, Timing
from asz_collector.features.forwarding.progress import LEASE_MS, Ledger, Rows
from asz_collector.features.forwarding.spans import WorkSpan
from asz_collector.features.forwarding.structure import SessionStructure, of_one_session
from asz_collector.queries.lookup import activity_conditions, session_conditions
from asz_collector.queries.parameters import Filters
from asz_collector.queries.view import View
from asz_collector.store.schema.structure import pending, sessions

SESSIONS_PER_PASS = 500
SETTLE_MS = 5000
# Between two full scans, only the sessions that changed recently are checked.
FULL_SCAN_SECONDS = 60
SCORES_SCAN_SECONDS = 10

_NEVER = 1 << 62
# These are two statements, because Citus cannot join the queue to a session's row in a subquery.
_PENDING = of_one_session(pending, "wanted").where(pending.c.wanted > 0)
_SESSION = of_one_session(sessions)


class Delivered(NamedTuple):
    sent: int
    refused: int = 0
    refusal: str | None = None


class Batch(Protocol):
    def add(self, session: SessionStructure, span: WorkSpan) -> bool:
        """Adds a span, and returns whether there is room for more."""

    def deliver(self) -> Delivered | None:
        """Sends the batch. Returns None if its spans have to be batched again."""

    def commit(self, connection: Connection) -> None:
        """Runs in the transaction that records the batch."""


class Sink(Protocol):
    def opened(self) -> AbstractContextManager[object]:
        """Returns a context that lasts for one pass."""

    def batch(self) -> Batch: ...


class Busy(AszError):
    """Another process is sending to the same destination."""


class Forwarder:
    def __init__(
        self, settings: Settings, ledger: Ledger, filters: Filters, sink: Sink, settle_ms: int = SETTLE_MS
    ) -> None:
        self.ledger, self._store, self._settings = ledger, ledger.store, settings
        self._filters, self._sink, self._settle_ms = filters, sink, settle_ms
        self._full_scan_at = self._scores_scan_at = 0.0
        self._changed_since = 0
        self.sent = self.refused = 0
        self.failed_sessions = 0

    def run_pass(self) -> bool:
        """Sends one pass, and returns whether more is waiting.

        If it raises, the next pass repeats what was not recorded.
        """
        is_full_scan = time.monotonic() >= self._full_scan_at
        keys, waiting = self._waiting(is_full_scan)
        if not keys:
            if is_full_scan:
                self.ledger.clear_backlog()
            return False
        if not self.ledger.begin(waiting):
            self._scan_again()
            raise Busy(f"another asz is sending to {self.ledger.label}")
        done = threading.Event()
        threading.Thread(target=self._keep_lease, args=(done,), name="forwarding lease", daemon=True).start()
        outcome: dict[str, object] = {}
        try:
            with self._sink.opened():
                left = waiting - len(keys) if self._send(keys) else waiting
            outcome = {"waiting_sessions": left, "paused": False} | ({} if left else {"waiting_since": None})
            # Sessions that have gone idle are not counted in advance, so a full pass may have left some.
            return bool(left) or len(keys) >= SESSIONS_PER_PASS
        except AszError as error:
            outcome = {} if isinstance(error, Busy) else {"error": str(error), "error_time": now_ms(), "paused": True}
            raise
        finally:
            done.set()
            if outcome.get("waiting_sessions") != 0:
                self._scan_again()
            self.ledger.release(**outcome)

    def held_back(self, connection: Connection) -> int:
        """Counts the sessions that have a Talk that is not over yet."""
        return len(self.ledger.due(connection, self._selected(connection), _NEVER, SESSIONS_PER_PASS))

    def _scan_again(self) -> None:
        self._full_scan_at = self._scores_scan_at = 0

    def _selected(self, connection: Connection) -> list[ColumnElement[bool]]:
        view = View(self._store, connection, self._settings)
        return [*session_conditions(view, self._filters), *activity_conditions(self._filters)]

    def _waiting(self, is_full_scan: bool) -> tuple[list[SessionKey], int]:
        clock, since = time.monotonic(), None
        if not is_full_scan:
            since = self._changed_since
        else:
            # A session's time of change is taken before its commit, perhaps by another machine's clock.
            self._full_scan_at, self._changed_since = clock + FULL_SCAN_SECONDS, now_ms() - 1000 * FULL_SCAN_SECONDS
        with self._store.read() as connection:
            selected = self._selected(connection)
            changed, count = self.ledger.unchecked(connection, selected, SESSIONS_PER_PASS, since)
            others = self.ledger.due(connection, selected, now_ms(), SESSIONS_PER_PASS)
            if clock >= self._scores_scan_at:
                self._scores_scan_at = clock + SCORES_SCAN_SECONDS
                others += self.ledger.newly_scored(connection, selected)
        keys = list(dict.fromkeys([*changed, *others]))
        return keys, count + len(keys) - len(changed)

    def _keep_lease(self, done: threading.Event) -> None:
        while not done.wait(LEASE_MS / 1000 / 3):
            with suppress(StoreError):  # If the lease runs out meanwhile, recording the batch fails.
                self.ledger.renew()

    def _send(self, keys: Sequence[SessionKey]) -> bool:
        """Sends these sessions. Returns False if the pass has to begin again."""
        cursor = _Cursor(self, keys)
        while not cursor.is_done:
            batch, rows = self._sink.batch(), Rows()
            cursor.fill(batch, rows)
            if (delivered := batch.deliver()) is None:
                return False
            self._record(batch, rows, delivered)
        return True

    def _record(self, batch: Batch, rows: Rows, delivered: Delivered) -> None:
        # These rows belong to whoever holds the lease, so no owner's lock is needed, and ingest never waits.
        with self._store.write(durable=False) as connection:
            if not self.ledger.record(connection, rows, *delivered):
                raise Busy(f"another asz has taken over sending to {self.ledger.label}")
            batch.commit(connection)
        self.sent += delivered.sent
        self.refused += delivered.refused

    def plan(self, connection: Connection, key: SessionKey, known: Plan | None) -> Plan | None:
        """Returns a session's plan, which is `known` if the session is unchanged, or None if it is gone."""
        is_pending = connection.scalar(_PENDING, key._asdict()) is not None
        row = connection.execute(_SESSION, key._asdict()).first()
        if row is None:
            return None
        if known and known.session.row.revision == row.revision:
            known.session.connection = connection
            return known
        timing = Timing(now_ms(), round(self._settings.idle_gap * 1000), self._settle_ms, is_pending)
        return Plan(SessionStructure(connection, row), self.ledger, self._filters, timing)


class _Cursor:
    """A place in the sessions of a pass. It holds no transaction between two batches."""

    def __init__(self, forwarder: Forwarder, keys: Sequence[SessionKey]) -> None:
        self._forwarder, self._keys = forwarder, deque(keys)
        self._plan: Plan | None = None
        self._entries: Iterator[Entry] = iter(())

    @property
    def is_done(self) -> bool:
        return not self._keys

    def fill(self, batch: Batch, rows: Rows) -> None:
        with self._forwarder.ledger.store.read() as connection:
            while self._keys and self._add_session(connection, self._keys[0], batch, rows):
                self._keys.popleft()
                self._plan = None

    def _add_session(self, connection: Connection, key: SessionKey, batch: Batch, rows: Rows) -> bool:
        """Adds a session's spans. Returns False if the batch fills up first."""
        try:
            if (plan := self._forwarder.plan(connection, key, self._plan)) is None:
                return True
            if plan is not self._plan:
                self._plan, self._entries = plan, plan.entries()
            for entry_id, span, state in self._entries:
                has_room = span is None or (key.owner, entry_id) in rows.forwarded or batch.add(plan.session, span)
                rows.forwarded[key.owner, entry_id] = key.session, state
                if not has_room:
                    return False
            rows.checks[key] = plan.session.row.revision, plan.time, plan.due
        except StoreError:
            raise
        except Exception as error:
            # One session must not hold up the others. It is tried again later. The message could quote its text.
            log.error("cannot forward a session", session=f"{key.session:x}", error=type(error).__name__)
            self._forwarder.failed_sessions += 1
            connection.rollback()  # After a failed statement, PostgreSQL runs no other in the same transaction.
            if row := connection.execute(_SESSION, key._asdict()).first():
                rows.checks[key] = row.revision, now_ms(), now_ms() + 3_600_000
        return True
