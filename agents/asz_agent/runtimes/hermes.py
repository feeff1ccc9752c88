"""Hermes Agent keeps all sessions of a profile in one SQLite database, and changes and deletes rows in it.

Each session is one source, whose lines are {"table": ..., "key": ..., "row": {column: value}}. Hermes adds columns
without raising its schema version, so none is taken for granted.
"""

import os
import sqlite3
import sys
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import msgspec

from asz_agent.runtimes.base import Row, RowSource, Runtime

# Hermes edits only recent messages in place. Comparing all of them after each change would read gigabytes.
_RECENT_MESSAGES = 500
_USAGE = "session_model_usage"


class Hermes(Runtime):
    name = "hermes"
    home_variable = "HERMES_HOME"
    default_home = os.path.expandvars(r"%LOCALAPPDATA%\hermes") if sys.platform == "win32" else "~/.hermes"

    def databases(self, home: Path) -> Iterable[Path]:
        return [home / "state.db", *sorted(home.glob("profiles/*/state.db"))]

    def row_sources(self, database: sqlite3.Connection) -> Iterator[RowSource]:
        changes = _signs_of_change(database)
        columns = _columns(database, "sessions")
        # The prompt is long, and a change of it comes with a message.
        listed = ", ".join(_quoted(column) for column in columns if column != "system_prompt")
        for session in _select(database, f"SELECT {listed} FROM sessions") if "id" in columns else ():
            if (session_id := session["id"]) not in (None, ""):
                version = _checksum([*session.values(), *changes[session_id]])
                cwd = session.get("cwd")
                project = cwd if isinstance(cwd, str) else None
                yield RowSource("session", str(session_id), version, project, _modified_ms(session))

    def rows(self, database: sqlite3.Connection, source: RowSource) -> Iterator[Row]:
        for session in _select(database, "SELECT * FROM sessions WHERE id = ?", source.name):
            # Apart from the session's row, which changes with every message.
            prompt = session.pop("system_prompt", None) or _stored_prompt(database, session)
            yield _row("sessions", "session", session)
            if prompt:
                yield _row("system_prompts", "prompt", {"prompt": prompt})
        for table in (_USAGE, "messages"):
            if "session_id" in _columns(database, table):
                query = f"SELECT rowid AS asz_rowid, * FROM {table} WHERE session_id = ? ORDER BY rowid"
                for row in _select(database, query, source.name):
                    key = f"{table}/{row.pop('asz_rowid')}"
                    # Without its nulls, a row stays the same when a column is added.
                    yield _row(table, key, {column: value for column, value in row.items() if value is not None})


def _signs_of_change(database: sqlite3.Connection) -> defaultdict[object, list[object]]:
    """By session, values that differ once its messages or usage do. The first query is answered from an index."""
    queries = []
    if "session_id" in (columns := _columns(database, "messages")):
        live = "total(rowid * active)" if "active" in columns else "0"
        queries += [
            f"SELECT session_id, count(*), max(rowid), {live} FROM messages GROUP BY session_id",
            f"SELECT session_id, * FROM messages ORDER BY rowid DESC LIMIT {_RECENT_MESSAGES}",
        ]
    if "session_id" in _columns(database, _USAGE):
        queries.append(f"SELECT session_id, * FROM {_USAGE}")
    signs: defaultdict[object, list[object]] = defaultdict(list)
    for query in queries:
        for row in database.execute(query):
            signs[row[0]].append(_checksum(row))
    return signs


def _checksum(values: Iterable[object]) -> int:
    return zlib.crc32(msgspec.msgpack.encode(tuple(values)))


def _stored_prompt(database: sqlite3.Connection, session: dict[str, Any]) -> object:
    if not {"hash", "prompt"} <= set(_columns(database, "system_prompts")):
        return None
    query = "SELECT prompt FROM system_prompts WHERE hash = ?"
    return next((row["prompt"] for row in _select(database, query, session.get("system_prompt_hash"))), None)


def _modified_ms(session: dict[str, Any]) -> int:
    times = (session.get(column) for column in ("started_at", "ended_at", "last_activity_at"))
    return round(1000 * max((time for time in times if isinstance(time, int | float) and 0 < time < 1e11), default=0))


def _row(table: str, key: str, columns: dict[str, Any]) -> Row:
    return Row(key, msgspec.json.encode({"table": table, "key": key, "row": columns}))


def _select(database: sqlite3.Connection, query: str, *parameters: object) -> Iterator[dict[str, Any]]:
    cursor = database.execute(query, parameters)
    names = [column[0] for column in cursor.description]
    return (dict(zip(names, row, strict=True)) for row in cursor)


def _columns(database: sqlite3.Connection, table: str) -> list[str]:
    return [row[0] for row in database.execute("SELECT name FROM pragma_table_info(?)", (table,))]


def _quoted(column: str) -> str:
    return '"' + column.replace('"', '""') + '"'


RUNTIME = Hermes()
