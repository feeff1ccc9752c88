"""The sessions and edits that changed a file."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace
from sqlalchemy import ColumnElement, func, select

from asz_collector.core.clock import CLOCK_SKEW_MS, now_ms, rfc3339
from asz_collector.core.errors import BadRequest
from asz_collector.core.keys import SessionKey
from asz_collector.features.code import paths
from asz_collector.features.code.types import Editor, FileEdit, FileHistory, FileQuery
from asz_collector.projections.work import indexed_name
from asz_collector.queries.lookup import Session, session_conditions
from asz_collector.queries.parameters import Filters, Number, Paging, cursor_at
from asz_collector.queries.session.citations import names, open_sessions, prompt_of
from asz_collector.queries.view import View
from asz_collector.store.schema.base import same_session
from asz_collector.store.schema.structure import sessions
from asz_collector.store.schema.work import edits
from asz_collector.store.sql import AnyRow


class Touch(NamedTuple):
    """A session that changed the file."""

    latest: int
    key: SessionKey
    paths: list[str]


def file_history(view: View, query: FileQuery, filters: Filters, paging: Paging) -> FileHistory:
    """The session with the latest edit comes first."""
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
    return FileHistory(path=query.path, sessions=editors, next=following)


def touches(view: View, path: str, filters: Filters) -> list[Touch]:
    if not paths.plain(path.strip()).strip("./"):
        raise BadRequest("path: give a file's name or the end of its path, such as src/cart.py")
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
            latest[key] = max(latest[key], min(time or 0, last_activity))  # That is always plausible.
            matching[key].append(recorded)
    return sorted((Touch(latest[key], key, it) for key, it in matching.items()), reverse=True)


def edit_rows(view: View, path: str, found: Sequence[Touch], filters: Filters) -> dict[SessionKey, list[AnyRow]]:
    """Each session's in order of time."""
    wanted = {it.key: it.paths for it in found}
    query = select(edits).where(*_conditions(path, filters)).order_by(edits.c.time, edits.c.talk, edits.c.step)
    rows = defaultdict(list)
    for row in view.store.select_owned(view.connection, query, edits.c.session, wanted):
        if row.path in wanted[key := SessionKey.in_row(row)]:
            rows[key].append(row)
    return rows


def up_to_now(filters: Filters) -> Filters:
    """A period with no end leaves out what a wrong clock has dated in the future."""
    return replace(filters, until=rfc3339(now_ms() + CLOCK_SKEW_MS)) if filters.since and not filters.until else filters


def in_period(time: ColumnElement[int], filters: Filters) -> list[ColumnElement[bool]]:
    since, until = filters.since_ms, filters.until_ms
    return [*([] if since is None else [time >= since]), *([] if until is None else [time < until])]


def _conditions(path: str, filters: Filters) -> list[ColumnElement[bool]]:
    return [edits.c.name == indexed_name(paths.plain(path.strip())), *in_period(edits.c.time, filters)]


def _described(session: Session, rows: Sequence[AnyRow], with_prompts: bool) -> list[FileEdit]:
    prompts = {it: prompt_of(session, *it) for it in {(row.stream, row.talk) for row in rows} if with_prompts}
    return [
        FileEdit(
            step=it.step,
            stream=it.stream,
            path=it.path,
            time=rfc3339(it.time),
            prompt=prompts.get((it.stream, it.talk)),
        )
        for it in rows
    ]
