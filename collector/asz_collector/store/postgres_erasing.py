"""Rewrites a PostgreSQL store's files, so that they hold nothing of what was deleted."""

import time

from sqlalchemy import Connection

from asz_collector.core.errors import StoreUnavailable

PATIENCE_SECONDS = 30

# Each node numbers its own transactions, so a moment is a list of "NODE:TRANSACTION".
_NODE = "extract(epoch FROM pg_postmaster_start_time())::text"
_NOW = f"SELECT {_NODE} || ':' || pg_current_xact_id()::xid::text"
# A rewrite copies every row that some transaction could still see.
_HAS_OLDER = f"""
    WITH moment AS (
        SELECT age(split_part(it, ':', 2)::xid) AS age FROM string_to_table('{{}}', ' ') it
        WHERE split_part(it, ':', 1) = {_NODE}
    )
    SELECT (EXISTS (
        SELECT FROM pg_stat_activity, moment
        WHERE (datname = current_database() OR backend_type = 'walsender') AND pid <> pg_backend_pid()
            AND backend_type <> 'autovacuum worker' AND greatest(age(backend_xmin), age(backend_xid)) >= moment.age
    ) OR EXISTS (SELECT FROM pg_replication_slots slot, moment WHERE age(slot.xmin) >= moment.age))::text
"""


def erase(connection: Connection, tables: list[str], is_sharded: bool) -> None:
    """Rewrites the tables, through a connection with no transaction. Each table is locked while it is rewritten."""

    def everywhere(statement: str) -> list[str]:
        if not is_sharded:
            result = connection.exec_driver_sql(statement)
            return list(result.scalars()) if result.returns_rows else []
        nodes = connection.exec_driver_sql(
            "SELECT success, result FROM run_command_on_all_nodes(%s)", (statement,)
        ).all()
        if failures := [result for success, result in nodes if not success]:
            raise StoreUnavailable(f"a node could not erase: {failures[0]}")
        return [result for _, result in nodes]

    def outwait_readers() -> None:
        has_older, deadline = _HAS_OLDER.format(" ".join(everywhere(_NOW))), time.monotonic() + PATIENCE_SECONDS
        while "true" in everywhere(has_older):
            if time.monotonic() > deadline:
                raise StoreUnavailable(
                    "an older transaction or a standby can still read what was deleted; try again later"
                )
            time.sleep(0.1)

    if is_sharded:
        connection.exec_driver_sql("CALL citus_cleanup_orphaned_resources()")  # The old copies of moved shards.
    outwait_readers()
    for table in tables:
        connection.exec_driver_sql(f"VACUUM (FULL, ANALYZE) {table}")
    # The planner's statistics hold samples of titles and words.
    outwait_readers()
    everywhere("VACUUM FULL pg_catalog.pg_statistic")
