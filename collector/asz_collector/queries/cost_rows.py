"""Selects the stored parts and items of the cost, and sums those of skills and MCP servers."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace
from sqlalchemy import BigInteger, ColumnElement, Table, cast, exists, func, select

from asz_collector.core.counters import NANO
from asz_collector.core.keys import SessionKey
from asz_collector.queries.lookup import session_conditions, step_conditions
from asz_collector.queries.parameters import Filters
from asz_collector.queries.totals.groups import summed
from asz_collector.queries.totals.partial_buckets import Period
from asz_collector.queries.types import Json
from asz_collector.queries.view import View
from asz_collector.store.schema.base import same_session
from asz_collector.store.schema.cost import cost_items
from asz_collector.store.schema.structure import sessions

SETUP_KINDS = ("skill", "mcp_server")


def selected(view: View, filters: Filters, table: Table) -> list[ColumnElement[bool]]:
    """Returns the filters other than the period, as conditions on `cost_parts` or `cost_items`."""
    conditions = [view.visible(table), *step_conditions(filters, table)]
    if len(of_sessions := session_conditions(view, replace(filters, attr=None))) > 1:
        conditions.append(exists().where(same_session(sessions, table), *of_sessions))
    return conditions


def selected_items(view: View, filters: Filters) -> list[ColumnElement[bool]]:
    """Returns conditions on `cost_items`. An item counts whole in the period in which it entered the context."""
    conditions, period = selected(view, filters, cost_items), Period.of(filters)
    return [*conditions, cost_items.c.time.between(period.since, period.until - 1)] if period else conditions


def total(column: ColumnElement[Any]) -> ColumnElement[int]:
    return cast(func.coalesce(func.sum(column), 0), BigInteger)


@dataclass
class SetupUse:
    """What one skill or MCP server did, and what it cost."""

    steps: defaultdict[str, int] = field(default_factory=lambda: defaultdict(int))  # By role.
    used_in: set[SessionKey] = field(default_factory=set)
    listed_in: set[SessionKey] = field(default_factory=set)
    tokens: int = 0
    cost: int = 0

    @property
    def uses(self) -> int:
        """Counts the uses.

        A skill that a person starts is loaded with no call, and some clients record only the call.
        """
        return self.steps["failed"] + max(self.steps["called"], self.steps["loaded"])


def setup_uses(view: View, filters: Filters, kind: str) -> dict[str, SetupUse]:
    column = cost_items.c
    keys = column["owner", "session", "name", "role"]
    sums = func.count().label("steps"), total(column.size).label("tokens"), total(column.cost).label("cost")
    query = select(*keys, *sums).where(column.kind == kind, *selected_items(view, filters)).group_by(*keys)
    rows = view.connection.execute(query.order_by(*keys)).all()
    # A plugin's skill is listed and called as PLUGIN:NAME, and its text says only NAME.
    full_names = defaultdict(set)
    for row in rows:
        if row.role in ("listed", "called", "failed"):
            full_names[row.name.rpartition(":")[2]].add(row.name)
    found: defaultdict[str, SetupUse] = defaultdict(SetupUse)
    for row in rows:
        candidates = full_names.get(row.name, ())
        use = found[min(candidates) if len(candidates) == 1 else row.name]
        use.steps[row.role] += row.steps
        (use.listed_in if row.role == "listed" else use.used_in).add(SessionKey.in_row(row))
        use.tokens += row.tokens
        use.cost += row.cost
    return dict(sorted(found.items(), key=lambda pair: (-pair[1].cost, pair[0])))


def setup_groups(view: View, filters: Filters, kind: str, is_priced: bool) -> list[Json]:
    """Returns the groups of `stats --by skill` and `--by mcp_server`. They do not add up to the totals."""
    return [
        {
            **summed([]),
            "key": name,
            "uses": use.uses,
            "tool_calls": use.steps["called"] + use.steps["failed"],
            **dict.fromkeys(("tool_errors", "tool_failures", "failures"), use.steps["failed"]),
            "sessions_involved": len(use.used_in),
            "sessions_listed": len(use.listed_in),
            "tokens": use.tokens,
            "cost_usd": use.cost / NANO if is_priced else None,
        }
        for name, use in setup_uses(view, filters, kind).items()
    ]
