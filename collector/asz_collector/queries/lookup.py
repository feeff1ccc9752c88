"""Finds sessions: one by its id, or those that filters select."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from sqlalchemy import ColumnElement, Table, and_, exists, func, or_, select

from asz_assembler.records import SessionFacts
from asz_collector.core import counters
from asz_collector.core.errors import Ambiguous, NotFound
from asz_collector.core.keys import SessionKey
from asz_collector.dialects.contents import EvidenceReader
from asz_collector.queries.parameters import Filters, check_text
from asz_collector.queries.view import View
from asz_collector.store import bodies
from asz_collector.store.schema.base import of_session, same_session
from asz_collector.store.schema.structure import aliases, rollups, sessions
from asz_collector.store.sql import AnyRow

MIN_PREFIX = 4
MAX_CANDIDATES = 20


@dataclass(frozen=True)
class Session:
    """A session that the reader may see."""

    view: View
    row: AnyRow

    @property
    def key(self) -> SessionKey:
        return SessionKey(self.row.owner, self.row.session)

    @cached_property
    def facts(self) -> SessionFacts:
        return bodies.decode(SessionFacts, self.row.body)

    @cached_property
    def evidence(self) -> EvidenceReader:
        return EvidenceReader(self.view.connection, self.row.owner, self.row.runtime)

    def owns(self, table: Table) -> ColumnElement[bool]:
        return of_session(table, self.key)


def qualified_id(row: AnyRow) -> str:
    return f"{row.owner}:{row.runtime}:{row.native_id}"


def link_ids(view: View, rows: Iterable[AnyRow]) -> dict[SessionKey, str]:
    """The shortest id by which `find_session` finds each: the runtime's own, unless another session has it too."""
    rows = list(rows)
    same_id = select(sessions.c.native_id).where(
        view.visible(sessions), sessions.c.native_id.in_({it.native_id for it in rows})
    )
    shared = set(view.connection.scalars(same_id.group_by(sessions.c.native_id).having(func.count() > 1)))
    shared |= {".", ".."}  # A browser would resolve these as parts of a path.
    return {
        SessionKey(it.owner, it.session): qualified_id(it) if it.native_id in shared else it.native_id for it in rows
    }


def find_session(view: View, session_id: str, *, by_prefix: bool = False) -> Session:
    """Takes the runtime's id, OWNER:RUNTIME:ID or an alias such as a trace id; with `by_prefix`, an id's start too."""
    check_text("session id", session_id)
    visible = select(sessions).where(view.visible(sessions)).limit(MAX_CANDIDATES)
    queries = [visible.where(sessions.c.native_id == session_id)]
    if len(parts := session_id.split(":", 2)) == 3:
        queries.append(visible.where(of_session(sessions, SessionKey.of(*parts))))
    is_target = and_(*(aliases.c[name] == sessions.c[name] for name in ("owner", "runtime", "native_id")))
    queries.append(visible.join(aliases, is_target).where(aliases.c.alias_id == session_id).distinct())
    if by_prefix and len(session_id) >= MIN_PREFIX:
        queries.append(visible.where(sessions.c.native_id.istartswith(session_id, autoescape=True)))
    for query in queries:
        rows = view.connection.execute(query).all()
        if len(rows) > 1:
            ids = sorted(map(qualified_id, rows))
            raise Ambiguous(f"several sessions have that id; use one of: {', '.join(ids)}", ids=ids)
        if rows:
            return Session(view, rows[0])
    raise NotFound("session not found")


def session_conditions(view: View, filters: Filters) -> list[ColumnElement[bool]]:
    """The filters that a whole session passes or fails, as conditions on `sessions`."""
    conditions = [view.visible(sessions)]
    if filters.session is not None:
        conditions.append(find_session(view, filters.session).owns(sessions))
    for name in ("runtime", "owner", "host"):
        if (value := getattr(filters, name)) is not None:
            conditions.append(sessions.c[name] == value)
    if filters.project is not None:
        project = filters.project.rstrip("/\\") or filters.project
        ending = func.substr(sessions.c.project, func.length(sessions.c.project) - len(project))
        conditions.append(or_(sessions.c.project == project, ending.in_([f"/{project}", f"\\{project}"])))
    return conditions


def activity_conditions(filters: Filters) -> list[ColumnElement[bool]]:
    """Sessions that did something in the period, with the model, tool and branch that the filters name."""
    within = [rollups.c[name] == value for name in ("branch", "model", "tool") if (value := getattr(filters, name))]
    conditions = []
    if (since := filters.since_ms) is not None:
        conditions.append(sessions.c.last_activity >= since)
        within.append(rollups.c.quarter >= counters.quarter(since))
    if (until := filters.until_ms) is not None:
        within.append(rollups.c.quarter.between(0, counters.quarter(until - 1)))
    return [*conditions, exists().where(same_session(rollups, sessions), *within)] if within else conditions
