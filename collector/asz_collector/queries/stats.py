"""Totals, whole and in groups that add up to them."""

import functools
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from datetime import date, datetime
from operator import itemgetter
from typing import Any, Literal, get_args

from sqlalchemy import func, select

from asz_assembler.model import Talk
from asz_assembler.records import MAIN
from asz_collector.access import teams
from asz_collector.core.counters import COUNTERS, QUARTER_MS
from asz_collector.core.errors import BadRequest
from asz_collector.core.figures import one_line
from asz_collector.core.keys import SessionKey
from asz_collector.projections import totals
from asz_collector.projections.timings import RunKind
from asz_collector.queries import attributes, session_labels, store_status
from asz_collector.queries.arguments import check_text
from asz_collector.queries.lookup import SessionCache, link_ids, session_conditions
from asz_collector.queries.parameters import Filters
from asz_collector.queries.session.outline import LINE_CHARACTERS, numbered_talk
from asz_collector.queries.timings import Runs, runs_by
from asz_collector.queries.totals import periods, scores, token_costs
from asz_collector.queries.totals.grouped_sums import Sums, count_active_sessions, grouped_sums, talk_sums
from asz_collector.queries.types import Json
from asz_collector.queries.view import View
from asz_collector.store import bodies
from asz_collector.store.schema.structure import sessions
from asz_collector.store.sql import AnyRow

By = Literal[
    "day", "week", "month", "project", "branch", "model", "tool", "node", "runtime", "owner", "team", "host", "session",
    "talk", "token", "score",
]  # fmt: skip
ATTRIBUTE, SCORE = "attr:", "score:"
PERIODS: dict[str, Callable[[date], str]] = {
    "day": date.isoformat,
    "week": lambda day: "{:04}-W{:02}".format(*day.isocalendar()),
    "month": lambda day: day.isoformat()[:7],
}
_COLUMNS = {
    **{name: name for name in ("project", "branch", "model", "tool", "runtime", "owner", "host")},
    **dict.fromkeys(PERIODS, "quarter"),
    "team": "owner",
}
_FIRST_COUNTER = 4
ALSO = _FIRST_COUNTER + len(COUNTERS)
COST = _FIRST_COUNTER + COUNTERS.index("cost")
_STEPS = _FIRST_COUNTER + COUNTERS.index("steps")


# The prompt of a Talk is read from the evidence, so only the costliest are given one.
TALKS_WITH_PROMPTS = 200


def stats(view: View, filters: Filters, by: str | None = None) -> Json:
    filters = filters.pinned(view.now_ms)
    conditions, by = session_conditions(view, filters), _checked(by)
    # This is present only if there are some. It is no sum: it says that the sums are partial.
    failed = {"failed_sessions": count} if (count := store_status.failed(view, *conditions)) else {}
    if by is None and not filters.narrows_steps:
        sums = [func.sum(sessions.c[name]).label(name) for name in COUNTERS]
        query = select(func.count().filter(sessions.c.listed).label("sessions"), *sums)
        row = view.connection.execute(query.where(*conditions)).one()
        return {"sessions": row.sessions, **_with_rates(totals.as_json(row._mapping)), **failed}
    if by == "node":
        found = list(periods.summed_by(view, filters, "node"))
        total = {"sessions": count_active_sessions(view, filters), **summed(found), **failed}
        return _with_runs(view, filters, {**total, "by": by, "groups": sums_by(found, itemgetter(3))})
    is_attribute = by is not None and by.startswith(ATTRIBUTE)
    found = grouped_sums(view, filters, "attribute_set" if is_attribute else _COLUMNS.get(by or ""))
    total = {**whole(found), **failed}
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
    if by == "session":
        return _by_session(view, filters, found)
    if by == "talk":
        return _by_talk(view, filters, found)
    if by.startswith(ATTRIBUTE):
        values = attributes.values_by_set(view, by.removeprefix(ATTRIBUTE))
        found = _regrouped(found, lambda row: values.get((row[0], row[1], row[3])))
    elif by == "team":
        names = defaultdict(list)
        for team, owners in sorted(teams.owners_by_team(view.connection).items()):
            for owner in owners if filters.allows("team", team) else ():
                names[owner].append(team)
        found = _regrouped(found, lambda row: ", ".join(names[row[3]]))
    elif by.startswith("score"):
        value_of = scores.values_of_talks(view, filters, by.partition(":")[2] or None)
        own, outside = _talks_and_rest(view, filters, found)
        found = _regrouped([*own, *outside], lambda row: value_of(SessionKey(*row[:2]), row[3]))
    return groups(found, by, filters)


