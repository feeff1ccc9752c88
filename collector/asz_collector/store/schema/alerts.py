"""The alerts that have fired, and the state of their delivery."""

from sqlalchemy import BigInteger, Column, Index, LargeBinary, Table, Text

from asz_collector.store.schema.base import Name, key, metadata, required

alerts = Table(
    "alerts",
    metadata,
    key("id", Name),  # Derived from what happened, so every collector computes the same one.
    required("fired"),
    required("owner", Name),  # The first, if it counts several.
    required("session"),  # 0 unless it is about one session.
    required("body", LargeBinary),
    required("attempts"),
    Column("due", BigInteger),  # When to try the webhook next.
    Column("delivered", BigInteger),
    Column("error", Text),
    Column("cause", Name),  # Of an alert that can clear. A cause has one open alert at most.
    Column("cleared", BigInteger),
    Index("alerts_by_time", "fired"),
)
