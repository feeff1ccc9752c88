"""The first schema."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

NAME = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
COUNTERS = (
    "talks",
    "steps",
    "child_streams",
    "llm_calls",
    "tool_calls",
    "tool_errors",
    "api_errors",
    "interrupts",
    "compactions",
    "input_tokens",
    "output_tokens",
    "cache_read_tokens",
    "cache_write_tokens",
    "child_tokens",
    "calls_without_usage",
    "calls_without_price",
    "cost",
    "active_ms",
    "unreadable_records",
)


def upgrade() -> None:
    op.create_table("meta", _key("name", NAME), _required("value", sa.Text))
    op.create_table(
        "tokens",
        _key("digest", sa.LargeBinary),
        _required("name", NAME),
        _required("scope", NAME),
        _required("owner", NAME),
        _required("sees_all", sa.Boolean),
        _required("created"),
        sa.Column("revoked", sa.BigInteger),
        sa.Index("tokens_by_name", "name"),
    )
    op.create_table(
        "agents",
        _key("owner", NAME),
        _key("host", NAME),
        _required("version", sa.Text),
        _required("sources"),
        _required("lag_bytes"),
        _required("spool_bytes"),
        _required("last_error", sa.Text),
        _required("last_contact"),
    )
    op.create_table(
        "sources",
        _key("owner", NAME),
        _key("id"),
        _required("host", NAME),
        _required("runtime", NAME),
        _required("kind", NAME),
        _required("name", NAME),
        _required("copy"),
        _required("shape", sa.Integer),
        _required("path", sa.Text),
        _required("generation"),
        _required("size"),
        _required("readable"),
        _required("digest", sa.LargeBinary),
        _required("forgotten", sa.Boolean),
        _required("modified"),
        sa.Index("sources_by_host", "owner", "host"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "blocks",
        _key("owner", NAME),
        _key("source"),
        _key("generation"),
        _key("start"),
        _required("length"),
        _required("gap", sa.Integer),
        _required("partial", sa.Boolean),
        _required("digest", sa.LargeBinary),
        sa.Column("masked", sa.LargeBinary),
        sa.Column("data", sa.LargeBinary),
    )
    op.create_table(
        "telemetry_ids", _key("owner", NAME), _key("source"), _key("id", sa.LargeBinary), sqlite_with_rowid=False
    )
    op.create_table("tombstones", _key("owner", NAME), _key("session"), sqlite_with_rowid=False)
    op.create_table(
        "findings",
        *_session(),
        _key("id", NAME),
        _required("provisional", sa.Boolean),
        _required("time"),
        _required("body", sa.LargeBinary),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "shared_keys",
        *_session(),
        _key("digest"),
        _required("is_call", sa.Boolean),
        _required("copied", sa.Boolean),
        sa.Index("shared_keys_by_digest", "owner", "digest"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "heirs",
        *_session(),
        _required("has_own_calls", sa.Boolean),
        _required("inherited", sa.LargeBinary),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "links",
        *_session(),
        sa.Column("parent", sa.BigInteger),
        _required("body", sa.LargeBinary),
        sa.Index("links_by_parent", "owner", "parent"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "conversations",
        *_session(),
        _required("id", NAME),
        sa.Index("conversations_by_id", "owner", "id"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "routes",
        *_session(),
        _key("source"),
        _required("runtime", NAME),
        _required("native_id", NAME),
        _required("read_generation"),
        _required("read_offset"),
        _required("behind"),
        sa.Index(
            "routes_behind",
            "owner",
            "session",
            sqlite_where=sa.text("behind > 0"),
            postgresql_where=sa.text("behind > 0"),
        ),
        sa.Index("routes_by_source", "owner", "source"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "aliases",
        _key("owner", NAME),
        _key("alias"),
        _required("alias_id", NAME),
        _required("runtime", NAME),
        _required("native_id", NAME),
        sa.Index("aliases_by_id", "alias_id"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "pending",
        *_session(),
        _required("runtime", NAME),
        _required("native_id", NAME),
        _required("wanted"),
        _required("stale"),
        _required("priority"),
        _required("ticket"),
        _required("leased_until"),
        sa.Index("pending_by_priority", "priority"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "sessions",
        *_session(),
        _required("runtime", NAME),
        _required("native_id", NAME),
        sa.Column("title", sa.Text),
        sa.Column("project", NAME),
        sa.Column("host", NAME),
        sa.Column("started", sa.BigInteger),
        _required("last_activity"),
        _required("listed", sa.Boolean),
        _required("streams"),
        _required("segments"),
        _required("open_references"),
        _required("unknown_records"),
        _required("findings"),
        *map(_required, COUNTERS),
        _required("revision"),
        _required("changed_at"),
        sa.Column("error", sa.Text),
        _required("body", sa.LargeBinary),
        sa.Index("sessions_by_activity", "last_activity", "session"),
        sa.Index("sessions_by_change", "changed_at"),
        sa.Index("sessions_by_id", "native_id"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "streams",
        *_session(),
        _key("id", NAME),
        *map(_required, COUNTERS),
        _required("body", sa.LargeBinary),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "epochs",
        *_session(),
        _key("stream", NAME),
        _key("number"),
        _required("body", sa.LargeBinary),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "runs",
        *_session(),
        _key("stream", NAME),
        _key("number"),
        _required("body", sa.LargeBinary),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "segments",
        *_session(),
        _key("stream", NAME),
        _key("number"),
        _required("body", sa.LargeBinary),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "unplaced",
        *_session(),
        _key("stream", NAME),
        _key("number"),
        _required("kind", NAME),
        _required("body", sa.LargeBinary),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "relations", *_session(), _key("id", NAME), _required("body", sa.LargeBinary), sqlite_with_rowid=False
    )
    op.create_table(
        "open_references", *_session(), _key("id", NAME), _required("body", sa.LargeBinary), sqlite_with_rowid=False
    )
    op.create_table(
        "talks",
        *_session(),
        _key("stream", NAME),
        _key("number"),
        _required("id", NAME),
        *map(_required, COUNTERS),
        _required("body", sa.LargeBinary),
        sa.Index("talks_by_id", "owner", "session", "id"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "steps",
        *_session(),
        _key("stream", NAME),
        _key("number"),
        _required("id", NAME),
        _required("talk"),
        _required("kind", NAME),
        sa.Column("time", sa.BigInteger),
        _required("inherited", sa.Boolean),
        _required("failed", sa.Boolean),
        sa.Column("cost", sa.BigInteger),
        _required("body", sa.LargeBinary),
        sa.Index("steps_by_id", "owner", "session", "id"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "rollups",
        *_session(),
        _key("quarter"),
        _key("branch", NAME),
        _key("model", NAME),
        _key("tool", NAME),
        *map(_required, COUNTERS),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "documents",
        _key("id", sa.BigInteger().with_variant(sa.Integer, "sqlite")),
        _required("owner", NAME),
        _required("session"),
        _required("step", NAME),
        _required("time"),
        _required("ref", sa.LargeBinary),
        sa.Index("documents_by_session", "owner", "session"),
    )
    if op.get_bind().dialect.name == "sqlite":
        op.execute(
            "CREATE VIRTUAL TABLE search USING fts5"
            "(text, content='', columnsize=0, tokenize='unicode61 remove_diacritics 2')"
        )
        op.execute("INSERT INTO search(search, rank) VALUES ('hashsize', 8388608), ('automerge', 16)")
    else:
        op.execute("CREATE SEQUENCE document_ids")
        op.execute("CREATE TABLE search (document BIGINT NOT NULL, words TSVECTOR NOT NULL)")
        op.execute("CREATE INDEX search_by_document ON search (document)")
        op.execute("CREATE INDEX search_by_words ON search USING gin (words)")


def _key(name: str, type_: Any = sa.BigInteger) -> sa.Column[Any]:
    return sa.Column(name, type_, primary_key=True, autoincrement=False)


def _required(name: str, type_: Any = sa.BigInteger) -> sa.Column[Any]:
    return sa.Column(name, type_, nullable=False)


def _session() -> tuple[sa.Column[Any], sa.Column[Any]]:
    return _key("owner", NAME), _key("session")
