"""Totals."""

from sqlalchemy import func, select

from asz_collector import totals
from asz_collector.queries.lookup import session_conditions
from asz_collector.queries.parameters import Filters
from asz_collector.queries.view import Json, View
from asz_collector.store.schema.structure import sessions


def stats(view: View, filters: Filters) -> Json:
    sums = [func.sum(sessions.c[name]).label(name) for name in totals.COUNTERS]
    query = select(func.count().filter(sessions.c.listed).label("sessions"), *sums)
    row = view.connection.execute(query.where(*session_conditions(view, filters))).one()
    return {"sessions": row.sessions, **totals.as_json(row._mapping)}