def _with_runs(view: View, filters: Filters, result: Json) -> Json:
    """Adds runs, failures, retries and durations to each group, and those of whole Talks as `talk_runs`."""
    kind = RunKind(result["by"])
    timed = runs_by(view, filters, kind)
    for group in result["groups"]:
        runs = timed[group["key"] or "",]
        if kind is RunKind.TOOL:
            calls = group["tool_calls"] + group["inner_calls"]
            group |= runs.figures(calls, group["failures"])
        elif kind is RunKind.MODEL:
            group |= runs.figures(group["llm_calls"] + group["api_errors"], group["api_errors"])
        else:
            group |= runs.figures()
    if kind is RunKind.NODE:
        result["groups"].sort(key=lambda it: (it["key"] is None, -(it["p95_ms"] or 0)))
    whole_talks = Runs.merged(runs_by(view, filters, RunKind.TALK, ()).values())
    return {**result, "talk_runs": whole_talks.figures(result["talks"], result["failed_talks"])}


def _regrouped(found: Iterable[Sums], value_of: Callable[[Sums], Any]) -> list[Sums]:
    return [(*row[:3], value_of(row), *row[_FIRST_COUNTER:]) for row in found]


def _selected(view: View, filters: Filters) -> dict[SessionKey, AnyRow]:
    named = select(*sessions.c["owner", "session", "runtime", "native_id", "title"])
    rows = view.connection.execute(named.where(*session_conditions(view, filters)))
    return {SessionKey.in_row(row): row for row in rows}


def _by_session(view: View, filters: Filters, found: Sequence[Sums]) -> list[Json]:
    rows = _selected(view, filters)
    links = link_ids(view, rows.values())
    titles = {links[key]: title for key, title in session_labels.titles(view, rows.values()).items()}
    grouped = groups(_regrouped(found, lambda row: links[SessionKey(*row[:2])]), "session", filters)
    return [{**it, "link_id": it["key"], "title": titles[it["key"]]} for it in grouped]


def _talks_and_rest(view: View, filters: Filters, found: Sequence[Sums]) -> tuple[list[Sums], list[Sums]]:
    """The sums of each Talk, and for each session those of no Talk, such as usage that is reported for a stream."""
    own = [row for row in talk_sums(view, filters) if any(row[_FIRST_COUNTER:])]
    rest = {SessionKey(*row[:2]): [*row[:3], None, *[0] * len(COUNTERS)] for row in found}
    for sign, rows in ((1, found), (-1, own)):
        for row in rows:
            left = rest[SessionKey(*row[:2])]
            left[_FIRST_COUNTER:] = (
                a + sign * b for a, b in zip(left[_FIRST_COUNTER:], row[_FIRST_COUNTER:ALSO], strict=True)
            )
    return own, [row for row in rest.values() if any(row[_FIRST_COUNTER:])]


