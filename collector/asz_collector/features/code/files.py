"""The sessions and edits that changed a file."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace
from sqlalchemy import ColumnElement, exists, func, select

from asz_collector.core.clock import CLOCK_SKEW_MS, now_ms, rfc3339
from asz_collector.core.errors import BadRequest
from asz_collector.core.figures import last_part
from asz_collector.core.keys import SessionKey
from asz_collector.features.code import paths
from asz_collector.features.code.types import Editor, FileEdit, FileHistory, FileQuery, RecentFile
from asz_collector.projections.work import indexed_name
from asz_collector.queries.lookup import Session, session_conditions
from asz_collector.queries.parameters import Filters, Number, Paging, cursor_at
from asz_collector.queries.session.citations import names, open_sessions
from asz_collector.queries.session.prompts import Prompts
from asz_collector.queries.view import View
from asz_collector.store.schema.base import same_session
from asz_collector.store.schema.structure import sessions
from asz_collector.store.schema.work import edits
from asz_collector.store.sql import AnyRow

LISTED_FILES = 30
RECENT_SESSIONS = 50
MAX_READ = 3000  # Pairs of a session and a file, the latest first.


class Touch(NamedTuple):
    """A session that changed the file."""

    latest: int
    key: SessionKey
    paths: list[str]


def file_history(view: View, query: FileQuery, filters: Filters, paging: Paging) -> FileHistory:
    """Lists the sessions that changed a file, the one with the latest edit first."""
    filters = up_to_now(filters)
    found = touches(view, query.path, filters)
    if after := paging.position(tuple[Number, str, Number]):
        found = [it for it in found if (it.latest, *it.key) < after]
    page = found[: paging.size]
    opened = open_sessions(view, [it.key for it in page])
    named, rows = names(view, opened.values()), edit_rows(view, query.path, page, filters)
    editors = [
        Editor(**named[key], edits=_described(opened[key], rows[key], query.prompts), qualification="observed")
        for _, key, _ in page
    ]
    following = cursor_at((page[-1].latest, *page[-1].key)) if len(found) > len(page) else None
    similar = [] if found else recent_files(view, filters, query.path)
    return FileHistory(path=query.path, sessions=editors, similar=similar, next=following)


def recent_files(view: View, filters: Filters, part: str = "") -> list[RecentFile]:
    """Returns the files that were changed last, or those of them whose path within the project holds `part`."""
    part = part.strip().replace("\\", "/").lower()
    conditions = [*session_conditions(view, filters), *in_period(edits.c.time, filters)]
    if part:
        conditions.append(func.lower(func.replace(edits.c.path, "\\", "/")).contains(part, autoescape=True))
    else:
        has_edits = exists().where(same_session(edits, sessions))
        latest = select(sessions.c.last_activity).where(view.visible(sessions), has_edits)
        latest = latest.order_by(sessions.c.last_activity.desc())
        oldest = view.connection.scalar(latest.offset(RECENT_SESSIONS).limit(1))
        conditions.append(sessions.c.last_activity >= (oldest or 0))
    grouped, last = edits.c["owner", "session", "path"], func.coalesce(func.max(edits.c.time), 0).label("last")
    query = select(*grouped, last, func.count().label("edits")).join(sessions, same_session(edits, sessions))
    query = query.where(*conditions).group_by(*grouped).order_by(last.desc())
    rows = view.connection.execute(query.limit(MAX_READ)).all()
    opened = open_sessions(view, {SessionKey.in_row(it) for it in rows})
    found: dict[tuple[str, str], RecentFile] = {}
    for row in rows:
        session = opened[SessionKey.in_row(row)]
        whole = paths.resolved(row.path, session.facts.cwd)
        relative, project = paths.within(whole, session.facts), session.row.project
        # Without a search, files outside the project, such as the client's own plans, would crowd out the code.
        if part in (relative or whole).lower() and (relative or part or not session.facts.cwd):
            new = RecentFile(path=relative or whole, project=project, edits=0, sessions=0, time=rfc3339(row.last))
            file = found.setdefault((last_part(project), new["path"]), new)
            file["edits"] += row.edits
            file["sessions"] += 1
    return sorted(found.values(), key=lambda it: part not in last_part(it["path"]).lower())[:LISTED_FILES]


def check_path(path: str) -> None:
    if not paths.plain(path.strip()).strip("./"):
        raise BadRequest("path: give a file's name or the end of its path, such as src/cart.py")


def touches(view: View, path: str, filters: Filters) -> list[Touch]:
    check_path(path)
    grouped = (*edits.c["owner", "session", "path"], *sessions.c["project", "last_activity"])
    query = select(*grouped, func.max(edits.c.time)).join(sessions, same_session(edits, sessions))
    query = query.where(*_conditions(path, filters), *session_conditions(view, filters)).group_by(*grouped)
    latest: dict[SessionKey, int] = defaultdict(int)
    matching: dict[SessionKey, list[str]] = defaultdict(list)
    matches: dict[tuple[str, str | None], bool] = {}
    for owner, session, recorded, project, last_activity, time in map(tuple, view.connection.execute(query)):
        if (recorded, project) not in matches:
            whole = paths.resolved(recorded, project)
            matches[recorded, project] = paths.ends_with(recorded, path) or paths.ends_with(whole, path)
        if matches[recorded, project]:
            key = SessionKey(owner, session)
            latest[key] = max(latest[key], min(time or 0, last_activity))  # A wrong clock cannot move `last_activity`.
            matching[key].append(recorded)
    return sorted((Touch(latest[key], key, it) for key, it in matching.items()), reverse=True)


def edit_rows(view: View, path: str, found: Sequence[Touch], filters: Filters) -> dict[SessionKey, list[AnyRow]]:
    """Returns the edits of each session, in order of time."""
    wanted = {it.key: it.paths for it in found}
    query = select(edits).where(*_conditions(path, filters)).order_by(edits.c.time, edits.c.talk, edits.c.step)
    rows = defaultdict(list)
    for row in view.store.select_owned(view.connection, query, edits.c.session, wanted):
        if row.path in wanted[key := SessionKey.in_row(row)]:
            rows[key].append(row)
    return rows


def up_to_now(filters: Filters) -> Filters:
    """Ends an open period now, which leaves out what a wrong clock has dated in the future."""
    return replace(filters, until=rfc3339(now_ms() + CLOCK_SKEW_MS)) if filters.since and not filters.until else filters


def in_period(time: ColumnElement[int], filters: Filters) -> list[ColumnElement[bool]]:
    since, until = filters.since_ms, filters.until_ms
    return [*([] if since is None else [time >= since]), *([] if until is None else [time < until])]


def _conditions(path: str, filters: Filters) -> list[ColumnElement[bool]]:
    return [edits.c.name == indexed_name(paths.plain(path.strip())), *in_period(edits.c.time, filters)]


def _described(session: Session, rows: Sequence[AnyRow], with_prompts: bool) -> list[FileEdit]:
    prompts = Prompts(session)
    return [
        FileEdit(
            step=it.step,
            stream=it.stream,
            path=it.path,
            time=rfc3339(it.time),
            prompt=prompts.behind(it.stream, it.talk) if with_prompts else None,
        )
        for it in rows
    ]
