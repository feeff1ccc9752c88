"""Finds exceeded budgets and new findings. Only recent activity counts, so a backfill of old history fires nothing."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import date, datetime, time, timedelta
from typing import NamedTuple
from urllib.parse import urlencode
from zoneinfo import ZoneInfo

from sqlalchemy import Connection, func, select

from asz_assembler.model import stable_id
from asz_collector.access.teams import owners_by_team, owners_in
from asz_collector.core import counters
from asz_collector.core.clock import CLOCK_SKEW_MS
from asz_collector.core.settings.alerts import AlertRule
from asz_collector.dialects.runtimes import OVER_OTLP
from asz_collector.features.alerts.alert import RECENT_MS, Alert
from asz_collector.projections.checks import Finding
from asz_collector.queries.session_rows import RUNNING_MS
from asz_collector.store import bodies
from asz_collector.store.schema.base import same_session
from asz_collector.store.schema.findings import findings
from asz_collector.store.schema.structure import rollups, sessions

# A finding is dated by its first step, which can lie hours before the one that made it a finding.
_FINDING_MS = 86_400_000


class _Spent(NamedTuple):
    owner: str
    project: str | None
    cost: int
    latest_quarter: int


def breaches(connection: Connection, rules: Sequence[AlertRule], now: int) -> Iterator[Alert]:
    """Yields the alerts that fire once and never clear: exceeded budgets, and findings in coding sessions."""
    # Rules that differ only in their amount or scope read the same sums.
    spent: dict[tuple[int, int], list[_Spent]] = {}
    for rule in rules:
        if rule.checks:
            yield from _findings(connection, rule, now)
        if not rule.spending:
            continue
        # What was spent just before midnight may arrive just after it.
        for first, end in {_period(rule, now - RECENT_MS), _period(rule, now)}:
            span = _midnight(rule, first), min(_midnight(rule, end), now + CLOCK_SKEW_MS)
            if span not in spent:
                spent[span] = _spending(connection, *span)
            yield from _overspending(rule, first, end, _groups(connection, rule, spent[span]), now)


def _period(rule: AlertRule, moment: int) -> tuple[date, date]:
    day = datetime.fromtimestamp(moment / 1000, ZoneInfo(rule.tz)).date()
    if rule.per == "day":
        return day, day + timedelta(days=1)
    return day.replace(day=1), (day.replace(day=28) + timedelta(days=4)).replace(day=1)


def _midnight(rule: AlertRule, day: date) -> int:
    return round(datetime.combine(day, time(), ZoneInfo(rule.tz)).timestamp() * 1000)


def _spending(connection: Connection, since: int, until: int) -> list[_Spent]:
    query = (
        select(sessions.c.owner, sessions.c.project, func.sum(rollups.c.cost), func.max(rollups.c.quarter))
        .join(rollups, same_session(sessions, rollups))
        .where(sessions.c.last_activity >= since, rollups.c.cost > 0)
        .where(rollups.c.quarter.between(counters.quarter(since), counters.quarter(until - 1)))
        .group_by(sessions.c.owner, sessions.c.project)
    )
    return [_Spent(owner, project, int(cost), latest) for owner, project, cost, latest in connection.execute(query)]


def _groups(connection: Connection, rule: AlertRule, spent: list[_Spent]) -> Mapping[str, list[_Spent]]:
    if rule.by == "team":
        teams = {team: owners_in(connection, [team]) for team in owners_by_team(connection) if rule.covers(team)}
        return {team: [it for it in spent if it.owner in members] for team, members in teams.items()}
    if rule.by == "project" and rule.only:
        return {name: [it for it in spent if _is_project(it.project, name)] for name in rule.only}
    groups = defaultdict(list)
    for part in spent:
        name = part.owner if rule.by == "owner" else part.project if rule.by == "project" else ""
        if name is not None and rule.covers(name):
            groups[name].append(part)
    return groups


def _is_project(path: str | None, name: str) -> bool:
    """Matches a path or its last parts, as the filter `project` does."""
    name = name.rstrip("/\\") or name
    return path is not None and (path == name or path.endswith((f"/{name}", f"\\{name}")))


def _overspending(
    rule: AlertRule, first: date, end: date, groups: Mapping[str, list[_Spent]], now: int
) -> Iterator[Alert]:
    limit, period = rule.spending or 0, f"{first}" if rule.per == "day" else f"{first:%Y-%m}"
    for name, spent in groups.items():
        dollars = sum(it.cost for it in spent) / counters.NANO
        if dollars > limit and max(it.latest_quarter for it in spent) >= counters.quarter(now - RECENT_MS):
            owners = tuple(sorted({it.owner for it in spent}))
            scope = {"project": name} if rule.by == "project" else {"owner": owners} if rule.by and name else {}
            yield Alert(
                stable_id(repr(("spending", rule.by, name, period, rule.tz, float(limit)))),
                "spending",
                f"Spending{f' of {rule.by} {name}' if name else ''} for {period} is an estimated ${dollars:,.2f}, "
                f"over the budget of ${limit:,.2f} a {rule.per}.",
                owners,
                "/dashboard?" + urlencode({**scope, "since": first, "until": end, "tz": rule.tz}, doseq=True),
                {"by": rule.by, "name": name or None, "period": period, "cost_usd": dollars, "budget_usd": limit},
            )


def _findings(connection: Connection, rule: AlertRule, now: int) -> Iterator[Alert]:
    query = (
        select(*sessions.c["owner", "session", "runtime"], findings.c.body)
        .join(findings, same_session(sessions, findings))
        .where(
            sessions.c.last_activity >= now - RECENT_MS, sessions.c.findings > 0, sessions.c.runtime.not_in(OVER_OTLP)
        )
        .where(findings.c.time.between(now - _FINDING_MS, now + CLOCK_SKEW_MS))
        .where(~findings.c.provisional | (sessions.c.last_activity < now - RUNNING_MS))
    )
    for row in connection.execute(query).all():
        owner, session, runtime, found = row.owner, row.session, row.runtime, bodies.decode(Finding, row.body)
        # A finding's message is left out, since it quotes commands and errors.
        if found.rule in rule.checks and rule.covers(owner):
            yield Alert(
                stable_id(repr(("finding", owner, session, found.id))),
                "finding",
                f"The check {found.rule} has a finding in a {runtime} session{f' of {owner}' if owner else ''}.",
                (owner,),
                f"/steps/{found.steps[0]}",
                {"rule": found.rule, "owner": owner or None},
                session,
            )
