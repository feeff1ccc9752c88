"""A marker in the store that says that local history is only partly read. It outlasts an interrupted collect."""

import contextlib

from sqlalchemy import Connection, select

from asz_collector.core.errors import StoreUnavailable
from asz_collector.store.base import Store
from asz_collector.store.schema.base import meta

# Less than this is stored within a few commits, like the new lines of live sessions, and needs no marker.
UNREAD_BYTES = 1 << 20

_NAME = "backfill"


def is_unfinished(connection: Connection) -> bool:
    return connection.scalar(select(meta.c.name).filter_by(name=_NAME)) is not None


class Marker:
    def __init__(self, store: Store) -> None:
        self._store = store
        with store.read() as connection:
            self._is_set = is_unfinished(connection)

    def update(self, *, unread_bytes: int) -> None:
        is_wanted = unread_bytes > (0 if self._is_set else UNREAD_BYTES)
        if is_wanted == self._is_set:
            return
        # Landing reports a store that takes no writes, and the next update tries again.
        with contextlib.suppress(StoreUnavailable):
            with self._store.write(durable=False) as connection:
                if is_wanted:
                    self._store.put(connection, meta, [(_NAME, "")])
                else:
                    connection.execute(meta.delete().filter_by(name=_NAME))
            self._is_set = is_wanted
