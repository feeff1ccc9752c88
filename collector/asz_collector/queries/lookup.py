"""Finds sessions, by an id or by filters, and a session's streams, Talks and steps by theirs."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from sqlalchemy import ColumnElement, Table, and_, exists, func, or_, select

from asz_assembler.records import Ref, SessionFacts
from asz_collector.access import teams
from asz_collector.core import counters
from asz_collector.core.errors import Ambiguous, NotFound
from asz_collector.core.keys import SessionKey
from asz_collector.dialects.base import Content
from asz_collector.dialects.contents import EvidenceReader
from asz_collector.dialects.runtimes import OVER_OTLP
from asz_collector.evidence.reading import Damaged
from asz_collector.queries import attributes, label_filters
from asz_collector.queries.arguments import check_text
from asz_collector.queries.parameters import Filters
from asz_collector.queries.view import View
from asz_collector.store import bodies
from asz_collector.store.schema.base import of_bound_session, of_session, same_session
from asz_collector.store.schema.structure import aliases, rollups, sessions, steps, streams, talks
from asz_collector.store.sql import AnyRow, select_in

MIN_PREFIX = 4
MAX_CANDIDATES = 20
OF_STEPS = ("branch", "model", "tool", "node")

_SESSION = select(sessions).where(of_bound_session(sessions))


class ShownEvidence(EvidenceReader):
    def content(self, ref: Ref) -> Content:
        """Returns a step's content.

        A damaged block gives a notice instead, so that it spoils no page or list of hits.
        """
        try:
            return super().content(ref)
        except Damaged as error:
            return Content(f"[{error}]")


@dataclass(frozen=True)
class Session:
    """A session that the reader may see."""

    view: View
    row: AnyRow

    @property
    def key(self) -> SessionKey:
        return SessionKey.in_row(self.row)

    @cached_property
    def facts(self) -> SessionFacts:
        return bodies.decode(SessionFacts, self.row.body)

    @cached_property
    def evidence(self) -> EvidenceReader:
        self.view.opened.add((self.row.owner, self.row.native_id))
        return ShownEvidence(self.view.connection, self.row.owner, self.row.runtime)

    def owns(self, table: Table) -> ColumnElement[bool]:
        return of_session(table, self.key)

    def stream(self, stream_id: str) -> AnyRow:
        return self._find(streams, "stream", stream_id)

    def talk(self, talk_id: str) -> AnyRow:
        return self._find(talks, "talk", talk_id)

    def step(self, step_id: str) -> AnyRow:
        return self._find(steps, "step", step_id)

    def _find(self, table: Table, noun: str, wanted: str) -> AnyRow:
        """Finds a row by its id, or by a unique prefix of it."""
        check_text(f"{noun} id", wanted)
        own = select(table).where(self.owns(table))
        if row := self.view.connection.execute(own.where(table.c.id == wanted)).first():
            return row
        starts = own.where(table.c.id > wanted, table.c.id < wanted + "\U0010ffff").order_by(table.c.id)
        rows = self.view.connection.execute(starts.limit(MAX_CANDIDATES)).all() if len(wanted) >= MIN_PREFIX else []
        if len(ids := sorted({row.id for row in rows})) > 1:
            raise Ambiguous(f"several {noun}s begin with that id; use one of: {', '.join(ids)}", ids=ids)
        if not rows:
            raise NotFound(f"{noun} not found")
        return rows[0]


class SessionCache:
    """Caches sessions, for rows that a query has already narrowed to what the reader may see."""

    def __init__(self, view: View) -> None:
        self._view = view
        self._known: dict[SessionKey, Session] = {}

    def of(self, row: Any) -> Session:
        if (key := SessionKey.in_row(row)) not in self._known:
            self._known[key] = Session(self._view, self._view.connection.execute(_SESSION, key._asdict()).one())
        return self._known[key]


def qualified_id(row: AnyRow) -> str:
    return f"{row.owner}:{row.runtime}:{row.native_id}"


def link_ids(view: View, rows: Iterable[AnyRow]) -> dict[SessionKey, str]:
    """Returns each session's shortest id for `find_session`: the runtime's own, unless another session has it too."""
    rows = list(rows)
    ids = select(sessions.c.native_id).where(view.visible(sessions)).group_by(sessions.c.native_id)
    twice, named = ids.having(func.count() > 1), {it.native_id for it in rows}
    shared = {
        it for (it,) in select_in(view.connection, lambda some: twice.where(sessions.c.native_id.in_(some)), named)
    }
    shared |= {".", ".."}  # A browser would resolve these as parts of a path.
    return {SessionKey.in_row(it): qualified_id(it) if it.native_id in shared else it.native_id for it in rows}


def find_session(view: View, session_id: str, *, by_prefix: bool = False) -> Session:
    """Finds a session by the runtime's id, OWNER:RUNTIME:ID or an alias; with `by_prefix`, by an id's prefix too."""
    check_text("session id", session_id)
    visible = select(sessions).where(view.visible(sessions)).limit(MAX_CANDIDATES)
    queries = [visible.where(sessions.c.native_id == session_id)]
    if len(parts := session_id.split(":", 2)) == 3:
        queries.append(visible.where(of_session(sessions, SessionKey.of(*parts))))
    is_target = and_(*(aliases.c[name] == sessions.c[name] for name in ("owner", "runtime", "native_id")))
    queries.append(visible.join(aliases, is_target).where(aliases.c.alias_id == session_id).distinct())
    if len(parts) == 3 and parts[1] == "langgraph":
        # The first release filed every framework under this runtime, and by the trace where it found no thread.
        refiled = visible.where(sessions.c.owner == parts[0], sessions.c.runtime.in_(OVER_OTLP))
        queries.append(refiled.where(sessions.c.native_id == parts[2]))
        queries.append(refiled.join(aliases, is_target).where(aliases.c.alias_id == parts[2]).distinct())
    if by_prefix and len(session_id) >= MIN_PREFIX:
        queries.append(visible.where(sessions.c.native_id.istartswith(session_id, autoescape=True)))
    for query in queries:
        rows = view.connection.execute(query).all()
        if len(rows) > 1:
            ids = sorted(map(qualified_id, rows))
            raise Ambiguous(f"several sessions have that id; use one of: {', '.join(ids)}", ids=ids)
        if rows:
            view.opened.add((rows[0].owner, rows[0].native_id))
            return Session(view, rows[0])
    raise NotFound("session not found")


def session_conditions(view: View, filters: Filters) -> list[ColumnElement[bool]]:
    """Returns the filters that a whole session passes or fails, as conditions on `sessions`."""
    conditions = [view.visible(sessions)]
    if named := filters.values("session"):
        conditions.append(or_(*(find_session(view, it, by_prefix=True).owns(sessions) for it in named)))
    conditions += [sessions.c[name].in_(it) for name in ("runtime", "owner", "host") if (it := filters.values(name))]
    if names := filters.values("team"):
        conditions.append(sessions.c.owner.in_(sorted(teams.owners_in(view.connection, names))))
    if projects := filters.values("project"):
        conditions.append(or_(*map(is_project, projects)))
    return [*conditions, *label_filters.conditions(filters)]


def is_project(name: str) -> ColumnElement[bool]:
    """Matches a project by its path, or by the last parts of it."""
    project = name.rstrip("/\\") or name
    ending = func.substr(sessions.c.project, func.length(sessions.c.project) - len(project))
    return or_(sessions.c.project.in_([name, project]), ending.in_([f"/{project}", f"\\{project}"]))


def is_active_since(moment: int) -> ColumnElement[bool]:
    """Matches sessions active since then. A step with an implausible time moves only `last_quarter`, so both count."""
    return (sessions.c.last_activity >= moment) | (sessions.c.last_quarter > counters.quarter(moment - 1))


def rollup_conditions(filters: Filters) -> list[ColumnElement[bool]]:
    return step_conditions(filters, rollups)


def step_conditions(filters: Filters, table: Table) -> list[ColumnElement[bool]]:
    """Returns the filters on branch, model, tool, node and attributes, as conditions on a table that has them."""
    named = [table.c[name].in_(values) for name in OF_STEPS if (values := filters.values(name))]
    return [*named, *attributes.conditions(filters.values("attr"), table)]


def activity_conditions(filters: Filters) -> list[ColumnElement[bool]]:
    """Matches sessions that did something in the period, with the model, tool and branch that the filters name."""
    within = rollup_conditions(filters)
    conditions = []
    if (since := filters.since_ms) is not None:
        conditions.append(is_active_since(since))
        within.append(rollups.c.quarter >= counters.quarter(since))
    if (until := filters.until_ms) is not None:
        within.append(rollups.c.quarter.between(0, counters.quarter(until - 1)))
    return [*conditions, exists().where(same_session(rollups, sessions), *within)] if within else conditions
