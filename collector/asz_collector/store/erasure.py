"""Tracks pending erasures. Deleted text stays in a database's files until they are rewritten."""

import secrets
from collections.abc import Iterable

from sqlalchemy import Connection, bindparam, func, select

from asz_collector.core.clock import now_ms
from asz_collector.store.schema.erasure import erasures


def schedule(connection: Connection) -> None:
    """Records a pending erasure.

    Call it in the transaction that deletes the text, so that no crash loses the record.
    """
    connection.execute(erasures.insert().values(id=secrets.randbits(62), since=now_ms()))


def pending_since(connection: Connection) -> int | None:
    since: int | None = connection.scalar(select(func.min(erasures.c.since)))
    return since


def pending(connection: Connection) -> list[int]:
    return list(connection.scalars(select(erasures.c.id)))


def clear(connection: Connection, done: Iterable[int]) -> None:
    """Clears pending erasures. Pass only those that were read before the files were rewritten."""
    if rows := [{"done": it} for it in done]:
        connection.execute(erasures.delete().where(erasures.c.id == bindparam("done")), rows)
