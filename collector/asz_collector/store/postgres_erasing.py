"""Rewrites a PostgreSQL store's files, so that they hold nothing of what was deleted."""

import time

from sqlalchemy import Connection

from asz_collector.core.errors import StoreUnavailable

PATIENCE_SECONDS = 30

# A rewrite copies every row that some transaction could still see.
_HAS_OLDER = """
    SELECT EXISTS (
        SELECT FROM pg_stat_activity
        WHERE (datname = current_database() OR backend_type = 'walsender') AND pid <> pg_backend_pid()
            AND backend_type <> 'autovacuum worker'
            AND greatest(age(backend_xmin), age(backend_xid)) >= age('{xid}'::xid)
    ) OR EXISTS (SELECT FROM pg_replication_slots WHERE age(xmin) >= age('{xid}'::xid))
"""


def erase(connection: Connection, tables: list[str]) -> None:
    """Takes a connection with no transaction. Each table is locked while it is rewritten."""
    _outwait_readers(connection)
    for table in tables:
        connection.exec_driver_sql(f"VACUUM (FULL, ANALYZE) {table}")
    # The planner's statistics hold samples of titles and words.
    _outwait_readers(connection)
    connection.exec_driver_sql("VACUUM FULL pg_catalog.pg_statistic")


def _outwait_readers(connection: Connection) -> None:
    xid = connection.exec_driver_sql("SELECT pg_current_xact_id()::xid::text").scalar()
    deadline = time.monotonic() + PATIENCE_SECONDS
    while connection.exec_driver_sql(_HAS_OLDER.format(xid=xid)).scalar():
        if time.monotonic() > deadline:
            raise StoreUnavailable("an older transaction or a standby can still read what was deleted; try again later")
        time.sleep(0.1)
