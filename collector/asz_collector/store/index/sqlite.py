"""The index as an FTS5 table."""

from collections.abc import Iterable, Sequence

from sqlalchemy import Connection, column, func, select, table

from asz_collector.store.index.base import Document, SearchIndex
from asz_collector.store.schema.search import documents
from asz_collector.store.search_text import Term, indexable
from asz_collector.store.sql import AnySelect

_search = table("search", column("rowid"), column("text"))


class SqliteIndex(SearchIndex):
    def create_index(self, connection: Connection) -> None:
        # Contentless, because snippets come from the evidence; with no column sizes, because hits are not ranked.
        connection.exec_driver_sql(
            "CREATE VIRTUAL TABLE search USING fts5"
            "(text, content='', columnsize=0, tokenize='unicode61 remove_diacritics 2')"
        )
        # Fewer, larger segments are merged less often.
        connection.exec_driver_sql("INSERT INTO search(search, rank) VALUES ('hashsize', 8388608), ('automerge', 16)")

    def index(self, connection: Connection, new: Sequence[Document], /) -> None:
        if not new:
            return
        numbered = list(enumerate(new, (connection.scalar(select(func.max(documents.c.id))) or 0) + 1))
        self._store.put(connection, documents, [(number, *document[:-1]) for number, document in numbered])
        self._store.insert(connection, "search(rowid, text)", [(number, indexable(it.text)) for number, it in numbered])

    def unindex(self, connection: Connection, old: Iterable[tuple[int, str]], /) -> None:
        for number, text in old:
            self._store.insert(connection, "search(search, rowid, text)", [("delete", number, indexable(text))])

    def clear_index(self, connection: Connection) -> None:
        connection.exec_driver_sql("INSERT INTO search(search) VALUES ('delete-all')")

    def erase(self) -> None:
        with self._store.write() as connection:
            connection.exec_driver_sql("INSERT INTO search(search) VALUES ('optimize')")

    def documents_with(self, terms: Sequence[Term]) -> AnySelect:
        phrases = (f'"{" ".join(term.words)}"' + "*" * term.is_prefix for term in terms)
        # The addition keeps the index as the outer loop: asked about one row at a time, it is far slower.
        joined = select(documents).join_from(_search, documents, documents.c.id == _search.c.rowid + 0)
        return joined.where(_search.c.text.match(" ".join(phrases)))
