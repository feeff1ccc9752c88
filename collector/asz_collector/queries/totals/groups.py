"""Adds rows of sums up into totals and groups, as the API gives them."""

import functools
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from datetime import date, datetime, tzinfo
from typing import Any

from asz_collector.core.counters import COUNTERS, QUARTER_MS
from asz_collector.core.keys import SessionKey
from asz_collector.projections import totals
from asz_collector.queries.totals.grouped_sums import Sums
from asz_collector.queries.types import Json

PERIODS: dict[str, Callable[[date], str]] = {
    "day": date.isoformat,
    "week": lambda day: "{:04}-W{:02}".format(*day.isocalendar()),
    "month": lambda day: day.isoformat()[:7],
}


def added(found: Iterable[Sums]) -> list[int]:
    return list(map(sum, zip([0] * len(COUNTERS), *(row.counters for row in found), strict=True)))


def summed(found: Iterable[Sums]) -> Json:
    return with_rates(totals.as_json(dict(zip(COUNTERS, added(found), strict=True))))


def with_rates(sums: Json) -> Json:
    sent = sums["input_tokens"] + sums["cache_read_tokens"] + sums["cache_write_tokens"]
    return {
        **sums,
        "tool_error_rate": _share(sums["tool_errors"], sums["tool_calls"]),
        "cache_hit_rate": _share(sums["cache_read_tokens"], sent),
        "child_share": _share(sums["child_tokens"], sent + sums["output_tokens"]),
    }


def count_sessions(found: Iterable[Sums]) -> int:
    return len({row.key for row in found if row.listed})


def regrouped(found: Iterable[Sums], value_of: Callable[[Sums], Any]) -> list[Sums]:
    return [row._replace(value=value_of(row)) for row in found]


def groups(found: Sequence[Sums], *, in_time_order: bool = False) -> list[Json]:
    """Returns one group for each value: the costliest first, or else in the order of their keys.

    So that `sessions` adds up too, a session counts in its first period, or where most of its steps are.
    """
    members: dict[str | None, list[Sums]] = defaultdict(list)
    weights: dict[SessionKey, Counter[str | None]] = defaultdict(Counter)
    for row in found:
        members[row.value or None].append(row)
        if row.listed:
            weights[row.key][row.value or None] += 0 if in_time_order else row.amount("steps")
    counted = Counter(min(steps, key=lambda key: (key is None, -steps[key], key)) for steps in weights.values())
    involved = Counter(key for steps in weights.values() for key in steps)
    described = [
        {"key": key, "sessions": counted[key], "sessions_involved": involved[key], **summed(members[key])}
        for key in _in_order(members)
    ]
    if not in_time_order:
        described.sort(key=lambda it: (it["key"] is None, -(it["cost_usd"] or 0), -it["tool_calls"]))
    return described


def period_groups(found: Sequence[Sums], zone: tzinfo | None, unit: str = "day") -> list[Json]:
    """Groups sums by quarter of an hour into days, weeks or months."""
    name_of = period_names(zone, unit)
    return groups(regrouped(found, lambda row: name_of(row.value)), in_time_order=True)


def sums_by(found: Iterable[Sums], key_of: Callable[[Sums], str | None] = lambda row: row.value) -> list[Json]:
    """Returns groups with no count of sessions, in the order of their keys."""
    members: dict[str | None, list[Sums]] = defaultdict(list)
    for row in found:
        members[key_of(row) or None].append(row)
    return [{"key": key, **summed(members[key])} for key in _in_order(members)]


def across_sessions(found: Iterable[Sums]) -> list[Sums]:
    """Adds sessions' rows up into one row for each owner and value."""
    members: dict[tuple[str, Any, Any], list[Sums]] = defaultdict(list)
    for row in found:
        members[row.owner, row.value, row.also].append(row)
    return [Sums(owner, 0, False, value, added(held), also) for (owner, value, also), held in members.items()]


def period_names(zone: tzinfo | None, unit: str = "day") -> Callable[[int], str | None]:
    """Returns the function that names the day, week or month of a quarter of an hour."""

    @functools.cache
    def name_of(quarter: int) -> str | None:
        if quarter < 0:
            return None
        try:
            return PERIODS[unit](datetime.fromtimestamp(quarter * QUARTER_MS / 1000, zone).date())
        except (ValueError, OverflowError):
            return None

    return name_of


def _in_order(keys: Iterable[str | None]) -> list[str | None]:
    return sorted(keys, key=lambda key: (key is None, key))


def _share(part: int | None, whole: int) -> float | None:
    return round(part / whole, 4) if whole and part is not None else None
