"""The alerts that have fired, for as long as they are kept, and how their delivery stands."""

from sqlalchemy import BigInteger, Column, Index, LargeBinary, Table, Text

from asz_collector.store.schema.base import Name, key, metadata, required

alerts = Table(
    "alerts",
    metadata,
    key("id", Name),  # Follows from what happened, so that every collector comes to the same one.
    required("fired"),
    required("owner", Name),  # Of several, the first.
    required("session"),  # 0 if it is about no single one.
    required("body", LargeBinary),
    required("attempts"),
    Column("due", BigInteger),  # When to try the webhook next.
    Column("delivered", BigInteger),
    Column("error", Text),
    Index("alerts_by_time", "fired"),
)
