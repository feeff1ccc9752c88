"""Deleted text stays in a database's files until they are rewritten. That is recorded as a debt until it is done."""

import secrets

from sqlalchemy import Connection, func, select

from asz_collector.core.clock import now_ms
from asz_collector.store.base import Store
from asz_collector.store.schema.erasure import erasures


def owe(connection: Connection) -> None:
    """Belongs in the transaction that deletes the text, so that no crash loses the debt."""
    connection.execute(erasures.insert().values(id=secrets.randbits(62), since=now_ms()))


def owed_since(connection: Connection) -> int | None:
    return connection.scalar(select(func.min(erasures.c.since)))


def pay(store: Store) -> None:
    """Raises StoreError with the cause if the debt has to stay. With no debt, it costs one query."""
    with store.read() as connection:
        debts = connection.scalars(select(erasures.c.id).limit(10_000)).all()
    if debts:
        store.reclaim_space()
        with store.write() as connection:
            connection.execute(erasures.delete().where(erasures.c.id.in_(debts)))
