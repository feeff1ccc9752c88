"""Pays the debt of erasure: rewrites the database's files, so that nothing which was removed can be read in them."""

from asz_collector.core.errors import StoreError, StoreUnavailable
from asz_collector.evidence import tombstones
from asz_collector.store import erasure
from asz_collector.store.base import Store

ON_REQUEST = "PostgreSQL locks each table while it rewrites it, so that waits for `asz erase`"


def erase(store: Store) -> None:
    """Raises StoreError with the cause if the debt has to stay."""
    with store.read() as connection:
        debts = erasure.debts(connection)
        if tombstones.has_derived_rows(connection):
            raise StoreUnavailable("a forgotten session still waits to be removed")
    store.search.erase()
    store.erase()
    with store.write() as connection:
        erasure.settle(connection, debts)


def pay(store: Store) -> str | None:
    """Erases if that is owed and does no harm. Returns why it is still owed, if it is."""
    with store.read() as connection:
        if erasure.owed_since(connection) is None:
            return None
    if not store.erases_unasked:
        return ON_REQUEST
    try:
        erase(store)
    except StoreError as error:
        return str(error)
    return None
