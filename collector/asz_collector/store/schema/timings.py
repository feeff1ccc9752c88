"""How long things took, and sums across sessions that keep an app's figures quick over any period."""

from typing import Any

from sqlalchemy import BigInteger, Boolean, Column, Index, Table

from asz_collector.core.counters import COUNTERS
from asz_collector.store.schema.base import Name, key, metadata, required, session_table

# One run of a Talk, a node, a tool or a model. An unknown name is "", and an unknown time is -1.
timings = session_table(
    "timings",
    key("id", Name),  # Of the step or the Talk.
    required("time"),
    required("app", Name),
    required("app_version", Name),
    required("kind", Name),
    required("name", Name),
    required("previous", Name),  # For a node: the nodes of the stage before it, one a line.
    required("bucket"),  # Of projections/histogram.py.
    required("failed", Boolean),
    required("retry", Boolean),
    Column("duration_ms", BigInteger),
    required("stream", Name),
    required("talk"),
    required("branch", Name),
    required("model", Name),
    required("tool", Name),
    required("node", Name),
    required("attribute_set"),
    Index("timings_by_time", "kind", "time"),
)


def _by_period(name: str, keys: list[Column[Any]], sums: tuple[str, ...]) -> Table:
    """Defines a table of sums by hour and by day in UTC. `start` counts hours from 1970, and is -1 for no time."""
    period = key("owner", Name), key("hours"), key("start"), key("app", Name), key("app_version", Name)
    index = Index(f"{name}_by_start", "hours", "start")
    return Table(name, metadata, *period, *keys, *map(required, sums), index, sqlite_with_rowid=False)


# The sums of `timings`, and those of `rollups`.
period_timings = _by_period(
    "period_timings",
    [key("kind", Name), key("name", Name), key("previous", Name), key("bucket")],
    ("runs", "failures", "retries"),
)
period_totals = _by_period("period_totals", [key("node", Name)], COUNTERS)
