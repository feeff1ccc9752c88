"""What is derived from the evidence. `body` is the assembler's object as MessagePack; other columns serve queries."""

from typing import Any

from sqlalchemy import BigInteger, Boolean, Column, Index, LargeBinary, Table, Text, text

from asz_collector.core.counters import COUNTERS
from asz_collector.store.schema.base import Name, key, metadata, required, session_table


def _totals() -> list[Column[Any]]:
    return [required(name) for name in COUNTERS]


def _body() -> Column[Any]:
    return required("body", LargeBinary)


# Which sources a session is read from, and how far. `behind` counts the landings that are not yet read.
routes = session_table(
    "routes",
    key("source"),
    required("runtime", Name),
    required("native_id", Name),
    required("read_generation"),
    required("read_offset"),
    required("behind"),
    Index("routes_by_source", "owner", "source"),
)
routes_behind = Index("routes_behind", routes.c.owner, routes.c.session, sqlite_where=text("behind > 0"))

# Other names of a session, such as the id of a trace whose thread is known by now.
aliases = Table(
    "aliases",
    metadata,
    key("owner", Name),
    key("alias"),
    required("alias_id", Name),
    required("runtime", Name),
    required("native_id", Name),
    Index("aliases_by_id", "alias_id"),
    sqlite_with_rowid=False,
)

# The queue of assembly. `wanted` and `stale` count requests, so that one made during a round outlives that round.
pending = session_table(
    "pending",
    required("runtime", Name),
    required("native_id", Name),
    required("wanted"),  # 0 if only its checks are left, and `priority` is then the time of its last round.
    required("stale"),  # What is stored no longer follows from the evidence, and is written afresh.
    required("priority"),
    required("ticket"),  # Changes with every finished round. Of two workers on one session, only the first commits.
    required("leased_until"),
    required("needs"),  # The lowest `sessions.version` of a collector that may take it.
    required("upgrade", Boolean),  # Nothing is new, but other code or rules derived it.
    Index("pending_by_priority", "priority"),
)

sessions = session_table(
    "sessions",
    required("runtime", Name),
    required("native_id", Name),
    Column("title", Text),
    Column("project", Name),
    Column("host", Name),
    Column("started", BigInteger),
    required("last_activity"),  # 0 where no record has a time. It is never an implausible one.
    required("listed", Boolean),  # It has a prompt Talk or a child stream.
    required("streams"),
    required("segments"),
    required("open_references"),
    required("unknown_records"),
    required("findings"),
    *_totals(),
    required("revision"),  # Random, and new with every round.
    required("changed_at"),
    Column("error", Text),  # Why the last round failed.
    _body(),
    Column("first_quarter", BigInteger),  # Of its rollups.
    Column("last_quarter", BigInteger),
    required("version"),  # These two are a `versions.Derivation`.
    required("derived_by", Name),
    Column("tests", LargeBinary),  # A `test_status.Status`.
    Index("sessions_by_activity", "last_activity", "session"),
    Index("sessions_by_change", "changed_at"),
    Index("sessions_by_id", "native_id"),
)
sessions_failed = Index("sessions_failed", sessions.c.owner, sqlite_where=text("error IS NOT NULL"))

streams = session_table("streams", key("id", Name), *_totals(), required("attribute_set"), _body())
epochs = session_table("epochs", key("stream", Name), key("number"), _body())
runs = session_table("runs", key("stream", Name), key("number"), _body())
segments = session_table("segments", key("stream", Name), key("number"), _body())
unplaced = session_table("unplaced", key("stream", Name), key("number"), required("kind", Name), _body())
relations = session_table("relations", key("id", Name), _body())
open_references = session_table("open_references", key("id", Name), _body())

talks = session_table(
    "talks",
    key("stream", Name),
    key("number"),
    required("id", Name),
    *_totals(),
    required("attribute_set"),
    _body(),
    Index("talks_by_id", "owner", "session", "id"),
)

steps = session_table(
    "steps",
    key("stream", Name),
    key("number"),
    required("id", Name),
    required("talk"),
    required("kind", Name),
    Column("time", BigInteger),
    required("inherited", Boolean),
    required("failed", Boolean),  # It is a failure, or it passed on the error of one.
    Column("cost", BigInteger),
    Column("failure", Name),  # These three are a `verdicts.Verdict`.
    Column("tests", Name),
    Column("tests_inferred", Boolean),
    required("attribute_set"),
    _body(),
    Index("steps_by_id", "owner", "session", "id"),
)
_RAN_TESTS = text("tests IS NOT NULL")
# It holds what a page selects test runs by, since a long session has thousands of them.
_OF_TEST_RUN = steps.c["owner", "session", "tests", "time", "stream", "talk", "inherited"]
Index("steps_with_tests", *_OF_TEST_RUN, sqlite_where=_RAN_TESTS, postgresql_where=_RAN_TESTS)

# Totals by quarter of an hour, which every time zone's days are made of. An unknown name is "", an unknown time -1.
rollups = session_table(
    "rollups",
    key("quarter"),
    key("branch", Name),
    key("model", Name),
    key("tool", Name),
    key("node", Name),
    key("attribute_set"),
    required("app", Name),  # The set's `service.name` and `service.version`.
    required("app_version", Name),
    *_totals(),
)
# For short periods. SQLite uses a partial index only where a query repeats its condition, and scans for long ones.
IS_DATED = text("quarter >= 0")
Index("rollups_by_quarter", rollups.c.quarter, sqlite_where=IS_DATED, postgresql_where=IS_DATED)
