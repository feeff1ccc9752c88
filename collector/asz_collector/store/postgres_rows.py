"""Hands PostgreSQL many rows as one JSON value.

With a placeholder for each value, the driver and the planner take several times as long as the insert does.
"""

import functools
from collections.abc import Sequence

import msgspec
from sqlalchemy import Connection, LargeBinary, TableClause
from sqlalchemy.dialects import postgresql

from asz_collector.core.portions import portions
from asz_collector.store.base import into
from asz_collector.store.distribution import SHARDED

ROWS_PER_STATEMENT = 256
# A JSON value holds 256 MB at most.
_STATEMENT_BYTES = 16 << 20
_DIALECT = postgresql.dialect()  # type: ignore[no-untyped-call]


def insert(connection: Connection, table: TableClause, rows: Sequence[Sequence[object]], suffix: str = "") -> None:
    for some in portions(rows, ROWS_PER_STATEMENT):
        if connection.info.get(SHARDED):
            # Citus hands each row of VALUES straight to its shard. Those of a SELECT it would stage in files.
            places = ",".join([f"({','.join(['%s'] * len(some[0]))})"] * len(some))
            values = tuple(value for row in some for value in _without_nul(row))
            connection.exec_driver_sql(f"INSERT INTO {into(table)} VALUES {places} {suffix}", values)
        else:
            _send(connection, f"INSERT INTO {into(table)} {_select(table)} {suffix}", some)


def _send(connection: Connection, statement: str, rows: Sequence[Sequence[object]]) -> None:
    encoded = msgspec.json.encode(rows)
    if len(encoded) > _STATEMENT_BYTES and len(rows) > 1:
        _send(connection, statement, rows[: len(rows) // 2])
        _send(connection, statement, rows[len(rows) // 2 :])
        return
    if b"\\u0000" in encoded:
        encoded = msgspec.json.encode([_without_nul(row) for row in rows])
    connection.exec_driver_sql(statement, (encoded.decode(),))


@functools.cache
def _select(table: TableClause) -> str:
    values = (
        f"decode(item->>{place}, 'base64')"
        if isinstance(column.type, LargeBinary)
        else f"(item->>{place})::{column.type.compile(_DIALECT).partition(' COLLATE')[0]}"
        for place, column in enumerate(table.columns)
    )
    return f"SELECT {', '.join(values)} FROM jsonb_array_elements(%s::jsonb) item"


def _without_nul(row: Sequence[object]) -> list[object]:
    """Replaces NUL characters, which PostgreSQL refuses in text."""
    return [value.replace("\x00", "\ufffd") if isinstance(value, str) else value for value in row]
