"""What is kept of a source that was forgotten or pruned: digests, and the names of its sessions. None of it is text."""

from collections.abc import Iterable, Iterator

from sqlalchemy import Connection, select

from asz_collector.core.keys import Owned
from asz_collector.store.base import Store
from asz_collector.store.schema.evidence import former_routes
from asz_collector.store.sql import AnyRow

_FORMER = select(former_routes)


def former_routes_of(store: Store, connection: Connection, sources: Iterable[Owned]) -> Iterator[AnyRow]:
    return store.select_owned(connection, _FORMER, former_routes.c.source, sources)
