"""Who may use the collector, and the agents that have reported to it."""

from sqlalchemy import BigInteger, Boolean, Column, Index, LargeBinary, Table, Text

from asz_collector.store.schema.base import Name, key, metadata, required

# A revoked token keeps its row, so that revoking the last one does not open the collector.
tokens = Table(
    "tokens",
    metadata,
    key("digest", LargeBinary),
    required("name", Name),
    required("scope", Name),
    required("owner", Name),
    required("sees_all", Boolean),
    required("created"),
    Column("revoked", BigInteger),
    Index("tokens_by_name", "name"),
)

agents = Table(
    "agents",
    metadata,
    key("owner", Name),
    key("host", Name),
    required("version", Text),
    required("sources"),
    required("lag_bytes"),
    required("spool_bytes"),
    required("last_error", Text),
    required("last_contact"),
)
