"""Totals, whole and in groups that add up to them."""

import functools
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from typing import Any, Literal

from msgspec import Struct
from sqlalchemy import func, select

from asz_collector.core.counters import COUNTERS, QUARTER_MS
from asz_collector.projections import totals
from asz_collector.queries.grouped_sums import Sums, grouped_sums
from asz_collector.queries.lookup import session_conditions
from asz_collector.queries.parameters import Filters
from asz_collector.queries.view import Json, View
from asz_collector.store.schema.structure import sessions

By = Literal["day", "project", "branch", "model", "tool", "runtime", "owner", "host"]
_FIRST_COUNTER = 4
ALSO = _FIRST_COUNTER + len(COUNTERS)
COST = _FIRST_COUNTER + COUNTERS.index("cost")
_STEPS = _FIRST_COUNTER + COUNTERS.index("steps")


class Grouping(Struct, frozen=True, kw_only=True):
    by: By | None = None


def stats(view: View, filters: Filters, by: By | None = None) -> Json:
    if by is None and not filters.narrows_steps:
        sums = [func.sum(sessions.c[name]).label(name) for name in COUNTERS]
        query = select(func.count().filter(sessions.c.listed).label("sessions"), *sums)
        row = view.connection.execute(query.where(*session_conditions(view, filters))).one()
        return {"sessions": row.sessions, **_with_rates(totals.as_json(row._mapping))}
    found = grouped_sums(view, filters, "quarter" if by == "day" else by)
    return whole(found) if by is None else {**whole(found), "by": by, "groups": groups(found, by, filters)}


def whole(found: Sequence[Sums]) -> Json:
    return {"sessions": count_sessions(found), **summed(found)}


def count_sessions(found: Iterable[Sums]) -> int:
    return len({(row[0], row[1]) for row in found if row[2]})


def summed(found: Sequence[Sums]) -> Json:
    columns = list(zip(*found, strict=True))[_FIRST_COUNTER:ALSO] or [()] * len(COUNTERS)
    return _with_rates(totals.as_json(dict(zip(COUNTERS, map(sum, columns), strict=True))))


def groups(found: Sequence[Sums], by: By, filters: Filters) -> list[Json]:
    """So that `sessions` adds up too, a session counts on its first day, or where most of its steps are."""
    key_of = day_of(filters) if by == "day" else lambda value: value or None
    members: dict[str | None, list[Sums]] = defaultdict(list)
    weights: dict[tuple[Any, ...], Counter[str | None]] = defaultdict(Counter)
    for row in found:
        key = key_of(row[3])
        members[key].append(row)
        if row[2]:
            weights[row[0], row[1]][key] += row[_STEPS]
    counted = Counter(
        min(steps, key=lambda key: (key is None, 0 if by == "day" else -steps[key], key)) for steps in weights.values()
    )
    involved = Counter(key for steps in weights.values() for key in steps)
    described = [
        {"key": key, "sessions": counted[key], "sessions_involved": involved[key], **summed(held)}
        for key, held in members.items()
    ]
    described.sort(key=lambda it: (it["key"] is None, it["key"]))
    if by != "day":
        described.sort(key=lambda it: (it["key"] is None, -(it["cost_usd"] or 0), -it["tool_calls"]))
    return described


def sums_by(found: Iterable[Sums], key_of: Callable[[Sums], str | None]) -> list[Json]:
    """Groups with no count of sessions, in no order."""
    members: dict[str | None, list[Sums]] = defaultdict(list)
    for row in found:
        members[key_of(row) or None].append(row)
    return [{"key": key, **summed(held)} for key, held in members.items()]


def merged(found: Iterable[Sums]) -> list[Sums]:
    """One row for each owner and values of the groupings, in place of one for each session."""
    members: dict[tuple[Any, ...], list[Sums]] = defaultdict(list)
    for row in found:
        members[row[0], row[3], *row[ALSO:]].append(row[_FIRST_COUNTER:ALSO])
    return [
        (owner, None, None, value, *map(sum, zip(*held, strict=True)), *also)
        for (owner, value, *also), held in members.items()
    ]


def day_of(filters: Filters) -> Callable[[Any], str | None]:
    zone = filters.zone

    @functools.cache
    def day(quarter: int) -> str | None:
        try:
            return (
                datetime.fromtimestamp(quarter * QUARTER_MS / 1000, zone).date().isoformat() if quarter >= 0 else None
            )
        except (ValueError, OverflowError):
            return None

    return day


def _with_rates(sums: Json) -> Json:
    sent = sums["input_tokens"] + sums["cache_read_tokens"] + sums["cache_write_tokens"]
    return {
        **sums,
        "tool_error_rate": _share(sums["tool_errors"], sums["tool_calls"]),
        "cache_hit_rate": _share(sums["cache_read_tokens"], sent),
        "child_share": _share(sums["child_tokens"], sent + sums["output_tokens"]),
    }


def _share(part: int, whole: int) -> float | None:
    return round(part / whole, 4) if whole else None
