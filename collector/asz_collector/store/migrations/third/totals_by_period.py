"""Revision 0003 of the timings, and of the sums across sessions. It runs after `totals`, whose columns it sums."""

from alembic import op
from sqlalchemy import BigInteger, Boolean, inspect

from asz_collector.store.migrations.second.tables import SESSION, Name, create


def upgrade() -> None:
    def names(*columns: str) -> dict[str, object]:
        return dict.fromkeys(columns, Name)

    run = {"time": BigInteger, **names("app", "app_version", "kind", "name", "previous"), "bucket": BigInteger}
    run |= {"failed": Boolean, "retry": Boolean, "duration_ms": [BigInteger], "stream": Name, "talk": BigInteger}
    run |= {**names("branch", "model", "tool", "node"), "attribute_set": BigInteger}
    create("timings", {**SESSION, "id": Name}, run)
    op.create_index("timings_by_time", "timings", ["kind", "time"])

    period = {"owner": Name, "hours": BigInteger, "start": BigInteger, **names("app", "app_version")}
    keys = {**period, **names("kind", "name", "previous"), "bucket": BigInteger}
    create("period_timings", keys, dict.fromkeys(("runs", "failures", "retries"), BigInteger))
    columns = [column["name"] for column in inspect(op.get_bind()).get_columns("rollups")]
    counters = columns[columns.index("app_version") + 1 :]
    create("period_totals", {**period, "node": Name}, dict.fromkeys(counters, BigInteger))
    for table in ("period_timings", "period_totals"):
        op.create_index(f"{table}_by_start", table, ["hours", "start"])
    sums = ", ".join(f"sum({name})" for name in counters)
    for hours in (1, 24):
        start = f"CASE WHEN quarter < 0 THEN -1 ELSE quarter / {4 * hours} * {hours} END"
        op.execute(
            f"INSERT INTO period_totals SELECT owner, {hours}, {start}, app, app_version, node, {sums}"
            " FROM rollups GROUP BY 1, 3, 4, 5, 6"
        )
