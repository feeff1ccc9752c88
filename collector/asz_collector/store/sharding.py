"""Spreads a PostgreSQL store's tables over a Citus cluster, one transaction a table."""

from sqlalchemy import Connection

from asz_collector.core.errors import StoreError
from asz_collector.store import citus, distribution

_IN_CLUSTER = "SELECT logicalrelid::text FROM pg_dist_partition"
_WORKERS = """
    SELECT nodename || ':' || nodeport, citus_check_connection_to_node(nodename, nodeport)
    FROM pg_dist_node WHERE groupid <> 0 AND isactive AND noderole = 'primary' ORDER BY 1
"""


def has_begun(connection: Connection) -> bool:
    """Says whether sharding has begun.

    The table of locks alone proves nothing, since a dump restores it as an ordinary one.
    """
    return _has_citus(connection) and citus.LOCKS in connection.exec_driver_sql(_IN_CLUSTER).scalars().all()


def _has_citus(connection: Connection) -> bool:
    return bool(connection.exec_driver_sql("SELECT true FROM pg_extension WHERE extname = 'citus'").scalar())


def check_cluster(connection: Connection) -> list[str]:
    """Checks that the cluster is usable, and returns the workers' addresses."""
    if not _has_citus(connection):
        raise StoreError(
            "this database has no Citus: install it on every node, put it into shared_preload_libraries,"
            " and run `CREATE EXTENSION citus` in this database on each"
        )
    check_coordinator(connection)
    workers = connection.exec_driver_sql(_WORKERS).all()
    if not workers or not connection.exec_driver_sql("SELECT true FROM pg_dist_node WHERE groupid = 0").scalar():
        raise StoreError(
            f"Citus has no {'coordinator' if workers else 'workers'}:"
            " run `SELECT citus_set_coordinator_host(HOST, PORT)`,"
            " and `SELECT citus_add_node(HOST, PORT)` for each worker"
        )
    if down := [address for address, answers in workers if not answers]:
        raise StoreError(f"these workers do not answer: {', '.join(down)}")
    return [address for address, _ in workers]


def check_coordinator(connection: Connection) -> None:
    if connection.exec_driver_sql("SELECT groupid FROM pg_dist_local_group").scalar():
        raise StoreError("the store's URL names a Citus worker; its locks hold only through the coordinator")


def remaining_tables(connection: Connection) -> list[str]:
    """Lists the tables still to move, small ones first, since the queue must commit together with any distributed
    table.
    """
    names = set(distribution.table_names(connection)) - set(connection.exec_driver_sql(_IN_CLUSTER).scalars())
    return sorted(names, key=lambda name: (name not in distribution.SMALL_TABLES, name))


def begin(connection: Connection, shards: int) -> None:
    """Creates the distributed table that all others are colocated with."""
    if not has_begun(connection):
        citus.allow_slow_connections(connection)
        connection.exec_driver_sql(f"DROP TABLE IF EXISTS {citus.LOCKS}")
        connection.exec_driver_sql(f'CREATE TABLE {citus.LOCKS} (owner TEXT COLLATE "C" PRIMARY KEY)')
        spread = "SELECT create_distributed_table(%s, 'owner', shard_count => %s, colocate_with => 'none')"
        connection.exec_driver_sql(spread, (citus.LOCKS, shards))


def move(connection: Connection, table: str) -> None:
    citus.allow_slow_connections(connection)
    if table in distribution.SMALL_TABLES:
        # It is not made a reference table, because that accepts no write while any worker is down.
        connection.exec_driver_sql("SELECT citus_add_local_table_to_metadata(%s)", (table,))
        return
    has_ownerless = f"SELECT true FROM {table} WHERE owner = '' LIMIT 1"
    if table in distribution.OWNERLESS_MATTERS_IN and connection.exec_driver_sql(has_ownerless).scalar():
        note_ownerless(connection)
    has_key = "SELECT true FROM pg_index WHERE indrelid = %s::regclass AND indisprimary"
    if not connection.exec_driver_sql(has_key, (table,)).scalar():
        # Rebalancing needs a primary key or a replica identity.
        connection.exec_driver_sql(f"ALTER TABLE {table} REPLICA IDENTITY FULL")
    connection.exec_driver_sql(
        "SELECT create_distributed_table(%s, 'owner', colocate_with => %s)", (table, citus.LOCKS)
    )
    # Otherwise the coordinator would keep a hidden copy, which `forget` never reaches.
    connection.exec_driver_sql("SELECT truncate_local_data_after_distributing_table(%s)", (table,))


def note_ownerless(connection: Connection) -> None:
    connection.exec_driver_sql("INSERT INTO meta VALUES (%s, %s) ON CONFLICT DO NOTHING", distribution.HELD_OWNERLESS)
