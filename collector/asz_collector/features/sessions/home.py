"""What the home page shows above its list, and what its rows show beyond the API's."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta

from msgspec.structs import replace
from sqlalchemy import func, select

from asz_assembler.model import Talk
from asz_assembler.records import MAIN, SessionFacts
from asz_collector.core.keys import NO_OWNER, SessionKey
from asz_collector.queries import sessions, stats
from asz_collector.queries.lookup import Session
from asz_collector.queries.parameters import Filters, Paging
from asz_collector.queries.session import outline
from asz_collector.queries.session.parameters import Listing
from asz_collector.queries.session_rows import rows_of
from asz_collector.queries.types import Json
from asz_collector.queries.view import View
from asz_collector.store import bodies
from asz_collector.store.schema.structure import rollups, talks

SHOWN_ACTIVE = 6
SHOWN_PROJECTS = 3
SESSIONS_OF_A_PROJECT = 4
SMALLEST_GROUP = 3  # Of runs that scripts started.
# A reply that is older than this no longer counts as waiting for the person.
REPLY_WAITS = timedelta(hours=1)


def overview(view: View, filters: Filters, latest: Sequence[Json]) -> Json:
    """Builds the top of the home page. `latest` is the first page of sessions, newest first, with their details."""
    now = datetime.fromtimestamp(view.now_ms / 1000).astimezone(filters.zone)
    by_project: dict[str | None, list[Json]] = defaultdict(list)
    for session in latest:
        if not session["scripted"]:
            by_project[session["project"]].append(session)
    return {
        "active": _active(view, latest, now),
        "week": _week(view, filters, now, _updated(latest[0])),
        "projects": {name: it[:SESSIONS_OF_A_PROJECT] for name, it in list(by_project.items())[:SHOWN_PROJECTS]},
    }


def add_details(view: View, described: Sequence[Json]) -> None:
    """Adds each session's branch, the model that it called most, and whether a script started it."""
    keys, parts = list(map(_key, described)), rollups.c["owner", "session", "model"]
    query = select(*parts, func.sum(rollups.c.llm_calls).label("calls")).where(rollups.c.model != "").group_by(*parts)
    rows = view.store.select_owned(view.connection, query, rollups.c.session, keys)
    models = {SessionKey.in_row(it): it.model for it in sorted(rows, key=lambda it: it.calls)}
    for session, key, row in zip(described, keys, rows_of(view, keys), strict=True):
        facts = bodies.decode(SessionFacts, row.body)
        session |= {"branch": facts.branch, "model": models.get(key), "scripted": facts.scripted}


def with_scripts_grouped(described: Sequence[Json]) -> list[Json]:
    """Groups a project's scripted runs into one row, `{"runs": [...]}`, in the place of the first of them."""
    runs: dict[str | None, list[Json]] = defaultdict(list)
    for session in described:
        if session["scripted"] and not session["running"]:
            runs[session["project"]].append(session)
    groups = {id(session): group for group in runs.values() if len(group) >= SMALLEST_GROUP for session in group}
    return [
        {"runs": group} if group else session
        for session in described
        if not (group := groups.get(id(session))) or group[0] is session
    ]


def _active(view: View, latest: Sequence[Json], now: datetime) -> list[Json]:
    """Returns the active sessions, each with its `state`: running, waiting (for an approval), or replied."""
    paused = sessions.list_sessions(view, Filters(), Listing(only="waiting"), Paging(limit=SHOWN_ACTIVE))["sessions"]
    found = {_key(it): {**it, "state": "waiting"} for it in paused}
    recent = [it for it in latest if timedelta() <= now - _updated(it) < REPLY_WAITS or it["running"]]
    for session in recent[: 2 * SHOWN_ACTIVE]:
        has_replied = _has_replied(view, _key(session))
        if (has_replied and not session["scripted"]) or (session["running"] and not has_replied):
            found.setdefault(_key(session), {**session, "state": "replied" if has_replied else "running"})
    return sorted(found.values(), key=_updated, reverse=True)[:SHOWN_ACTIVE]


def _has_replied(view: View, key: SessionKey) -> bool:
    session = Session(view, rows_of(view, [key])[0])
    query = select(talks.c.body).where(session.owns(talks), talks.c.stream == MAIN).order_by(talks.c.number.desc())
    body = view.connection.scalar(query.limit(1))
    return body is not None and outline.ending(session, MAIN, bodies.decode(Talk, body)) == "replied"


def _week(view: View, filters: Filters, now: datetime, last_activity: datetime) -> Json:
    """Sums up the last seven days or, if nothing happened in them, the seven that end with the last activity."""
    is_current = now - last_activity < timedelta(days=6)
    last = (now if is_current else last_activity.astimezone(filters.zone)).date()
    days = [last - timedelta(days=ago) for ago in reversed(range(7))]
    period = {"since": days[0].isoformat(), "until": (last + timedelta(days=1)).isoformat()}
    totals = stats.stats(view, replace(filters, **period), "day")
    by_day = {it["key"]: it for it in totals["groups"]}
    columns = [(day, (day + timedelta(days=1)).isoformat(), by_day.get(day.isoformat())) for day in days]
    return {"is_current": is_current, "period": period, "totals": totals, "days": columns}


def _key(session: Json) -> SessionKey:
    return SessionKey.of(session["owner"] or NO_OWNER, session["runtime"], session["id"])


def _updated(session: Json) -> datetime:
    return datetime.fromisoformat(session["updated_at"] or "2000-01-01T00:00:00Z")
