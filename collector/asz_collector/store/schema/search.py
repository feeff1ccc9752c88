"""The entries of the search index, and the failed tool calls."""

from sqlalchemy import BigInteger, Column, LargeBinary, Table

from asz_collector.store.schema.base import Name, key, metadata, required, session_table

# One for each step with text. Only the index deletes them, as it has to remove their words too.
documents = Table(
    "documents",
    metadata,
    key("owner", Name),
    key("session"),
    key("step", Name),
    key("id"),
    required("time"),
    required("digest", LargeBinary),  # Of where its texts are.
    sqlite_with_rowid=False,
)

# `message` is a digest, and the text stays in the evidence. An unknown name is "".
failures = session_table(
    "failures",
    key("step", Name),
    required("message"),
    required("refused_by", Name),
    Column("time", BigInteger),
    required("tool", Name),
    required("model", Name),
    required("branch", Name),
)
