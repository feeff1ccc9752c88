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

# The first release's search index has no owner, so it cannot be spread. It goes once its sessions are derived again.
FIRST_INDEX = ("search_1", "search_1_documents")
# The store makes these itself, as only PostgreSQL has them.
_UNDECLARED = ("alembic_version", "search", *FIRST_INDEX)


def table_names(connection: Connection) -> list[str]:
    """The store's own, since its database may hold others."""
    found = "SELECT name FROM unnest(%s::text[]) name WHERE to_regclass(name) IS NOT NULL ORDER BY name"
    return list(connection.exec_driver_sql(found, ([*schema.metadata.tables, *_UNDECLARED],)).scalars())


def may_hold_ownerless(connection: Connection) -> bool:
    """Such data bears on every owner's new sessions. Where there is none, they need not depend on its worker."""
    noted = select(meta.c.name).where(meta.c.name == HELD_OWNERLESS[0])
    return not connection.info.get(SHARDED) or connection.scalar(noted) is not None
