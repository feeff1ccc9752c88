"""What runtimes with a database have in common. A row is sent as {"table": ..., "key": ..., "row": {column: value}}."""

import sqlite3
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from asz_agent.runtimes.base import Row


def row(table: str, key: str, columns: dict[str, Any]) -> Row:
    return Row(key, msgspec.json.encode({"table": table, "key": key, "row": columns}))


def select(database: sqlite3.Connection, query: str, *parameters: object) -> Iterator[dict[str, Any]]:
    cursor = database.execute(query, parameters)
    names = [column[0] for column in cursor.description]
    return (dict(zip(names, values, strict=True)) for values in cursor)


def columns_of(database: sqlite3.Connection, table: str) -> list[str]:
    """Empty if there is no such table."""
    return [name for (name,) in database.execute("SELECT name FROM pragma_table_info(?)", (table,))]


def folder_in(columns: dict[str, Any], name: str) -> str | None:
    return folder if isinstance(folder := columns.get(name), str) else None


def checksum(values: Iterable[object]) -> int:
    return zlib.crc32(msgspec.msgpack.encode(tuple(values)))


def signs_of_change(database: sqlite3.Connection, queries: Iterable[str]) -> defaultdict[object, list[object]]:
    """Checksums of the rows that the queries give, by their first column, which names a session."""
    signs: defaultdict[object, list[object]] = defaultdict(list)
    for query in queries:
        for values in database.execute(query):
            signs[values[0]].append(checksum(values))
    return signs
