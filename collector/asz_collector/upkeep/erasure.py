"""Rewrites the database's files, so that deleted text can no longer be read in them."""

from asz_collector.core.errors import StoreError, StoreUnavailable
from asz_collector.evidence import tombstones
from asz_collector.store import erasure
from asz_collector.store.base import Store

ON_REQUEST = "PostgreSQL locks each table while it rewrites it, so run `asz erase` at a quiet time"


def erase(store: Store) -> None:
    """Raises StoreError with the cause if deleted text has to stay on disk for now."""
    with store.read() as connection:
        pending = erasure.pending(connection)
        if tombstones.has_derived_rows(connection):
            raise StoreUnavailable("a forgotten session still waits to be removed")
    store.search.erase()
    store.erase()
    with store.write() as connection:
        erasure.clear(connection, pending)


def erase_if_due(store: Store) -> str | None:
    """Erases deleted text if that locks no table. Returns why some is still on disk, or None if there is none."""
    with store.read() as connection:
        if erasure.pending_since(connection) is None:
            return None
    if not store.erases_unasked:
        return ON_REQUEST
    try:
        erase(store)
    except StoreError as error:
        return str(error)
    return None
