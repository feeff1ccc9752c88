"""Revision 0002 of the search index: its first generation is set aside, and serves until the second is filled."""

from alembic import op
from sqlalchemy import BigInteger, LargeBinary, text

from asz_collector.store.migrations.second.tables import SESSION, Name, create

_SQLITE = (
    "CREATE VIRTUAL TABLE search USING fts5(text, content='', tokenize=ascii, prefix=2)",
    "INSERT INTO search(search, rank) VALUES ('hashsize', 8388608), ('automerge', 32), ('crisismerge', 32)",
    "CREATE VIRTUAL TABLE search_words USING fts5vocab(search, instance)",
    "CREATE INDEX search_documents_by_id ON documents (id, time)",
    "CREATE TABLE search_minutes (minute INTEGER PRIMARY KEY, taken INTEGER NOT NULL)",
    "CREATE TABLE search_dropped (generation INTEGER, id INTEGER, PRIMARY KEY (generation, id)) WITHOUT ROWID",
)
_POSTGRESQL = (
    'CREATE TABLE search (owner TEXT COLLATE "C" NOT NULL, document BIGINT NOT NULL,'
    " length INTEGER NOT NULL, words TSVECTOR NOT NULL)",
    "CREATE INDEX search_by_owner ON search (owner, document)",
    "CREATE INDEX search_by_word ON search USING gin (words)",
)


def upgrade() -> None:
    is_sqlite = op.get_bind().dialect.name == "sqlite"
    if op.get_bind().scalar(text("SELECT id FROM documents LIMIT 1")) is None:
        op.drop_table("search")
        op.drop_table("documents")
    else:
        op.rename_table("search", "search_1")
        op.rename_table("documents", "search_1_documents")
        op.execute(
            "CREATE VIRTUAL TABLE search_1_words USING fts5vocab(search_1, instance)"
            if is_sqlite
            else "ALTER INDEX documents_pkey RENAME TO search_1_documents_pkey"
        )
    step = {**SESSION, "step": Name}
    create("documents", {**step, "id": BigInteger}, {"time": BigInteger, "digest": LargeBinary})
    create(
        "failures",
        step,
        {"message": BigInteger, "refused_by": Name, "time": [BigInteger], "tool": Name, "model": Name, "branch": Name},
    )
    create(
        "embeddings",
        step,
        {"talk": Name, "time": BigInteger, "model": BigInteger, "digest": LargeBinary, "vector": LargeBinary},
    )
    create("embedded", SESSION, {"model": BigInteger, "revision": BigInteger, "talks": BigInteger})
    for statement in _SQLITE if is_sqlite else _POSTGRESQL:
        op.execute(statement)
