"""Which tables a cluster spreads by owner, and which stay whole on its coordinator."""

from sqlalchemy import Connection, select

from asz_collector.store import schema
from asz_collector.store.schema.base import meta

# These do not grow with the history. Every unique key of any other table begins with the owner.
SMALL_TABLES = frozenset(
    (
        "alembic_version",
        "meta",
        "pending",
        "erasures",
        "alerts",
        "destinations",
        "work_metrics",
        "agents",
        "refusals",
        "tokens",
        "enrolments",
        "identities",
        "memberships",
        "team_apps",
        "shares",
        "signins",
    )
)

# The key in `Connection.info` that is true on Citus.
SHARDED = "sharded"
# The row of `meta` that a sharded store gets with its first data that has no owner.
HELD_OWNERLESS = ("held_ownerless", "true")
OWNERLESS_MATTERS_IN = ("sources", "tombstones", "fingerprints")

# The first release's search index has no owner, so it cannot be distributed. It is dropped once its sessions are
# derived again.
FIRST_INDEX = ("search_1", "search_1_documents")
# The store makes these itself, as only PostgreSQL has them.
_UNDECLARED = ("alembic_version", "search", *FIRST_INDEX)


def table_names(connection: Connection) -> list[str]:
    """Returns the names of the store's own tables, since its database may hold others."""
    found = "SELECT name FROM unnest(%s::text[]) name WHERE to_regclass(name) IS NOT NULL ORDER BY name"
    return list(connection.exec_driver_sql(found, ([*schema.metadata.tables, *_UNDECLARED],)).scalars())


def may_hold_ownerless(connection: Connection) -> bool:
    """Says whether the store may hold ownerless data, which affects every owner's new sessions.

    If it holds none, their landing need not depend on the worker that would have it.
    """
    noted = select(meta.c.name).where(meta.c.name == HELD_OWNERLESS[0])
    return not connection.info.get(SHARDED) or connection.scalar(noted) is not None
