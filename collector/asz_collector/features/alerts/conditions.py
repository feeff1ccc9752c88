"""Checks the rules whose alerts stay open and then clear: on an app's runs and findings, and on silent agents."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import partial
from typing import NamedTuple
from urllib.parse import quote, urlencode
from zoneinfo import ZoneInfo

from sqlalchemy import ColumnElement, Connection, func, select

from asz_assembler.model import stable_id
from asz_collector.core import figures
from asz_collector.core.clock import CLOCK_SKEW_MS, rfc3339
from asz_collector.core.settings.alerts import AlertRule
from asz_collector.dialects.runtimes import OVER_OTLP
from asz_collector.features.alerts.alert import RECENT_MS, Alert, Condition
from asz_collector.features.alerts.types import Details
from asz_collector.projections.attribute_sets import APP
from asz_collector.projections.checks import Finding
from asz_collector.projections.histogram import percentile
from asz_collector.projections.timings import RunKind
from asz_collector.queries import attributes
from asz_collector.queries.session_rows import RUNNING_MS
from asz_collector.store import bodies
from asz_collector.store.schema.access import agents
from asz_collector.store.schema.attributes import attributes as attribute_rows
from asz_collector.store.schema.base import same_session
from asz_collector.store.schema.findings import failures, findings
from asz_collector.store.schema.structure import sessions, steps
from asz_collector.store.schema.timings import timings

DEFAULT_WINDOW_SECONDS, DEFAULT_MIN_RUNS = 900, 10
# An alert clears only below this share of its limit, so that a figure near the limit does not open one again and again.
CLEARS_BELOW = 0.8
SLOW_SHARE = 0.05  # The 95th percentile is over a limit when more than this share of the runs is.
MAX_NAMED = 3
_MAX_SILENCE_MS = 7 * 86_400_000


class Subject(NamedTuple):
    owner: str
    app: str
    node: str = ""

    def __str__(self) -> str:
        app = f"app {self.app}" if self.app else "an app with no service.name"
        return f"node {self.node} of {app}" if self.node else app

    @property
    def details(self) -> dict[str, str | None]:
        return {"owner": self.owner or None, "app": self.app, "node": self.node or None}


def rule_key(rule: AlertRule) -> str:
    """Returns the key of a rule, with which each of its causes begins."""
    limits = (rule.failure_rate, rule.latency, rule.silent, rule.window, rule.min_runs)
    return stable_id(repr(([None if it is None else float(it) for it in limits], rule.by, rule.finding, rule.only)))


def conditions(connection: Connection, rules: Sequence[AlertRule], now: int) -> list[Condition]:
    """Checks the rules, so that one cause opens one alert.

    An alert on a node replaces the one on its app, and an alert on a failure rate replaces the one on findings.
    """
    found: list[Condition] = []
    covered: set[tuple[str, Subject]] = set()  # The figures of apps for which a node has an alert.
    failing: set[Subject] = set()
    for rule in sorted((it for it in rules if it.is_on_runs), key=lambda it: it.by != "node"):
        figure = "failure_rate" if rule.latency is None else "latency"
        for subject, condition in _RunRule(connection, rule, now).conditions():
            found.append(condition._replace(is_breached=False) if (figure, subject) in covered else condition)
            if condition.is_breached and subject.node:
                covered.add((figure, subject._replace(node="")))
            if condition.is_breached and figure == "failure_rate":
                failing.add(subject)
    for rule in rules:
        if rule.checks:
            found += _app_findings(connection, rule, now, failing)
        elif rule.silent:
            found += _silences(connection, rule, round(rule.silent * 1000), now)
    return found


def cleared_text(connection: Connection, rule: AlertRule, alert: Alert, fired: int, now: int) -> tuple[str, int | None]:
    """Returns the message that follows an alert, and how many runs or findings there were in all."""
    lasted, details = figures.duration(now - fired), alert.details
    if rule.silent:
        return f"Cleared after {lasted}: the agent on {details['host']} has reported again, or was removed.", None
    subject = Subject(alert.owners[0], str(details["app"]), str(details["node"] or ""))
    if rule.checks:
        found = _grouped_findings(connection, rule, fired - RECENT_MS, now)
        count = len(found.get((subject, str(details["rule"] or "")), ()))
        return f"Cleared: {subject} has had no such finding for an hour, after {count} in all.", count
    runs = _RunRule(connection, rule, now)
    _, count = runs.counts(fired - runs.window_ms).get(subject, (0, 0))
    state = "is back within its limit" if subject in runs.counts(now - runs.window_ms) else "has had no runs lately"
    outcome = "failed" if rule.latency is None else f"took over {figures.latency(rule.latency * 1000)}"
    return f"Cleared after {lasted}: {subject} {state}. In all, {figures.counted(count, 'run')} {outcome}.", count


class _RunRule:
    """Checks a rule on an app's runs. A run counts in the window in which it ended."""

    def __init__(self, connection: Connection, rule: AlertRule, now: int) -> None:
        self._connection, self._rule, self._now = connection, rule, now
        self.window_ms = round((rule.window or DEFAULT_WINDOW_SECONDS) * 1000)
        self._limit_ms = None if rule.latency is None else round(rule.latency * 1000)
        self._kind = RunKind.NODE if rule.by == "node" else RunKind.TALK

    def conditions(self) -> Iterator[tuple[Subject, Condition]]:
        rule, since = self._rule, self._now - self.window_ms
        limit = SLOW_SHARE if rule.failure_rate is None else rule.failure_rate
        for subject, (runs, bad) in self.counts(since).items():
            if bad > CLEARS_BELOW * limit * runs and rule.covers(subject.app):
                is_breached = runs >= (rule.min_runs or DEFAULT_MIN_RUNS) and bad > limit * runs
                if is_breached and subject.node and self._limit_ms is None:
                    # A node that only passes on the error of a subgraph's node is not the cause.
                    is_breached = any(place == f"node {subject.node}" for place in self._failure_places(subject))
                cause = f"{rule_key(rule)}:{stable_id(repr(tuple(subject)))}"
                yield subject, Condition(cause, is_breached, partial(self._alert, subject, runs, bad))

    def counts(self, since: int) -> dict[Subject, tuple[int, int]]:
        """Returns how many runs there were, and how many of them failed or were slow."""
        column = timings.c
        is_bad = column.failed if self._limit_ms is None else column.duration_ms > self._limit_ms
        keys = column["owner", "app", "name"]
        query = select(*keys, func.count().label("runs"), func.count().filter(is_bad).label("bad"))
        rows = self._connection.execute(query.where(*self._ended_since(since, self._kind)).group_by(*keys))
        return {Subject(row.owner, row.app, row.name): (row.runs, row.bad) for row in rows}

    def _ended_since(self, since: int, kind: RunKind) -> list[ColumnElement[bool]]:
        column, longest = timings.c, max(RECENT_MS, 4 * (self._limit_ms or 0))
        return [
            column.kind == kind.value,
            column.app != "",
            column.time.between(since - longest, self._now + CLOCK_SKEW_MS),
            column.time + func.coalesce(column.duration_ms, 0) >= since,
            *([] if self._limit_ms is None else [column.duration_ms.is_not(None)]),
        ]

    def _alert(self, subject: Subject, runs: int, bad: int) -> Alert:
        window, since = figures.duration(self.window_ms), self._now - self.window_ms
        details: Details = {**subject.details, "count": bad, "runs": runs, "window_ms": self.window_ms}
        if self._limit_ms is None:
            text = (
                f"In {subject}, {bad} of {figures.counted(runs, 'run')} failed in the last {window}: "
                f"{bad / runs:.0%}, over the limit of {100 * (self._rule.failure_rate or 0):g}%."
            )
            if not subject.node and (places := self._failure_places(subject).most_common(MAX_NAMED)):
                text += f" The failures were in {', '.join(f'{place} ({count})' for place, count in places)}."
            details |= {"failure_rate": round(bad / runs, 4), "limit": self._rule.failure_rate}
        else:
            p95 = self._percentiles(subject, self._kind)[subject.node]
            text = (
                f"In {subject}, {bad} of {figures.counted(runs, 'run')} took over {figures.latency(self._limit_ms)} "
                f"in the last {window}. The 95th percentile is about {figures.latency(p95)}."
            )
            if not subject.node and (nodes := self._percentiles(subject, RunKind.NODE)):
                slowest = max(nodes, key=nodes.__getitem__)
                text += f" The slowest node is {slowest}, at {figures.latency(nodes[slowest])}."
            details |= {"p95_ms": p95, "limit_ms": self._limit_ms}
        kind, sort = ("failure_rate", "failed") if self._limit_ms is None else ("latency", "slowest")
        return Alert("", kind, text, (subject.owner,), _runs_link(subject, since, sort), details)

    def _percentiles(self, subject: Subject, kind: RunKind) -> dict[str, int]:
        column = timings.c
        own = column.owner == subject.owner, column.app == subject.app
        query = select(column.name, column.bucket, func.count().label("runs")).group_by(column.name, column.bucket)
        histograms: defaultdict[str, dict[int, int]] = defaultdict(dict)
        for row in self._connection.execute(query.where(*own, *self._ended_since(self._now - self.window_ms, kind))):
            histograms[row.name][row.bucket] = row.runs
        return {name: percentile(histogram, 95) or 0 for name, histogram in sorted(histograms.items())}

    def _failure_places(self, subject: Subject) -> Counter[str]:
        column = failures.c
        keys = column["node", "tool", "model"]
        query = select(*keys, func.count().label("failures")).group_by(*keys)
        query = query.where(column.owner == subject.owner, column.time >= self._now - self.window_ms)
        query = query.where(column.refused_by != "person", *attributes.conditions([f"{APP}={subject.app}"], failures))
        places: Counter[str] = Counter()
        for row in self._connection.execute(query.order_by(*keys)):
            if kind := next((name for name in ("node", "tool", "model") if getattr(row, name)), None):
                places[f"{kind} {getattr(row, kind)}"] += row.failures
        return places


