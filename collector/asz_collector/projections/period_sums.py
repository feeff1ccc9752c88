"""A projection whose rows are also summed across sessions, by hour and by day."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any, ClassVar, NamedTuple

from sqlalchemy import Connection, Table, bindparam, select

from asz_collector.core.keys import SessionKey
from asz_collector.projections.base import Projection
from asz_collector.store.base import Store
from asz_collector.store.schema.base import of_session
from asz_collector.store.sql import AnyRow

HOUR_MS = 3_600_000
PERIOD_HOURS = (24, 1)


class Addition(NamedTuple):
    """What a row of a session adds to the sums. Negative amounts take it back."""

    owner: str
    time: int  # Negative if it is not known.
    key: tuple[Any, ...]  # The rest of the key of the sums, from `app` on.
    amounts: Sequence[int]

    def taken_back(self) -> "Addition":
        return self._replace(amounts=[-amount for amount in self.amounts])


class SummedProjection(Projection):
    """Its `items` are Additions. They commit with the session's own rows, so the two always agree."""

    sums: ClassVar[Table]

    @classmethod
    @abstractmethod
    def addition(cls, row: AnyRow) -> Addition:
        """Returns what a stored row of the projection's first table has added."""

    @classmethod
    def write(cls, store: Store, connection: Connection, items: Sequence[Addition]) -> None:
        changes = _merged(items)
        keys = cls.sums.primary_key.columns.keys()
        amounts = cls.sums.columns.keys()[len(keys) :]
        update = ", ".join(f"{name} = {cls.sums.name}.{name} + excluded.{name}" for name in amounts)
        store.put(connection, cls.sums, [(*key, *sums) for key, sums in sorted(changes.items())], update=update)
        # An empty row would keep the names of a forgotten session's app and nodes.
        if reduced := [dict(zip(keys, key, strict=True)) for key, sums in changes.items() if max(sums) <= 0]:
            same_key = (cls.sums.c[name] == bindparam(name) for name in keys)
            connection.execute(cls.sums.delete().where(*same_key, *(cls.sums.c[it] == 0 for it in amounts)), reduced)

    @classmethod
    def drop(cls, store: Store, connection: Connection, key: SessionKey, runtime: str) -> None:
        stored = connection.execute(select(cls.tables[0]).where(of_session(cls.tables[0], key)))
        if items := [cls.addition(row).taken_back() for row in stored]:
            cls.write(store, connection, items)
        super().drop(store, connection, key, runtime)

    @classmethod
    def clear(cls, store: Store, connection: Connection) -> None:
        connection.execute(cls.sums.delete())
        super().clear(store, connection)


def _merged(items: Iterable[Addition]) -> dict[tuple[Any, ...], Sequence[int]]:
    merged: dict[tuple[Any, ...], Sequence[int]] = {}

    def add(key: tuple[Any, ...], amounts: Sequence[int]) -> None:
        merged[key] = list(map(int.__add__, merged[key], amounts)) if key in merged else amounts

    for owner, time, key, amounts in items:
        add((owner, 1, max(time // HOUR_MS, -1), *key), amounts)
    for (owner, _, start, *rest), amounts in list(merged.items()):
        add((owner, 24, max(start // 24 * 24, -1), *rest), amounts)
    return {key: amounts for key, amounts in merged.items() if any(amounts)}
