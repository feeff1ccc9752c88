"""What cannot be derived again: the sources' bytes, and the record of what was removed on purpose."""

from sqlalchemy import Boolean, Column, Index, Integer, LargeBinary, Table, Text

from asz_collector.store.schema.base import Name, key, metadata, required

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
    Index("sources_by_host", "owner", "host"),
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

# Sessions that were forgotten. A source that turns out to belong to one is not taken.
tombstones = Table("tombstones", metadata, key("owner", Name), key("session"), sqlite_with_rowid=False)