def _runs_link(subject: Subject, since: int, sort: str) -> str:
    if not subject.app:
        return f"/errors?{urlencode({'since': rfc3339(since)})}"
    of_node = {"kind": RunKind.NODE.value, "name": subject.node} if subject.node else {}
    return f"/apps/{quote(subject.app, safe='')}/runs?{urlencode({**of_node, 'sort': sort, 'since': rfc3339(since)})}"


def _app_findings(connection: Connection, rule: AlertRule, now: int, failing: set[Subject]) -> Iterator[Condition]:
    for (subject, check), checks in _grouped_findings(connection, rule, now - RECENT_MS, now).items():
        # A finding's message is left out, since it quotes commands and errors.
        names = ", ".join(sorted(set(checks)))
        text = f"In {subject}, the checks made {figures.counted(len(checks), 'finding')} in the last hour: {names}."
        details: Details = {**subject.details, "rule": check or None, "count": len(checks)}
        alert = Alert("", "finding", text, (subject.owner,), _runs_link(subject, now - RECENT_MS, "failed"), details)
        is_covered = not check and not failing.isdisjoint((subject, subject._replace(node="")))
        yield Condition(f"{rule_key(rule)}:{stable_id(repr((*subject, check)))}", not is_covered, partial(_same, alert))


def _same(alert: Alert) -> Alert:
    return alert


