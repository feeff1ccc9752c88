"""How sessions are related, and which of them is credited with the history that they share."""

from sqlalchemy import Boolean, Index

from asz_collector.store.schema.base import Name, required, session_table

# A session with no row here is a conversation of its own, under its own id.
conversations = session_table(
    "conversations",
    required("id", Name),
    required("size"),
    required("is_tip", Boolean),  # The one session that stands for the conversation in a folded index.
    Index("conversations_by_id", "owner", "id"),
)