def _by_talk(view: View, filters: Filters, found: Sequence[Sums]) -> list[Json]:
    """What belongs to no Talk is the group with no key."""
    links, opened = link_ids(view, _selected(view, filters).values()), SessionCache(view)
    own, outside = _talks_and_rest(view, filters, found)

    def key_of(row: Sums) -> str:
        return f"{links[SessionKey(*row[:2])]}/{row[3][0]}/{row[3][1] + 1}"

    places = {key_of(row): (SessionKey(*row[:2]), row[3][0], row[3][1]) for row in own}
    grouped = groups([*_regrouped(own, key_of), *outside], "talk", filters)
    for rank, it in enumerate(grouped):
        it |= dict.fromkeys(("link_id", "stream", "talk", "talk_id", "title"))
        if it["key"]:
            key, stream, number = places[it["key"]]
            it |= {"link_id": links[key], "stream": stream, "talk": number + 1}
            if rank < TALKS_WITH_PROMPTS or stream != MAIN:
                talk = bodies.decode(Talk, numbered_talk(opened.of(key), stream, str(number + 1)).body)
                prompt = opened.of(key).evidence.text(talk.input) if rank < TALKS_WITH_PROMPTS else None
                it |= {"talk_id": talk.id, "title": one_line(prompt, LINE_CHARACTERS)}
    return grouped


def whole(found: Sequence[Sums]) -> Json:
    return {"sessions": count_sessions(found), **summed(found)}


def count_sessions(found: Iterable[Sums]) -> int:
    return len({(row[0], row[1]) for row in found if row[2]})


def summed(found: Sequence[Sums]) -> Json:
    columns = list(zip(*found, strict=True))[_FIRST_COUNTER:ALSO] or [()] * len(COUNTERS)
    return _with_rates(totals.as_json(dict(zip(COUNTERS, map(sum, columns), strict=True))))


def groups(found: Sequence[Sums], by: str, filters: Filters) -> list[Json]:
    """So that `sessions` adds up too, a session counts on its first day, or where most of its steps are."""
    key_of = day_of(filters, by) if by in PERIODS else lambda value: value or None
    members: dict[str | None, list[Sums]] = defaultdict(list)
    weights: dict[tuple[Any, ...], Counter[str | None]] = defaultdict(Counter)
    for row in found:
        key = key_of(row[3])
        members[key].append(row)
        if row[2]:
            weights[row[0], row[1]][key] += row[_STEPS]
    counted = Counter(
        min(steps, key=lambda key: (key is None, 0 if by in PERIODS else -steps[key], key))
        for steps in weights.values()
    )
    involved = Counter(key for steps in weights.values() for key in steps)
    described = [
        {"key": key, "sessions": counted[key], "sessions_involved": involved[key], **summed(held)}
        for key, held in members.items()
    ]
    for it in described if by == "tool" else ():
        it["cost_usd"] = None if it["key"] and not it["cost_usd"] else it["cost_usd"]  # A cost is a model call's.
    described.sort(key=lambda it: (it["key"] is None, it["key"]))
    if by not in PERIODS:
        described.sort(key=lambda it: (it["key"] is None, -(it["cost_usd"] or 0), -it["tool_calls"]))
    return described


def sums_by(found: Iterable[Sums], key_of: Callable[[Sums], str | None]) -> list[Json]:
    """Groups with no count of sessions, by key."""
    members: dict[str | None, list[Sums]] = defaultdict(list)
    for row in found:
        members[key_of(row) or None].append(row)
    return [{"key": key, **summed(members[key])} for key in sorted(members, key=lambda it: (it is None, it))]


def merged(found: Iterable[Sums]) -> list[Sums]:
    """One row for each owner and values of the groupings, in place of one for each session."""
    members: dict[tuple[Any, ...], list[Sums]] = defaultdict(list)
    for row in found:
        members[row[0], row[3], *row[ALSO:]].append(row[_FIRST_COUNTER:ALSO])
    return [
        (owner, None, None, value, *map(sum, zip(*held, strict=True)), *also)
        for (owner, value, *also), held in members.items()
    ]


def day_of(filters: Filters, unit: str = "day") -> Callable[[Any], str | None]:
    """Returns the function that names the day, week or month of a quarter of an hour."""
    zone, name = filters.zone, PERIODS[unit]

    @functools.cache
    def day(quarter: int) -> str | None:
        try:
            return name(datetime.fromtimestamp(quarter * QUARTER_MS / 1000, zone).date()) if quarter >= 0 else None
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


def _share(part: int | None, whole: int) -> float | None:
    return round(part / whole, 4) if whole and part is not None else None
