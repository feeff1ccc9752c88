"""Removes what was derived from one session, search entries included."""

from sqlalchemy import Connection

from asz_assembler.records import Ref
from asz_collector.core.keys import SessionKey
from asz_collector.lineage.linking import Linker
from asz_collector.projections.texts import INDEXED, Texts
from asz_collector.store import bodies
from asz_collector.store.base import Store
from asz_collector.store.schema.base import of_session, session_tables
from asz_collector.store.schema.search import documents
from asz_collector.store.schema.structure import pending, routes


def drop_derived(store: Store, connection: Connection, session: SessionKey, runtime: str) -> None:
    """Leaves its routes and its place in the queue. The evidence must still be there, to extract each text again."""
    texts = Texts(connection, session.owner, runtime)
    indexed = connection.execute(INDEXED, session._asdict()).all()
    store.search.unindex(
        connection, ((row.id, text) for row in indexed if (text := texts.of(bodies.decode(Ref, row.ref))))
    )
    with Linker(store, connection, session.owner).removing(session.session):
        for table in (documents, *session_tables()):
            if table not in (pending, routes):
                connection.execute(table.delete().where(of_session(table, session)))
