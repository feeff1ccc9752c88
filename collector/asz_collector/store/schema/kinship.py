"""How sessions are related, and which of them is credited with the history that they share."""

from sqlalchemy import BigInteger, Boolean, Column, Index, LargeBinary

from asz_collector.store.schema.base import Name, key, required, session_table

# Digests of the ids that a copy of a call, an input or a boundary keeps.
shared_keys = session_table(
    "shared_keys",
    key("digest"),
    required("is_call", Boolean),
    required("copied", Boolean),
    Index("shared_keys_by_digest", "owner", "digest"),
)

# A row for each session that holds a key together with another.
inheritance = session_table(
    "heirs",
    required("has_own_calls", Boolean),
    required("inherited", LargeBinary),  # MessagePack: the sorted digests that another session is credited with.
)

# Where a session came from. `parent` need not be stored.
links = session_table(
    "links",
    Column("parent", BigInteger),
    required("body", LargeBinary),
    Index("links_by_parent", "owner", "parent"),
)

# A session with no row here is a conversation of its own, under its own id.
conversations = session_table("conversations", required("id", Name), Index("conversations_by_id", "owner", "id"))
