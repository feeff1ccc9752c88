"""The index as a table of tsvectors."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from sqlalchemy import BigInteger, Connection, cast, column, func, select, table
from sqlalchemy.dialects.postgresql import TSQUERY, TSVECTOR

from asz_collector.store import postgres_rows, search_text
from asz_collector.store.index.base import Document, SearchIndex
from asz_collector.store.schema.search import documents
from asz_collector.store.search_text import Term
from asz_collector.store.sql import AnySelect

# A tsvector keeps 256 positions of a word at most, so long text is indexed in pieces that overlap.
PIECE_WORDS = 2000
OVERLAP_WORDS = 32
MAX_POSITIONS = 255
MAX_WORD_CHARACTERS = 200

_search = table("search", column("document", BigInteger), column("words", TSVECTOR))
_NUMERALS = [str(number) for number in range(1, PIECE_WORDS + 1)]
_ACCENTS = re.compile("[\u0300-\u036f]")


class PostgresIndex(SearchIndex):
    def create_index(self, connection: Connection) -> None:
        connection.exec_driver_sql("CREATE SEQUENCE document_ids")
        connection.exec_driver_sql("CREATE TABLE search (document BIGINT NOT NULL, words TSVECTOR NOT NULL)")
        connection.exec_driver_sql("CREATE INDEX search_by_document ON search (document)")
        connection.exec_driver_sql("CREATE INDEX search_by_words ON search USING gin (words)")

    def index(self, connection: Connection, new: Sequence[Document], /) -> None:
        if not new:
            return
        ids = connection.scalars(select(func.nextval("document_ids")).select_from(func.generate_series(1, len(new))))
        numbered = list(zip(ids, new, strict=True))
        self._store.put(connection, documents, [(number, *document[:-1]) for number, document in numbered])
        pieces = [(number, piece) for number, it in numbered for piece in _vectors(it.text)]
        postgres_rows.insert(connection, _search, pieces)

    def unindex(self, connection: Connection, old: Iterable[tuple[int, str]], /) -> None:
        connection.exec_driver_sql("DELETE FROM search WHERE document = ANY(%s)", ([number for number, _ in old],))

    def clear_index(self, connection: Connection) -> None:
        connection.exec_driver_sql("DELETE FROM search")

    def documents_with(self, terms: Sequence[Term]) -> AnySelect:
        """Each term is looked for on its own, as two may lie in different pieces of one text."""
        first, *others = (
            select(_search.c.document).where(_search.c.words.op("@@")(cast(_query(it), TSQUERY))) for it in terms
        )
        found = first.where(*(_search.c.document.in_(other.correlate(None)) for other in others))
        return select(documents).where(documents.c.id.in_(found))


def _fold(text: str) -> str:
    """As SQLite's tokenizer folds. PostgreSQL's own parser would keep paths and host names whole."""
    text = text.lower()
    return (
        text if text.isascii() else unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFD", text)))
    )


def _vectors(text: str) -> Iterator[str]:
    words, start = search_text.words(_fold(text)), 0
    while start < len(words):
        positions: dict[str, list[str]] = defaultdict(list)
        for word, numeral in zip(words[start : start + PIECE_WORDS], _NUMERALS, strict=False):
            (places := positions[word[:MAX_WORD_CHARACTERS]]).append(numeral)
            if len(places) == MAX_POSITIONS:
                break
        position = int(numeral)
        yield " ".join(f"'{word}':{','.join(places)}" for word, places in positions.items())
        start += position if start + position == len(words) else position - OVERLAP_WORDS


def _query(term: Term) -> str:
    words = (f"'{_fold(word)[:MAX_WORD_CHARACTERS]}'" for word in term.words)
    return " <-> ".join(words) + ":*" * term.is_prefix
