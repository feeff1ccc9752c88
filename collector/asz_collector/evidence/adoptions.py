"""Records which ownerless sessions and sources were adopted, so that their later data goes to the same owner."""

from collections.abc import Iterable

from sqlalchemy import Connection, select

from asz_collector.core.keys import NO_OWNER
from asz_collector.evidence.heads import Head
from asz_collector.store.base import Store
from asz_collector.store.schema.evidence import adoptions, sources

_ALL = select(adoptions).where(adoptions.c.owner == NO_OWNER)


def add(store: Store, connection: Connection, numbers: Iterable[int], adopter: str) -> None:
    store.put(connection, adoptions, [(NO_OWNER, number, adopter) for number in numbers])


def exist(connection: Connection) -> bool:
    return connection.execute(_ALL.limit(1)).first() is not None


def adopters(store: Store, connection: Connection, numbers: Iterable[int]) -> dict[int, str]:
    rows = store.select_owned(connection, _ALL, adoptions.c.id, ((NO_OWNER, it) for it in numbers))
    return {row.id: row.adopter for row in rows}


def heads_of_host(connection: Connection, host: str) -> list[Head]:
    taken = {(row.adopter, row.id) for row in connection.execute(_ALL)}
    theirs = select(sources).where(sources.c.owner.in_({owner for owner, _ in taken}), sources.c.host == host)
    return [Head(*row) for row in connection.execute(theirs) if (row.owner, row.id) in taken]
