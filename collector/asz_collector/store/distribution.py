"""Which tables a cluster spreads by owner, and which stay whole on its coordinator."""

from sqlalchemy import Connection

from asz_collector.store import schema

# These do not grow with the history. Every unique key of any other table begins with the owner.
SMALL_TABLES = frozenset({"agents", "alembic_version", "alerts", "erasures", "meta", "pending", "tokens"})

# The store makes these itself, as only PostgreSQL has them.
_UNDECLARED = ("alembic_version", "search", "search_1", "search_1_documents")


def table_names(connection: Connection) -> list[str]:
    """The store's own, since its database may hold others."""
    found = "SELECT name FROM unnest(%s::text[]) name WHERE to_regclass(name) IS NOT NULL ORDER BY name"
    return list(connection.exec_driver_sql(found, ([*schema.metadata.tables, *_UNDECLARED],)).scalars())
