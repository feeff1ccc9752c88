"""The index as an FTS5 table, which keeps no text: snippets come from the evidence.

A document's id begins with its minute, so FTS5 gives the newest matches first and a search stops with its page.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import itemgetter

import msgspec
from sqlalchemy import ColumnElement, Connection, TableClause, column, literal, select, table

from asz_collector.store.index.base import (
    CURRENT,
    OLDER,
    Entry,
    Generation,
    Match,
    Parameters,
    SearchFilter,
    SearchIndex,
)
from asz_collector.store.index.terms import ParsedQuery, Phrase, Term
from asz_collector.store.schema.search import documents
from asz_collector.store.sql import AnySelect

MINUTE_MS = 60_000
NUMBER_BITS = 20  # Of an id, for the documents of one minute. More than that take numbers from the next.
# `tidy` removes the words of dropped documents once they are this many, and this share of the others.
WASTED_DOCUMENTS, WASTED_SHARE = 2000, 0.25
ERASED_PER_COMMIT = 1000

STATEMENTS = (
    # Every word's first two letters are indexed too, since merging all that begin with them would be slow.
    "CREATE VIRTUAL TABLE search USING fts5(text, content='', tokenize=ascii, prefix=2)",
    # Segments are merged from 32 on, a little with each commit. Merging them all at once holds the write lock for
    # seconds and leaves as many free pages as the index has, so that happens only at 48.
    "INSERT INTO search(search, rank) VALUES ('hashsize', 8388608), ('automerge', 32), ('crisismerge', 48)",
    "CREATE VIRTUAL TABLE search_words USING fts5vocab(search, instance)",
    "CREATE INDEX search_documents_by_id ON documents (id, time)",
    # How many ids each minute has given out.
    "CREATE TABLE search_minutes (minute INTEGER PRIMARY KEY, taken INTEGER NOT NULL)",
    # Documents whose words are still in the index.
    "CREATE TABLE search_dropped (generation INTEGER, id INTEGER, PRIMARY KEY (generation, id)) WITHOUT ROWID",
)
_dropped = table("search_dropped", column("generation"), column("id"))


class SqliteIndex(SearchIndex):
    def create_index(self, connection: Connection) -> None:
        for statement in STATEMENTS:
            connection.exec_driver_sql(statement)

    def add(self, connection: Connection, entries: Sequence[Entry], /) -> None:
        # FTS5 would write a segment each time that an id is lower than the one before.
        numbered = sorted(zip(self._new_ids(connection, entries), entries, strict=True), key=itemgetter(0))
        self._store.put(connection, documents, [(*it[:3], number, it.time, it.digest) for number, it in numbered])
        self._store.insert(connection, "search(rowid, text)", [(number, it.words) for number, it in numbered])

    def _new_ids(self, connection: Connection, entries: Sequence[Entry]) -> list[int]:
        minutes = [_minute(it.time) for it in entries]
        near = msgspec.json.encode(list(set(minutes))).decode()
        known = "SELECT minute, taken FROM search_minutes WHERE minute IN (SELECT value FROM json_each(?))"
        taken = Counter({row.minute: row.taken for row in connection.exec_driver_sql(known, (near,))})
        ids = []
        for minute in minutes:
            while taken[minute] >> NUMBER_BITS:
                minute += 1
                if minute not in taken:
                    taken.update({row.minute: row.taken for row in connection.exec_driver_sql(known, (f"[{minute}]",))})
            ids.append(minute << NUMBER_BITS | taken[minute])
            taken[minute] += 1
        self._store.insert(
            connection,
            "search_minutes",
            list(taken.items()),
            "ON CONFLICT (minute) DO UPDATE SET taken = excluded.taken",
        )
        return ids

    def clear_index(self, connection: Connection) -> None:
        super().clear_index(connection)
        connection.exec_driver_sql("INSERT INTO search(search) VALUES ('delete-all')")
        connection.execute(_dropped.delete())

    def erase(self) -> None:
        with self._store.read() as connection:
            generations = self._generations(connection)
        for it in generations:
            self._take_out_dropped(it)
            with self._store.write() as connection:
                if self._has_table(connection, it.name):
                    connection.exec_driver_sql(f"INSERT INTO {it.name}({it.name}) VALUES ('optimize')")

    def tidy(self) -> None:
        super().tidy()
        with self._store.read() as connection:
            wasted = connection.exec_driver_sql("SELECT count(*) FROM search_dropped").scalar_one()
            kept = (
                wasted > WASTED_DOCUMENTS and connection.exec_driver_sql("SELECT count(*) FROM documents").scalar_one()
            )
        if wasted > max(WASTED_DOCUMENTS, kept * WASTED_SHARE):
            self.erase()

    def _take_out_dropped(self, generation: Generation) -> None:
        """FTS5 must be told a document's words to delete it. They are read back from the index itself, in one pass.

        So it does not matter that the evidence is gone or damaged, or that a newer dialect reads it otherwise.
        """
        name, dropped = generation.name, f"SELECT id FROM search_dropped WHERE generation = {generation.number}"
        words = "CAST(group_concat(term, ' ') AS BLOB) AS words"  # FTS5 can cut a long word within a character.
        held = f"SELECT doc, {words} FROM {name}_words WHERE +doc IN ({dropped}) GROUP BY doc"
        with self._store.read() as reader:
            if not (left := set(reader.exec_driver_sql(dropped).scalars())):
                return
            for some in reader.exec_driver_sql(held).partitions(ERASED_PER_COMMIT):
                self._delete(generation, {row.doc: row.words for row in some})
                left.difference_update(number for number, _ in some)
        self._delete(generation, dict.fromkeys(left, b""))

    def _delete(self, generation: Generation, texts: dict[int, bytes]) -> None:
        name, ids = generation.name, msgspec.json.encode(list(texts)).decode()
        which = f"FROM search_dropped WHERE generation = {generation.number} AND id IN (SELECT value FROM json_each(?))"
        with self._store.write(durable=False) as connection:
            # Another process may have done some meanwhile.
            due = [
                (it, texts[it]) for it in connection.exec_driver_sql(f"SELECT id {which} ORDER BY id", (ids,)).scalars()
            ]
            if due:
                delete = f"INSERT INTO {name}({name}, rowid, text) VALUES ('delete', ?, CAST(? AS TEXT))"
                connection.exec_driver_sql(delete, due)
                connection.exec_driver_sql(f"DELETE {which}", (ids,))

    def _remove(
        self, connection: Connection, generation: Generation, which: ColumnElement[bool], values: Parameters = None
    ) -> None:
        ids = select(literal(generation.number), generation.documents.c.id).where(which)
        connection.execute(_dropped.insert().from_select(["generation", "id"], ids), values)
        connection.execute(generation.documents.delete().where(which), values)

    def _drop_generation(self, connection: Connection, generation: Generation) -> None:
        for name in (f"{generation.name}_words", generation.name, generation.documents.name):
            connection.exec_driver_sql(f"DROP TABLE IF EXISTS {name}")
        connection.execute(_dropped.delete().where(_dropped.c.generation == generation.number))

    def _has_table(self, connection: Connection, name: str) -> bool:
        return bool(connection.exec_driver_sql("SELECT 1 FROM sqlite_master WHERE name = ?", (name,)).first())

    def _matching(self, generation: Generation, wanted: ParsedQuery) -> AnySelect:
        words, found = _WORDS[generation.number], generation.documents
        # The addition keeps the index as the outer loop: asked about one row at a time, it is far slower.
        joined = select(found).join_from(words, found, found.c.id == words.c.rowid + 0)
        return joined.where(words.c.text.match(_expression(wanted)))

    def _newest(
        self,
        connection: Connection,
        generation: Generation,
        wanted: ParsedQuery,
        within: SearchFilter,
        before: Match | None,
    ) -> Iterator[Match]:
        if generation is not CURRENT:
            yield from super()._newest(connection, generation, wanted, within, before)
            return
        rowid = _WORDS[CURRENT.number].c.rowid
        query = within.apply(self._matching(CURRENT, wanted), documents).order_by(rowid.desc())
        if within.since is not None:
            query = query.where(rowid >= _minute(within.since) << NUMBER_BITS)
        if ends := [it for it in (within.until, before and before.time) if it is not None]:
            query = query.where(rowid < _minute(min(ends)) + 1 << NUMBER_BITS)
        with connection.execute(query) as rows:
            for _, same_minute in groupby(map(Match._make, rows), lambda it: _minute(it.time)):
                yield from sorted((it for it in same_minute if not before or it < before), reverse=True)

    def _best(self, connection: Connection, wanted: ParsedQuery, within: SearchFilter) -> Iterator[Match]:
        """Ranks the matches by BM25. A term as it was typed counts twice, or a rare form of it would count for more."""
        doubled = tuple(it._replace(ways=(it.ways[0], *it.ways)) for it in wanted.terms)
        query = within.apply(self._matching(CURRENT, wanted._replace(terms=doubled)), documents)
        with connection.execute(query.order_by(_WORDS[CURRENT.number].c.rank)) as rows:
            yield from map(Match._make, rows)


def _words_table(name: str) -> TableClause:
    return table(name, column("rowid"), column("text"), column("rank"))


_WORDS = {it.number: _words_table(it.name) for it in (CURRENT, *OLDER)}


def _minute(time: int) -> int:
    return min(max(time // MINUTE_MS, 0), 2**40)


def _expression(wanted: ParsedQuery) -> str:
    held = (" AND " if wanted.needs_all else " OR ").join(map(_term, wanted.terms))
    held = " AND ".join((f"({held})", *map(_term, wanted.marks)))
    return f"({held}) NOT ({' OR '.join(map(_term, wanted.without))})" if wanted.without else held


def _term(term: Term) -> str:
    return f"({' OR '.join(' AND '.join(map(_phrase, way)) for way in term.ways)})"


def _phrase(phrase: Phrase) -> str:
    return f'"{" ".join(phrase.words)}"' + "*" * phrase.is_prefix
