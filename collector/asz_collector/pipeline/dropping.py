"""Removes what was derived from one session."""

from sqlalchemy import Connection, Table

from asz_collector.core.keys import SessionKey
from asz_collector.lineage.linking import Linker
from asz_collector.projections.registry import PROJECTIONS
from asz_collector.store.base import Store
from asz_collector.store.schema.base import delete_session, session_tables
from asz_collector.store.schema.structure import pending, routes


def own_tables() -> list[Table]:
    """Returns the derived tables that belong to no projection."""
    projected = {table for projection in PROJECTIONS for table in projection.tables}
    return [table for table in session_tables() if table not in projected]


def drop_derived(store: Store, connection: Connection, session: SessionKey, runtime: str) -> None:
    """Drops a session's derived rows, but keeps its routes and its place in the queue.

    The evidence must still be there.
    """
    for projection in PROJECTIONS:
        projection.drop(store, connection, session, runtime)
    with Linker(store, connection, session.owner).removing(session.session):
        delete_session(connection, (it for it in own_tables() if it not in (pending, routes)), session)
