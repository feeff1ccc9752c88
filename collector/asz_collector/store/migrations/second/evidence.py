"""Revision 0002 of what cannot be derived: sources, tombstones, annotations and what is owed of erasure."""

from typing import Any

import sqlalchemy as sa
from alembic import op

from asz_collector.core.clock import EARLIEST_PLAUSIBLE_MS, now_ms

_NAME = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    for flag in ("pruned", "screened", "damaged"):
        op.add_column("sources", sa.Column(flag, sa.Boolean, nullable=False, server_default=sa.false()))
    op.create_index("sources_damaged", "sources", ["damaged"])
    # A file dated 1970 says nothing of its age, and must not be pruned for it.
    op.execute(f"UPDATE sources SET modified = {now_ms()} WHERE modified < {EARLIEST_PLAUSIBLE_MS}")
    op.execute("INSERT INTO meta SELECT 'remask', 'due' FROM sources WHERE NOT forgotten LIMIT 1")
    op.add_column("tombstones", sa.Column("is_early", sa.Boolean, nullable=False, server_default=sa.false()))
    op.execute("UPDATE tombstones SET is_early = true")
    op.create_index("tombstones_by_session", "tombstones", ["session"])
    op.create_table(
        "fingerprints",
        _key("owner", _NAME),
        _key("source"),
        _required("name"),
        _required("forgotten", sa.Boolean),
        _required("marks", sa.LargeBinary),
        _required("records", sa.LargeBinary),
    )
    op.create_index("fingerprints_by_name", "fingerprints", ["name"])
    op.create_table(
        "former_routes",
        _key("owner", _NAME),
        _key("source"),
        _key("session"),
        _required("runtime", _NAME),
        _required("native_id", _NAME),
        sqlite_with_rowid=False,
    )
    op.create_index("former_routes_by_id", "former_routes", ["native_id"])
    op.create_table("adoptions", _key("owner", _NAME), _key("id"), _required("adopter", _NAME), sqlite_with_rowid=False)
    op.create_table("erasures", _key("id"), _required("since"))
    # The first release's retention left what it removed in the files.
    op.execute("INSERT INTO erasures SELECT 0, max(modified) FROM sources WHERE forgotten GROUP BY forgotten")
    for name in ("annotations", "evaluations"):
        op.create_table(
            name,
            _key("owner", _NAME),
            _key("session"),
            _key("id", _NAME),
            *(_required(column, _NAME) for column in ("step", "kind", "name")),
            _required("text", sa.Text),
            sa.Column("number", sa.Double),
            *(_required(column, _NAME) for column in ("author", "origin")),
            _required("time"),
            sa.Column("details", sa.Text),
            sqlite_with_rowid=False,
        )
    op.create_index("annotations_by_name", "annotations", ["kind", "name"])
    op.create_table(
        "judge_tries",
        _key("owner", _NAME),
        _key("session"),
        _key("rubric", _NAME),
        _key("model", _NAME),
        _required("held_until"),
        sa.Column("error", sa.Text),
        sqlite_with_rowid=False,
    )


def _key(name: str, type_: Any = sa.BigInteger) -> sa.Column[Any]:
    return sa.Column(name, type_, primary_key=True, autoincrement=False)


def _required(name: str, type_: Any = sa.BigInteger) -> sa.Column[Any]:
    return sa.Column(name, type_, nullable=False)
