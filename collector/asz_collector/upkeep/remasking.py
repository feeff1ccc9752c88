"""Applies today's masking to the evidence and the annotations that are already stored."""

from collections.abc import Callable
from contextlib import suppress

from sqlalchemy import Connection

from asz_agent.privacy.redaction import Masker
from asz_collector.annotations import storage
from asz_collector.evidence import heads, reading, writing
from asz_collector.evidence.heads import Head
from asz_collector.evidence.reading import Block
from asz_collector.ingest import filing, masking
from asz_collector.pipeline import rebuilding
from asz_collector.store import erasure
from asz_collector.store.base import Store
from asz_collector.store.schema.base import meta


def remask(store: Store, masker: Masker, progress: Callable[[int, int], None] = lambda *_: None) -> int:
    """Returns how many secrets it masked. Their sessions are derived again: titles and the index held them too."""
    with store.read() as connection:
        held, annotated = heads.held(connection), storage.annotated(connection)
    count = 0
    for done, head in enumerate(held):
        with store.write([head.owner]) as connection:
            changed = []
            for pieces in reading.in_records(reading.blocks_from(connection, *head.key)):
                with suppress(reading.Damaged):
                    secrets, blocks = (0, []) if pieces[0].gap else masking.masked(head.source, pieces, masker)
                    changed += blocks if secrets else []
                    count += secrets
            overwrite(store, connection, head, changed)
        progress(done + 1, len(held))
    for key in annotated:
        with store.write([key.owner]) as connection:
            count += storage.remask(store, connection, key, masker)
    with store.write() as connection:
        connection.execute(meta.delete().filter_by(name="remask"))
    return count


def overwrite(store: Store, connection: Connection, head: Head, changed: list[Block]) -> None:
    if changed:
        for key, name in filing.sessions_of(store, connection, [head.key]).items():
            rebuilding.derive_again(store, connection, key, name)
        writing.put(store, connection, changed)
        erasure.owe(connection)
