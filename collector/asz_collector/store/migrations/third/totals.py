"""Revision 0003 of the totals: test results, kinds of failure, nodes, and the attributes of each Talk.

Until a session is derived again, its failures are its failed tool calls and all its Talks have its own attributes.
"""

from typing import Any

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, LargeBinary, inspect, text

from asz_collector.store.migrations.second.tables import SESSION, Name, create

_COUNTERS = (
    "inner_calls",
    "test_runs",
    "failed_test_runs",
    "tool_failures",
    "node_failures",
    "missing_children",
    "commands_without_text",
)
_ATTRIBUTE = (
    "coalesce((SELECT min(value) FROM attributes WHERE attributes.owner = copied.owner"
    " AND attributes.session = copied.session AND name = '{}'), '')"
)


def upgrade() -> None:
    for table in ("sessions", "streams", "talks", "rollups"):
        for name in _COUNTERS:
            op.add_column(table, Column(name, BigInteger, nullable=False, server_default="0"))
        op.execute(f"UPDATE {table} SET tool_failures = tool_errors - tool_rejections WHERE tool_errors > 0")
    for table in ("steps", "talks", "streams", "failures"):
        op.add_column(table, Column("attribute_set", BigInteger, nullable=False, server_default="0"))
    for column in (Column("failure", Name), Column("tests", Name), Column("tests_inferred", Boolean)):
        op.add_column("steps", column)
    op.add_column("sessions", Column("tests", LargeBinary))
    ran_tests = text("tests IS NOT NULL")
    op.create_index(
        "steps_with_tests",
        "steps",
        ["owner", "session", "tests", "time", "stream", "talk", "inherited"],
        sqlite_where=ran_tests,
        postgresql_where=ran_tests,
    )
    op.add_column("failures", Column("kind", Name, nullable=False, server_default="tool"))
    op.add_column("failures", Column("node", Name, nullable=False, server_default=""))

    keys = {**SESSION, "attribute_set": BigInteger, "name": Name, "value": Name}
    _recreate("attributes", keys, {}, {"attribute_set": "0"})
    op.create_index("attributes_by_value", "attributes", ["name", "value"])
    names = dict.fromkeys(("branch", "model", "tool", "node"), Name)
    keys = {**SESSION, "quarter": BigInteger, **names, "attribute_set": BigInteger}
    counters = {it: BigInteger for it in _columns("rollups") if it not in keys}
    app = {"app": _ATTRIBUTE.format("service.name"), "app_version": _ATTRIBUTE.format("service.version")}
    _recreate("rollups", keys, dict.fromkeys(app, Name) | counters, {"node": "''", "attribute_set": "0", **app})
    is_dated = text("quarter >= 0")
    op.create_index("rollups_by_quarter", "rollups", ["quarter"], sqlite_where=is_dated, postgresql_where=is_dated)


def _columns(table: str) -> list[str]:
    return [column["name"] for column in inspect(op.get_bind()).get_columns(table)]


def _recreate(table: str, keys: dict[str, Any], others: dict[str, Any], added: dict[str, str]) -> None:
    """Gives a table a new primary key, which SQLite cannot alter. `added` has the SQL for each new column's value."""
    kept = _columns(table)
    op.execute(f"CREATE TABLE copied AS SELECT * FROM {table}")
    op.drop_table(table)
    create(table, keys, others)
    values = ", ".join([*kept, *added.values()])
    op.execute(f"INSERT INTO {table} ({', '.join([*kept, *added])}) SELECT {values} FROM copied")
    op.drop_table("copied")
