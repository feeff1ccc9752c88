"""Where evidence and what is derived from it are kept: a folder with a SQLite database, or PostgreSQL."""

from pathlib import Path

from asz_collector.core.errors import OlderStore, StoreError
from asz_collector.store.base import Store

__all__ = ["Store", "StoreError", "open_store"]


def open_store(location: str | Path, *, read_only: bool = False, may_migrate: bool = True) -> Store:
    """Opens a store, and creates or migrates it if needed.

    With `read_only`, an absent store raises `NoStore`, and only a folder store is migrated.
    """
    try:
        return _prepared(location, read_only)
    except OlderStore:
        if "://" in str(location) or not may_migrate:
            raise
    _prepared(location, read_only=False).close()
    return _prepared(location, read_only)


def _prepared(location: str | Path, read_only: bool) -> Store:
    store: Store
    if str(location).startswith(("postgresql://", "postgres://")):
        try:
            from asz_collector.store.postgres import PostgresStore
        except ImportError:
            raise StoreError("a PostgreSQL store needs its driver: pip install 'asz[postgres]'") from None
        store = PostgresStore(str(location), read_only=read_only)
    elif "://" in str(location):
        raise StoreError("the store must be a folder or a postgresql:// URL")
    else:
        from asz_collector.store.sqlite import SqliteStore

        store = SqliteStore(Path(location).expanduser(), read_only=read_only)
    try:
        store.prepare()
    except BaseException:
        store.close()
        raise
    return store
