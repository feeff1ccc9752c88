"""How far each destination of forwarding has got, and the metrics about the work. None of these hold any text."""

from sqlalchemy import BigInteger, Boolean, Column, Index, LargeBinary, Table, Text

from asz_collector.store.schema.base import Name, key, metadata, required, session_table

destinations = Table(
    "destinations",
    metadata,
    key("id"),  # A digest of its label.
    required("label", Name),
    required("configured", Boolean),  # The setting `forward` lists it.
    required("holder"),  # The random number of the process that is sending, so that only one does.
    required("leased_until"),
    required("waiting_sessions"),
    Column("waiting_since", BigInteger),
    required("sent"),
    required("refused"),
    Column("last_sent", BigInteger),
    Column("error", Text),
    Column("error_time", BigInteger),
    required("paused", Boolean),  # The last error still holds.
)

# What a destination has been sent. It cannot be derived, so no rebuild touches it. The session is no part of the key,
# because a span can move to another session: with a trace that gets its thread id, or with inherited history.
forwarded = Table(
    "forwarded",
    metadata,
    key("owner", Name),
    key("destination"),
    key("id"),  # Of a span, or a digest that names a Talk or a stream's reported usage.
    required("session"),
    Column("state", LargeBinary),  # For a Talk, a digest of it as it was sent. For reported usage, the amounts sent.
    Index("forwarded_by_session", "owner", "session"),
    sqlite_with_rowid=False,
)

# When a session was last looked at for a destination. Without its row it is only looked at again.
forward_checks = session_table(
    "forward_checks",
    key("destination"),
    required("revision"),
    required("filters"),  # A digest of the destination's filters.
    required("time"),
    Column("due", BigInteger),  # When a Talk that is still going on will have gone idle.
    Index("forward_checks_by_due", "due"),
)

work_metrics = Table("work_metrics", metadata, key("name", Name), key("labels", Name), required("body", LargeBinary))
