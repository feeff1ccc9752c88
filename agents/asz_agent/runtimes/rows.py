"""What runtimes with a database have in common. A row is sent as {"table": ..., "key": ..., "row": {column: value}}."""

import contextlib
import json
import sqlite3
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from asz_agent.reading.files import file_stat, signature
from asz_agent.runtimes.base import Row, RowSource, Runtime

_BUSY_SECONDS = 0.2


class DamagedFile(OSError):
    """A file cannot be parsed at all. The message says why."""


class FileRows(NamedTuple):
    rows: list[Row]  # As `Runtime.rows` gives them.
    fault: str | None  # Why a part of the file is missing from them.


class RowsFromFiles(Runtime):
    """A runtime whose files also hold what must not be sent.

    `identify` gives them the shape ROWS, and only rows are sent.
    """

    def source_of(self, path: Path) -> RowSource:
        raise NotImplementedError

    def rows_in(self, path: Path) -> FileRows:
        """Returns the file's rows. It is called after each change to the file, and may raise OSError."""
        raise NotImplementedError


@contextlib.contextmanager
def read_only(path: str) -> Iterator[sqlite3.Connection]:
    """Opens another program's database for one transaction. Raises sqlite3.Error."""
    # Even a read-only connection creates the write-ahead files, so a database at rest is opened as immutable.
    before = file_stat(path)
    at_rest = not any(file_stat(path + suffix) for suffix in ("-wal", "-journal"))
    uri = f"{Path(path).as_uri()}?mode=ro{'&immutable=1' if at_rest else ''}"
    with contextlib.closing(sqlite3.connect(uri, uri=True, timeout=_BUSY_SECONDS)) as connection:
        connection.text_factory = lambda text: text.decode(errors="replace")
        connection.execute("BEGIN")
        yield connection
    after = file_stat(path)
    if at_rest and not (before and after and signature(before) == signature(after)):
        raise sqlite3.OperationalError("it changed while it was read")


def named(value: object, keys: str) -> dict[str, Any]:
    """Returns only these keys of an object. `keys` is separated by spaces."""
    return {key: value[key] for key in keys.split() if value.get(key) is not None} if isinstance(value, dict) else {}


def row(table: str, key: str, columns: dict[str, Any]) -> Row:
    line = {"table": table, "key": key, "row": columns}
    try:
        return Row(key, msgspec.json.encode(line))
    except UnicodeEncodeError:  # JavaScript leaves half of a surrogate pair where it cuts a string short.
        return Row(key, json.dumps(line, ensure_ascii=False).encode(errors="replace"))


def select(database: sqlite3.Connection, query: str, *parameters: object) -> Iterator[dict[str, Any]]:
    cursor = database.execute(query, parameters)
    names = [column[0] for column in cursor.description]
    return (dict(zip(names, values, strict=True)) for values in cursor)


def columns_of(database: sqlite3.Connection, table: str) -> list[str]:
    """Returns a table's column names, or an empty list if there is no such table."""
    return [name for (name,) in database.execute("SELECT name FROM pragma_table_info(?)", (table,))]


def folder_in(columns: dict[str, Any], name: str) -> str | None:
    return folder if isinstance(folder := columns.get(name), str) else None


def checksum(values: Iterable[object]) -> int:
    return zlib.crc32(msgspec.msgpack.encode(tuple(values)))


def signs_of_change(database: sqlite3.Connection, queries: Iterable[str]) -> defaultdict[object, list[object]]:
    """Returns checksums of the rows that the queries give, grouped by their first column, which names a session."""
    signs: defaultdict[object, list[object]] = defaultdict(list)
    for query in queries:
        for values in database.execute(query):
            signs[values[0]].append(checksum(values))
    return signs
