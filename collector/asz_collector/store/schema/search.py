"""The entries of the search index."""

from sqlalchemy import BigInteger, Index, Integer, LargeBinary, Table

from asz_collector.store.schema.base import Name, key, metadata, required

# One for each text in the search index. A row stays when its step goes: removing it means extracting its text again.
documents = Table(
    "documents",
    metadata,
    key("id", BigInteger().with_variant(Integer, "sqlite")),
    required("owner", Name),
    required("session"),
    required("step", Name),
    required("time"),
    required("ref", LargeBinary),
    Index("documents_by_session", "owner", "session"),
)
