"""Small helpers for SQLAlchemy Core."""

import functools
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeAlias, TypeVar

from sqlalchemy import Column, Connection, Row, Select, bindparam

from asz_collector.core.portions import portions

T = TypeVar("T")

AnyRow: TypeAlias = Row[*tuple[Any, ...]]
AnySelect: TypeAlias = Select[*tuple[Any, ...]]

VALUES_PER_QUERY = 5000


def select_in(connection: Connection, query: Callable[[list[T]], AnySelect], values: Iterable[T]) -> Iterator[AnyRow]:
    """Runs a query with an IN list in portions that both databases take."""
    for some in portions(list(values), VALUES_PER_QUERY):
        yield from connection.execute(query(list(some)))


def select_of_owner(
    connection: Connection, query: AnySelect, column: Column[int], owner: str, values: Iterable[int]
) -> Iterator[AnyRow]:
    """Narrows a query to one owner's rows whose `column` is among `values`."""
    for some in portions(list(values), VALUES_PER_QUERY):
        yield from connection.execute(_narrowed(query, column), {"of_owner": owner, "among": some})


@functools.lru_cache(maxsize=128)
def _narrowed(query: AnySelect, column: Column[int]) -> AnySelect:
    """Returns the narrowed statement. It is cached, since building a statement costs more than running it."""
    return query.where(column.table.c.owner == bindparam("of_owner"), column.in_(bindparam("among", expanding=True)))
