"""A session's entries in the search index."""

from collections.abc import Iterator, Sequence

from sqlalchemy import Connection

from asz_assembler.records import Ref
from asz_collector.core.keys import SessionKey
from asz_collector.projections import texts
from asz_collector.projections.base import Change, Projection, Rows, Subject
from asz_collector.store import bodies
from asz_collector.store.base import Store
from asz_collector.store.index.base import Document
from asz_collector.store.schema.search import documents


class Search(Projection):
    name, version = "search", 1
    tables = (documents,)
    only_adds = True

    def __init__(self, subject: Subject, connection: Connection, has_rows: bool) -> None:
        super().__init__(subject, connection, has_rows)
        self._indexed = texts.indexed(connection, subject.key) if has_rows else set()

    def project(self, change: Change) -> None:
        if change.is_stored:
            return
        steps = self.subject.structure.steps
        for step in filter(None, map(steps.get, steps.before)):
            for ref in texts.searchable_refs(step):
                if (step.id, ref) not in self._indexed:
                    self._indexed.add((step.id, ref))
                    if text := change.texts.of(ref):
                        document = Document(*self.subject.key, step.id, step.time or 0, bodies.encode(ref), text)
                        change.items.append(document)

    @classmethod
    def write(cls, store: Store, connection: Connection, items: Sequence[Document]) -> None:
        store.search.index(connection, items)

    @classmethod
    def drop(cls, store: Store, connection: Connection, key: SessionKey, runtime: str) -> None:
        extractor = texts.Texts(connection, key.owner, runtime)
        indexed = connection.execute(texts.INDEXED, key._asdict()).all()
        store.search.unindex(
            connection, ((row.id, text) for row in indexed if (text := extractor.of(bodies.decode(Ref, row.ref))))
        )
        super().drop(store, connection, key, runtime)

    @classmethod
    def clear(cls, store: Store, connection: Connection) -> None:
        super().clear(store, connection)
        store.search.clear_index(connection)

    @classmethod
    def tidy(cls, store: Store) -> None:
        store.search.tidy()

    @classmethod
    def differences(
        cls, connection: Connection, key: SessionKey, rows: Rows, items: Sequence[Document]
    ) -> Iterator[str]:
        if {(it.step, bodies.decode(Ref, it.ref)) for it in items} - texts.indexed(connection, key):
            yield "search entries"
