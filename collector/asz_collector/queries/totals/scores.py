"""Finds the value that one score gives each Talk, for grouping."""

from collections.abc import Callable

from sqlalchemy import and_, select

from asz_collector.core.errors import BadRequest
from asz_collector.core.keys import SessionKey
from asz_collector.queries.lookup import session_conditions
from asz_collector.queries.parameters import Filters
from asz_collector.queries.totals.grouped_sums import TalkPlace
from asz_collector.queries.view import View
from asz_collector.store.schema.annotations import annotations, evaluations
from asz_collector.store.schema.base import same_session
from asz_collector.store.schema.structure import sessions, steps
from asz_collector.store.sql import AnyRow


def values_of_talks(
    view: View, filters: Filters, name: str | None
) -> Callable[[SessionKey, TalkPlace | None], str | None]:
    """Gives each Talk the latest score on its steps, or else its session's.

    With no `name`, only one score may exist.
    """
    found: list[AnyRow] = []
    for table in (annotations, evaluations):
        scored = and_(same_session(steps, table), steps.c.id == table.c.step)
        columns = table.c["owner", "session", "name", "number", "text", "time", "step"]
        joined = table.join(sessions, same_session(sessions, table)).outerjoin(steps, scored)
        query = select(*columns, steps.c.stream, steps.c.talk).select_from(joined).where(table.c.kind == "score")
        if name:
            query = query.where(table.c.name == name)
        found += view.connection.execute(query.where(*session_conditions(view, filters)))
    if len(names := sorted({row.name for row in found})) > 1:
        raise BadRequest(f"by: there are several scores, so give one of {', '.join(f'score:{it}' for it in names)}")
    values = {
        (row.owner, row.session, (row.stream, row.talk) if row.step else None): row.text or f"{row.number or 0:g}"
        for row in sorted(found, key=lambda row: row.time)
    }
    return lambda key, talk: values.get((*key, talk)) or values.get((*key, None))
