"""Drops what is derived and queues all the evidence again."""

from collections.abc import Iterator

from sqlalchemy import Connection, select

from asz_collector import __version__
from asz_collector.core import units
from asz_collector.core.sources import SessionName, Source, Unit
from asz_collector.evidence import reading
from asz_collector.ingest.filing import Arrival, Router
from asz_collector.pipeline.live import Rules
from asz_collector.store import queue
from asz_collector.store.base import Store
from asz_collector.store.schema.base import meta, session_tables
from asz_collector.store.schema.evidence import sources
from asz_collector.store.schema.search import documents
from asz_collector.store.schema.structure import aliases, sessions

# Raise it with any change to what a dialect, the assembler or the text extractor makes of the same evidence.
# Stored rows are continued by replaying, and search entries are removed by extracting again, so both must not drift.
DERIVATION = f"{__version__}/1"


def rebuild(store: Store, rules: Rules) -> None:
    """Tombstones are evidence, so what was forgotten stays forgotten."""
    with store.read() as connection:
        owners = connection.scalars(select(sources.c.owner).distinct()).all()
    with store.write(owners) as connection:
        for table in (documents, aliases, *session_tables()):
            connection.execute(table.delete())
        store.search.clear_index(connection)
        held = select(sources.c.owner, sources.c.modified, *reading.SOURCE_COLUMNS).where(
            ~sources.c.forgotten, (sources.c.readable > 0) | (sources.c.generation > 0)
        )
        arrivals = [
            Arrival(row.owner, it := Source(*row[2:]), _units(connection, row.owner, it), row.modified)
            for row in connection.execute(held).all()
        ]
        Router(store, connection).file(arrivals)
        _note(store, connection, rules)


def catch_up_with_version(store: Store, rules: Rules) -> None:
    """After an upgrade of asz everything is derived again; after a change of settings, the structure."""
    with store.read() as connection:
        noted = {row.name: row.value for row in connection.execute(select(meta))}
    if noted.get("derivation") != DERIVATION:
        rebuild(store, rules)
    elif noted.get("rules") != rules.fingerprint:
        with store.write() as connection:
            rows = connection.execute(select(*sessions.c["owner", "runtime", "native_id", "last_activity"]))
            requests = [queue.Request(owner, SessionName(*name), time, stale=True) for owner, *name, time in rows]
            queue.enqueue(store, connection, requests)
            _note(store, connection, rules)


def _note(store: Store, connection: Connection, rules: Rules) -> None:
    store.put(connection, meta, [("derivation", DERIVATION), ("rules", rules.fingerprint)])


def _units(connection: Connection, owner: str, source: Source) -> Iterator[Unit]:
    for chunk in reading.chunks(connection, owner, source.id):
        if not chunk.gap:
            yield from units.split(source, chunk.generation, chunk.start, chunk.data)
