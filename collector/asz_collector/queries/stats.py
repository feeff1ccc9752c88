"""Works out totals, whole and in groups that add up to them."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Literal, get_args

from sqlalchemy import func, select

from asz_collector.access import teams
from asz_collector.core.counters import COUNTERS
from asz_collector.core.errors import BadRequest
from asz_collector.projections import totals
from asz_collector.projections.timings import RunKind
from asz_collector.queries import attributes, cost_rows, store_status
from asz_collector.queries.arguments import check_text
from asz_collector.queries.lookup import session_conditions
from asz_collector.queries.parameters import Filters
from asz_collector.queries.timings import Runs, runs_by
from asz_collector.queries.totals import by_talk, periods, scores, token_costs
from asz_collector.queries.totals.grouped_sums import Sums, count_active_sessions, grouped_sums
from asz_collector.queries.totals.groups import (
    PERIODS,
    count_sessions,
    groups,
    period_groups,
    regrouped,
    summed,
    sums_by,
    with_rates,
)
from asz_collector.queries.types import Json
from asz_collector.queries.view import View
from asz_collector.store.schema.structure import sessions

By = Literal[
    "day", "week", "month", "project", "branch", "model", "tool", "node", "runtime", "owner", "team", "host", "session",
    "talk", "token", "score", "skill", "mcp_server",
]  # fmt: skip
ATTRIBUTE, SCORE = "attr:", "score:"
_COLUMNS = {
    **{name: name for name in ("project", "branch", "model", "tool", "runtime", "owner", "host")},
    **dict.fromkeys(PERIODS, "quarter"),
    "team": "owner",
}


def stats(view: View, filters: Filters, by: str | None = None) -> Json:
    """Returns the totals, with the keys of `totals.types.Stats`."""
    filters = filters.pinned(view.now_ms)
    conditions, by = session_conditions(view, filters), _checked(by)
    # This is present only if there are some. It is no sum: it says that the sums are partial.
    failed = {"failed_sessions": count} if (count := store_status.failed(view, *conditions)) else {}
    if by is None and not filters.narrows_steps:
        sums = [func.sum(sessions.c[name]).label(name) for name in COUNTERS]
        query = select(func.count().filter(sessions.c.listed).label("sessions"), *sums)
        row = view.connection.execute(query.where(*conditions)).one()
        return {"sessions": row.sessions, **with_rates(totals.as_json(row._mapping)), **failed}
    if by == "node":
        found = list(periods.summed_by(view, filters, "node"))
        total = {"sessions": count_active_sessions(view, filters), **summed(found), **failed}
        return _with_runs(view, filters, {**total, "by": by, "groups": sums_by(found)})
    is_attribute = by is not None and by.startswith(ATTRIBUTE)
    found = grouped_sums(view, filters, "attribute_set" if is_attribute else _COLUMNS.get(by or ""))
    total = {"sessions": count_sessions(found), **summed(found), **failed}
    if by is None:
        return total
    result = {**total, "by": by, "groups": _grouped(view, filters, by, found, total)}
    return _with_runs(view, filters, result) if by in ("model", "tool") else result


def _checked(by: str | None) -> str | None:
    if by is None or (by := by.strip()).lower() in get_args(By):
        return by and by.lower()
    for prefix in (ATTRIBUTE, SCORE):
        if by.lower().startswith(prefix) and (key := by[len(prefix) :].strip()):
            check_text("by", key)
            return prefix + key
    raise BadRequest(f"by: expected one of {', '.join(get_args(By))}, {ATTRIBUTE}KEY, {SCORE}NAME")


def _grouped(view: View, filters: Filters, by: str, found: Sequence[Sums], total: Json) -> list[Json]:
    if by == "token":
        return token_costs.by_kind(view, filters, total)
    if by in cost_rows.SETUP_KINDS:
        return cost_rows.setup_groups(view, filters, by, is_priced=total["cost_usd"] is not None)
    if by in PERIODS:
        return period_groups(found, filters.zone, by)
    if by == "session":
        return by_talk.session_groups(view, filters, found)
    if by == "talk":
        return by_talk.talk_groups(view, filters, found)
    if by.startswith(ATTRIBUTE):
        values = attributes.values_by_set(view, by.removeprefix(ATTRIBUTE))
        found = regrouped(found, lambda row: values.get((row.owner, row.session, row.value)))
    elif by == "team":
        names = defaultdict(list)
        for team, owners in sorted(teams.owners_by_team(view.connection).items()):
            for owner in owners if filters.allows("team", team) else ():
                names[owner].append(team)
        found = regrouped(found, lambda row: ", ".join(names[row.value]))
    elif by.startswith("score"):
        value_of = scores.values_of_talks(view, filters, by.partition(":")[2] or None)
        found = regrouped(by_talk.split_by_talk(view, filters, found), lambda row: value_of(row.key, row.value))
    return groups(found)


def _with_runs(view: View, filters: Filters, result: Json) -> Json:
    """Adds runs, failures, retries and durations to each group, and those of whole Talks as `talk_runs`."""
    kind = RunKind(result["by"])
    timed = runs_by(view, filters, kind)
    for group in result["groups"]:
        runs = timed[group["key"] or "",]
        if kind is RunKind.TOOL:
            calls = group["tool_calls"] + group["inner_calls"]
            group |= runs.figures(calls, group["failures"])
            if group["key"] and not group["cost_usd"]:
                group["cost_usd"] = None  # A cost belongs to a model call.
        elif kind is RunKind.MODEL:
            group |= runs.figures(group["llm_calls"] + group["api_errors"], group["api_errors"])
        else:
            group |= runs.figures()
    if kind is RunKind.NODE:
        result["groups"].sort(key=lambda it: (it["key"] is None, -(it["p95_ms"] or 0)))
    whole_talks = Runs.merged(runs_by(view, filters, RunKind.TALK, ()).values())
    return {**result, "talk_runs": whole_talks.figures(result["talks"], result["failed_talks"])}
