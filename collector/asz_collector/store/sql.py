"""Small helpers for SQLAlchemy Core."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeAlias, TypeVar

from sqlalchemy import Connection, Row, Select

T = TypeVar("T")

AnyRow: TypeAlias = Row[*tuple[Any, ...]]
AnySelect: TypeAlias = Select[*tuple[Any, ...]]

VALUES_PER_QUERY = 5000


def select_in(connection: Connection, query: Callable[[list[T]], AnySelect], values: Iterable[T]) -> Iterator[AnyRow]:
    """Runs a query with an IN list in portions that both databases take."""
    values = list(values)
    for start in range(0, len(values), VALUES_PER_QUERY):
        yield from connection.execute(query(values[start : start + VALUES_PER_QUERY]))
