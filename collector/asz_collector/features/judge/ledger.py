"""Who is judging what, which tries have failed, and what today's verdicts have cost. All collectors share it."""

from datetime import UTC, datetime
from typing import NamedTuple

import msgspec
from sqlalchemy import ColumnElement, Connection, and_, select

from asz_collector.core.clock import now_ms
from asz_collector.core.keys import SessionKey
from asz_collector.store.base import Store
from asz_collector.store.schema.annotations import judge_tries
from asz_collector.store.schema.base import meta, of_session

# No owner has this name, so it serves as the lock of the budget.
BUDGET_LOCK = "\x01judge"
_SPENT = "judge_spent"


class Spent(msgspec.Struct):
    day: str  # In UTC.
    verdicts: int = 0
    nano_usd: int = 0


def spent(connection: Connection) -> Spent:
    today = Spent(datetime.now(UTC).date().isoformat())
    stored = connection.scalar(select(meta.c.value).filter_by(name=_SPENT))
    last = msgspec.json.decode(stored, type=Spent) if stored else today
    return last if last.day == today.day else today


def spend(store: Store, connection: Connection, verdicts: int, nano_usd: int) -> None:
    before = spent(connection)
    after = Spent(before.day, max(before.verdicts + verdicts, 0), max(before.nano_usd + nano_usd, 0))
    store.put(connection, meta, [(_SPENT, msgspec.json.encode(after).decode())])


class Try(NamedTuple):
    session: SessionKey
    rubric: str
    model: str

    @property
    def is_row(self) -> ColumnElement[bool]:
        column = judge_tries.c
        return and_(of_session(judge_tries, self.session), column.rubric == self.rubric, column.model == self.model)


def claim(store: Store, connection: Connection, attempt: Try, lease_ms: int, *, is_asked: bool) -> bool:
    """Claims a try, or returns False if another process holds it.

    A recent failure holds off a collector, but not a person who asks for the verdict (`is_asked`).
    """
    row = connection.execute(select(judge_tries).where(attempt.is_row)).first()
    if row and row.held_until > now_ms() and not (is_asked and row.error):
        return False
    store.put(connection, judge_tries, [(*attempt.session, attempt.rubric, attempt.model, now_ms() + lease_ms, None)])
    return True


def release(connection: Connection, attempt: Try, error: str | None, pause_ms: int) -> None:
    failed = judge_tries.update().values(error=error, held_until=now_ms() + pause_ms)
    connection.execute((failed if error else judge_tries.delete()).where(attempt.is_row))
