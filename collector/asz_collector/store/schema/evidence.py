"""What cannot be derived again: the sources' bytes, and the record of what was removed on purpose."""

from sqlalchemy import Boolean, Column, Index, Integer, LargeBinary, Table, Text, false

from asz_collector.store.schema.base import Name, key, metadata, required


def _flag(name: str) -> Column[bool]:
    return Column(name, Boolean, nullable=False, server_default=false())


sources = Table(
    "sources",
    metadata,
    key("owner", Name),
    key("id"),
    required("host", Name),
    required("runtime", Name),
    required("kind", Name),
    required("name", Name),
    required("copy"),
    required("shape", Integer),
    required("path", Text),
    # The newest generation: its length, where its last whole record ends, and the sender's digest of it.
    required("generation"),
    required("size"),
    required("readable"),
    required("digest", LargeBinary),
    required("forgotten", Boolean),
    required("modified"),
    _flag("pruned"),  # It holds nothing but the gap that pruning left, and so belongs to no session.
    _flag("screened"),  # Its newest generation can repeat pruned records, so each is compared with those.
    _flag("damaged"),  # Its sender is asked for a damaged block again.
    Column("attributes", Text, nullable=False, server_default=""),  # From its agent: sorted lines of KEY=VALUE.
    Index("sources_by_host", "owner", "host"),
    Index("sources_damaged", "damaged"),
    sqlite_with_rowid=False,
)

blocks = Table(
    "blocks",
    metadata,
    key("owner", Name),
    key("source"),
    key("generation"),
    key("start"),
    required("length"),
    required("gap", Integer),  # An asz.v1.Gap.
    required("partial", Boolean),
    required("digest", LargeBinary),
    Column("masked", LargeBinary),  # MessagePack: [[offset, length], ...].
    Column("data", LargeBinary),  # One zstd frame. Last, so that SQLite reads the other columns without it.
)

# The spans and log records that a telemetry source already holds, so that a resent one changes nothing.
telemetry_ids = Table(
    "telemetry_ids", metadata, key("owner", Name), key("source"), key("id", LargeBinary), sqlite_with_rowid=False
)

# Sessions that were forgotten. A source that turns out to belong to one is not stored.
tombstones = Table(
    "tombstones",
    metadata,
    key("owner", Name),
    key("session"),
    # From the first release, which left no fingerprint, and filed the spans of every framework under one runtime.
    _flag("is_early"),
    Index("tombstones_by_session", "session"),
    sqlite_with_rowid=False,
)

# What is kept of a source that was forgotten or pruned, to recognise it under another owner, host or generation.
fingerprints = Table(
    "fingerprints",
    metadata,
    key("owner", Name),
    key("source"),
    required("name"),  # A digest of its runtime, kind and name.
    required("forgotten", Boolean),
    required("marks", LargeBinary),  # MessagePack: digests of how each generation began.
    required("records", LargeBinary),  # Digests of the records that were pruned, of eight bytes each.
    Index("fingerprints_by_name", "name"),
)

# The sessions that such a source was filed under.
former_routes = Table(
    "former_routes",
    metadata,
    key("owner", Name),
    key("source"),
    key("session"),
    required("runtime", Name),
    required("native_id", Name),
    Index("former_routes_by_id", "native_id"),
    sqlite_with_rowid=False,
)

# The ids of the sessions and sources that went from no owner to `adopter`. Later data for them goes to the same owner.
adoptions = Table(
    "adoptions", metadata, key("owner", Name), key("id"), required("adopter", Name), sqlite_with_rowid=False
)
