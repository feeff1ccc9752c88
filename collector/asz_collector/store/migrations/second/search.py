"""Revision 0002 of the search index: its first generation is set aside, and serves until the second is filled."""

from alembic import op
from sqlalchemy import BigInteger, Column, LargeBinary, Text, text

_SQLITE = (
    "CREATE VIRTUAL TABLE search USING fts5(text, content='', tokenize=ascii, prefix=2)",
    "INSERT INTO search(search, rank) VALUES ('hashsize', 8388608), ('automerge', 16)",
    "CREATE VIRTUAL TABLE search_words USING fts5vocab(search, instance)",
    "CREATE INDEX search_documents_by_id ON documents (id, time)",
    "CREATE TABLE search_minutes (minute INTEGER PRIMARY KEY, taken INTEGER NOT NULL)",
    "CREATE TABLE search_dropped (generation INTEGER, id INTEGER, PRIMARY KEY (generation, id)) WITHOUT ROWID",
)
_POSTGRESQL = (
    'CREATE TABLE search (owner TEXT COLLATE "C" NOT NULL, document BIGINT NOT NULL, words TSVECTOR NOT NULL)',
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
    name = Text().with_variant(Text(collation="C"), "postgresql")

    def step_key() -> list[Column[object]]:
        keys = {"owner": name, "session": BigInteger, "step": name}
        return [Column(it, type_, primary_key=True, autoincrement=False) for it, type_ in keys.items()]  # type: ignore[arg-type]

    op.create_table(
        "documents",
        *step_key(),
        Column("id", BigInteger, primary_key=True, autoincrement=False),
        Column("time", BigInteger, nullable=False),
        Column("digest", LargeBinary, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "failures",
        *step_key(),
        Column("message", BigInteger, nullable=False),
        Column("refused_by", name, nullable=False),
        Column("time", BigInteger),
        *(Column(it, name, nullable=False) for it in ("tool", "model", "branch")),
        sqlite_with_rowid=False,
    )
    for statement in _SQLITE if is_sqlite else _POSTGRESQL:
        op.execute(statement)
