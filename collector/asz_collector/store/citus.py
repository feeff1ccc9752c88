"""The extra work of a PostgreSQL store once `asz shard` has distributed it over a Citus cluster."""

import time
from collections.abc import Collection

from sqlalchemy import Connection

# A row for each owner.
LOCKS = "owner_locks"
# Landing waits while a worker is probed. One that is down is skipped for this long, or for ten times as long as the
# probe took.
RECHECK_SECONDS = 2

SETTINGS = {
    # A second connection to a worker would have a snapshot of its own.
    "citus.max_adaptive_executor_pool_size": "1",
    "citus.node_connection_timeout": "2s",
    # A commit that the coordinator forgot might have happened on a worker.
    "synchronous_commit": "on",
}

_PLACES = f"""
    SELECT owner, nodename, nodeport
    FROM unnest(%s::text[]) owner
    JOIN pg_dist_placement ON shardid = get_shard_id_for_distribution_column('{LOCKS}', owner)
    JOIN pg_dist_node USING (groupid)
    WHERE noderole = 'primary'
"""


def limit_waiting(connection: Connection, timeout_ms: int) -> None:
    connection.exec_driver_sql("SET LOCAL citus.propagate_set_commands = local")
    connection.exec_driver_sql(f"SET LOCAL lock_timeout = {timeout_ms}")


def allow_slow_connections(connection: Connection) -> None:
    """Raises the connection timeout, because distributing a table opens a connection for each shard at once."""
    connection.exec_driver_sql("SET LOCAL citus.node_connection_timeout = '60s'")


def lock_on_workers(connection: Connection, owners: Collection[str]) -> None:
    """Locks the owners on their workers. An advisory lock would end before a worker has finished the commit."""
    # An update that changes no row still locks it.
    connection.exec_driver_sql(
        f"INSERT INTO {LOCKS} VALUES {','.join(['(%s)'] * len(owners))}"
        " ON CONFLICT (owner) DO UPDATE SET owner = excluded.owner WHERE false",
        tuple(sorted(owners)),
    )


def finish_commits(connection: Connection) -> None:
    """Finishes the two-phase commits that a worker's failure interrupted. Citus itself does so only once a minute."""
    connection.exec_driver_sql("SELECT recover_prepared_transactions()")


class Workers:
    """Tracks which workers are down."""

    def __init__(self) -> None:
        self._down_until: dict[tuple[str, int], float] = {}

    def out_of_reach(self, connection: Connection, owners: Collection[str]) -> set[str]:
        places = connection.exec_driver_sql(_PLACES, (list(owners),)).all()
        for node in {(host, port) for _, host, port in places}:
            if self._down_until.get(node, 0) > (began := time.monotonic()):
                continue
            if not connection.exec_driver_sql("SELECT citus_check_connection_to_node(%s, %s)", node).scalar():
                self._down_until[node] = began + max(RECHECK_SECONDS, 10 * (time.monotonic() - began))
            elif self._down_until.pop(node, None):
                finish_commits(connection)
        return {owner for owner, host, port in places if (host, port) in self._down_until}
