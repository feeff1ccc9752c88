"""What the cost of each session went to. Costs are in billionths of a dollar, and an unknown name is ""."""

from typing import Any

from sqlalchemy import Column, Index

from asz_collector.store.schema.base import Name, key, required, session_table


def _filtered_by() -> list[Column[Any]]:
    return [*(required(name, Name) for name in ("branch", "model", "tool", "node")), required("attribute_set")]


# The parts of a batch: consecutive model calls of one stream, within one hour and with the same filtered columns.
cost_parts = session_table(
    "cost_parts",
    key("stream", Name),
    key("batch"),  # The `seq` of its first call. Usage that is reported for a whole stream has negative numbers.
    key("part", Name),
    required("hour"),  # From 1970, or -1.
    *_filtered_by(),
    required("tokens"),
    required("cost"),
)

# The prompts, files, commands, cache misses, long contexts and parts of the setup that have a cost of their own.
cost_items = session_table(
    "cost_items",
    key("stream", Name),
    key("step", Name),
    key("kind", Name),
    key("role", Name),
    key("name", Name),
    required("talk"),
    required("time"),  # Of the step, or -1.
    *_filtered_by(),
    required("size"),  # Its tokens, once.
    required("cost"),  # Over all the calls that carried it.
    Index("cost_items_by_kind", "kind", "time", "size", "cost", "talk"),  # On SQLite it answers most queries alone.
)
