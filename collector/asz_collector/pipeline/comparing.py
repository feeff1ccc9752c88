"""Compares what is stored of a session with a fresh assembly of its evidence."""

from collections.abc import Iterator

from sqlalchemy import Connection, select

from asz_collector.core.errors import AszError
from asz_collector.core.keys import SessionKey
from asz_collector.core.sources import SessionName
from asz_collector.pipeline.live import LiveSession
from asz_collector.pipeline.rounds import STRUCTURE_TABLES, Round
from asz_collector.pipeline.versions import STRUCTURE, derivation
from asz_collector.projections.base import differing
from asz_collector.projections.registry import PROJECTIONS
from asz_collector.projections.rules import Rules
from asz_collector.store.queue import Job
from asz_collector.store.schema.base import of_session
from asz_collector.store.schema.structure import sessions


def behind(connection: Connection, rules: Rules) -> set[SessionKey]:
    """Returns the sessions that other code or other rules derived, and which therefore cannot be compared."""
    column, other = sessions.c, sessions.c.derived_by != derivation(rules).parts
    found = select(column.owner, column.session).where(column.error.is_(None))
    return {SessionKey(*row) for row in connection.execute(found if rules.has_other_list else found.where(other))}


def problems(connection: Connection, key: SessionKey, name: SessionName, rules: Rules) -> Iterator[str]:
    row = connection.execute(select(sessions).where(of_session(sessions, key))).first()
    if row and row.error:
        yield f"its assembly failed: {row.error}"
        return
    fresh, whole = LiveSession(key, name, rules, derivation(rules)), Round(Job(key, name))
    try:
        fresh.replay(connection, whole, {STRUCTURE, *(it.name for it in PROJECTIONS)})
        fresh.advance(connection, whole, now=row.changed_at if row else None)
    except AszError as raised:
        yield str(raised)
        return
    expected = dict(zip(sessions.columns.keys(), key + (whole.rows[sessions][()] or ()), strict=True))
    different = [] if row and expected | {"revision": row.revision} == row._asdict() else [sessions.name]
    different += differing(connection, key, STRUCTURE_TABLES, whole.rows)
    for projection in PROJECTIONS:
        different += projection.differences(connection, key, whole.rows, whole.items[projection])
    for what in different:
        yield f"its {what} differ from a fresh assembly; `asz rebuild` derives them again"
