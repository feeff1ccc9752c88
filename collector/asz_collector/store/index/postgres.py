"""The index as a table of tsvectors, made here: PostgreSQL's own parser would keep paths and host names whole."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Connection,
    Double,
    Integer,
    Text,
    and_,
    cast,
    column,
    exists,
    func,
    select,
    table,
)
from sqlalchemy.dialects.postgresql import TSQUERY, TSVECTOR

from asz_collector.store import postgres_rows
from asz_collector.store.index.base import CURRENT, Entry, Generation, Match, Parameters, SearchFilter, SearchIndex
from asz_collector.store.index.terms import ParsedQuery, Phrase, Term
from asz_collector.store.index.words import WORD
from asz_collector.store.schema.search import documents
from asz_collector.store.sql import AnySelect

# A tsvector keeps 256 positions of a word at most, so long text is indexed in pieces that overlap.
PIECE_WORDS = 2000
OVERLAP_WORDS = 32
MAX_POSITIONS = 255
MAX_WORD_CHARACTERS = 200
RANKED_BATCH = 200

_NUMERALS = [str(number) for number in range(1, PIECE_WORDS + 1)]
# The planner takes each of a typo's hundreds of spellings for a word that exists, and would read every text in place of
# the index. So a query with this many is hidden from it in a subquery.
_MANY_WAYS = 60
_USUAL_WORDS = 200  # In a text.
_HAS_LZ4 = "SELECT 'lz4' = ANY(enumvals) FROM pg_settings WHERE name = 'default_toast_compression'"


class PostgresIndex(SearchIndex):
    def create_index(self, connection: Connection) -> None:
        for statement in (
            "CREATE SEQUENCE document_ids",
            'CREATE TABLE search (owner TEXT COLLATE "C" NOT NULL, document BIGINT NOT NULL,'
            " length INTEGER NOT NULL, words TSVECTOR NOT NULL)",
            "CREATE INDEX search_by_owner ON search (owner, document)",
            "CREATE INDEX search_by_word ON search USING gin (words)",
            "ALTER TABLE search ALTER words SET STORAGE MAIN",
        ):
            connection.exec_driver_sql(statement)
        # The default method gives up on most tsvectors, since it saves less than a quarter.
        if connection.exec_driver_sql(_HAS_LZ4).scalar():
            connection.exec_driver_sql("ALTER TABLE search ALTER words SET COMPRESSION lz4")

    def add(self, connection: Connection, entries: Sequence[Entry], /) -> None:
        if not entries:
            return
        ids = select(func.nextval("document_ids")).select_from(func.generate_series(1, len(entries)))
        numbered = list(zip(connection.scalars(ids), entries, strict=True))
        self._store.put(connection, documents, [(*it[:3], number, it.time, it.digest) for number, it in numbered])
        pieces = [(it.owner, number, *piece) for number, it in numbered for piece in _vectors(it.words)]
        postgres_rows.insert(connection, _PIECES, pieces)

    def clear_index(self, connection: Connection) -> None:
        super().clear_index(connection)
        connection.exec_driver_sql("DELETE FROM search")

    def _remove(
        self, connection: Connection, generation: Generation, which: ColumnElement[bool], values: Parameters = None
    ) -> None:
        pieces = _pieces(generation)
        connection.execute(pieces.delete().where(_joined(generation, pieces), which), values)
        connection.execute(generation.documents.delete().where(which), values)

    def _drop_generation(self, connection: Connection, generation: Generation) -> None:
        connection.exec_driver_sql(f"DROP TABLE IF EXISTS {generation.name}, {generation.documents.name}")

    def _has_table(self, connection: Connection, name: str) -> bool:
        return bool(connection.exec_driver_sql("SELECT to_regclass(%s)::text", (name,)).scalar())

    def _matching(self, generation: Generation, wanted: ParsedQuery) -> AnySelect:
        """Selects the matching documents.

        Each term is looked up alone, as two may lie in different pieces of a text.
        """

        def holds_any(terms: Sequence[Term]) -> ColumnElement[bool]:
            pieces = _pieces(generation).alias()
            query = _query(terms)
            if sum(len(it.ways) for it in terms) > _MANY_WAYS:
                query = select(query).scalar_subquery()
            return exists().where(_joined(generation, pieces), pieces.c.words.op("@@")(query))

        groups = [(it,) for it in wanted.terms] if wanted.needs_all else [wanted.terms]
        found = select(generation.documents).where(*map(holds_any, groups), *(holds_any([it]) for it in wanted.marks))
        return found.where(~holds_any(wanted.without)) if wanted.without else found

    def _best(self, connection: Connection, wanted: ParsedQuery, within: SearchFilter) -> Iterator[Match]:
        ranks = (func.max(_weight(it)) for it in wanted.terms)
        rank = select(sum(ranks, start=cast(0, BigInteger))).where(_joined(CURRENT, _PIECES)).scalar_subquery()
        query = within.apply(self._matching(CURRENT, wanted), documents)
        query = query.order_by(rank.desc(), *(it.desc() for it in query.selected_columns))
        skipped, size = 0, RANKED_BATCH
        while True:
            rows = connection.execute(query.offset(skipped).limit(size)).all()
            yield from map(Match._make, rows)
            if len(rows) < size:
                return
            skipped, size = skipped + size, size * 4


def _pieces(generation: Generation) -> Any:
    return table(
        generation.name,
        column("owner", Text),
        column("document", BigInteger),
        column("length", Integer),
        column("words", TSVECTOR),
    )


_PIECES = _pieces(CURRENT)


def _weight(term: Term) -> ColumnElement[Any]:
    """Returns a term's weight as in BM25, but without its rarity, which PostgreSQL does not keep."""
    count: ColumnElement[Any] = 10 * func.ts_rank_cd(_PIECES.c.words, _query([term]), type_=Double)
    length: ColumnElement[Any] = _PIECES.c.length
    return count / (count + 0.3 + 0.9 / _USUAL_WORDS * length)


def _joined(generation: Generation, pieces: Any) -> ColumnElement[bool]:
    """Returns the condition that joins pieces to documents. The first generation's pieces have no owner."""
    found = generation.documents.c
    return and_(pieces.c.document == found.id, *[pieces.c.owner == found.owner] * (generation is CURRENT))


def _vectors(text: str) -> Iterator[tuple[int, str]]:
    words, start = WORD.findall(text.lower()), 0
    while start < len(words):
        positions: dict[str, list[str]] = defaultdict(list)
        for word, numeral in zip(words[start : start + PIECE_WORDS], _NUMERALS, strict=False):
            (places := positions[word[:MAX_WORD_CHARACTERS]]).append(numeral)
            if len(places) == MAX_POSITIONS:
                break
        position = int(numeral)
        yield position, " ".join(f"'{word}':{','.join(places)}" for word, places in positions.items())
        start += position if start + position == len(words) else position - OVERLAP_WORDS


def _query(terms: Sequence[Term]) -> ColumnElement[Any]:
    return cast(" | ".join(" & ".join(map(_phrase, way)) for term in terms for way in term.ways), TSQUERY)


def _phrase(phrase: Phrase) -> str:
    return " <-> ".join(f"'{word[:MAX_WORD_CHARACTERS]}'" for word in phrase.words) + ":*" * phrase.is_prefix