def _grouped_findings(
    connection: Connection, rule: AlertRule, since: int, now: int
) -> dict[tuple[Subject, str], list[str]]:
    """Returns the check of each finding in apps, grouped by the node that failed, or else by app and check."""
    query = (
        select(findings.c.owner, findings.c.session, findings.c.body)
        .join(sessions, same_session(sessions, findings))
        .where(sessions.c.last_activity >= since, sessions.c.findings > 0, sessions.c.runtime.in_(OVER_OTLP))
        .where(findings.c.time.between(since, now + CLOCK_SKEW_MS))
        .where(~findings.c.provisional | (sessions.c.last_activity < now - RUNNING_MS))
    )
    rows = [(row, bodies.decode(Finding, row.body)) for row in connection.execute(query)]
    rows = [(row, finding) for row, finding in rows if finding.rule in rule.checks and rule.covers(row.owner)]
    places = _places(connection, since) if rows else {}
    grouped = defaultdict(list)
    for row, finding in rows:
        app, node = places.get((row.owner, row.session, finding.steps[0]), ("", ""))
        grouped[Subject(row.owner, app, node), "" if node else finding.rule].append(finding.rule)
    return grouped


def _places(connection: Connection, since: int) -> dict[tuple[str, int, str], tuple[str, str]]:
    """Returns the app of each recent step in a session with findings, and its node if it failed."""
    is_its_app = same_session(attribute_rows, steps) & (attribute_rows.c.attribute_set == steps.c.attribute_set)
    query = select(*steps.c["owner", "session", "id"], attribute_rows.c.value, failures.c.node).select_from(
        sessions.join(steps, same_session(steps, sessions))
        .outerjoin(attribute_rows, is_its_app & (attribute_rows.c.name == APP))
        .outerjoin(failures, same_session(failures, steps) & (failures.c.step == steps.c.id))
    )
    recent = sessions.c.last_activity >= since, sessions.c.findings > 0, sessions.c.runtime.in_(OVER_OTLP)
    rows = connection.execute(query.where(*recent, steps.c.time >= since))
    return {(row.owner, row.session, row.id): (row.value or "", row.node or "") for row in rows}


def _silences(connection: Connection, rule: AlertRule, allowed_ms: int, now: int) -> Iterator[Condition]:
    silent = select(*agents.c["owner", "host", "last_contact"]).where(agents.c.last_contact <= now - allowed_ms)
    for owner, host, last in connection.execute(silent.where(~agents.c.ephemeral)).all():
        if rule.covers(host):
            since = f"{datetime.fromtimestamp(last / 1000, ZoneInfo(rule.tz)):%Y-%m-%d %H:%M %Z}"
            text = f"The agent on {host}{f' of {owner}' if owner else ''} has been silent since {since}."
            details: Details = {"host": host, "owner": owner or None, "last_contact": rfc3339(last)}
            identity = stable_id(repr(("silent", owner, host, last, allowed_ms)))
            alert = Alert(identity, "silent", text, (owner,), "/agents", details)
            is_recent = last >= now - allowed_ms - _MAX_SILENCE_MS
            yield Condition(f"{rule_key(rule)}:{identity}", is_recent, partial(_same, alert))
