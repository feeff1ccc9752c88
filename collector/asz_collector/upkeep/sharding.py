"""Turns a PostgreSQL store into a distributed one."""

from collections.abc import Callable

from asz_collector.core.errors import StoreError
from asz_collector.store import distribution, sharding
from asz_collector.store.base import Store
from asz_collector.store.migrations import SCHEMA_LOCK
from asz_collector.store.sqlite import SqliteStore


def needs_rebuild(store: Store) -> bool:
    """Says whether the store must be rebuilt before sharding. Raises StoreError if it cannot be sharded at all."""
    if isinstance(store, SqliteStore):
        raise StoreError(f"only a PostgreSQL store on Citus can be sharded, and {store.name} is a folder")
    with store.write() as connection:
        sharding.check_cluster(connection)
        return not set(distribution.FIRST_INDEX).isdisjoint(distribution.table_names(connection))


def shard(store: Store, shards: int, progress: Callable[[str, int, int], None]) -> list[str]:
    """Shards the store, resuming after an interrupted call. Returns the workers' addresses."""
    if needs_rebuild(store):
        raise StoreError(f"the store {store.name} still has the search index of an older version; run `asz rebuild`")
    with store.write([SCHEMA_LOCK]) as connection:
        workers = sharding.check_cluster(connection)
        sharding.begin(connection, shards)
        tables = sharding.remaining_tables(connection)
    for number, table in enumerate(tables, 1):
        progress(table, number, len(tables))
        with store.write([SCHEMA_LOCK]) as connection:
            if table in sharding.remaining_tables(connection):
                sharding.move(connection, table)
    return workers
