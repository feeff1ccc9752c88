"""OpenCode keeps all sessions in one SQLite database, and up to version 1.1 in a file for each object in `storage/`.

The database also holds credentials, so only the tables and columns that are named here are read.
"""

import contextlib
import os
import re
import sqlite3
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import msgspec

from asz_agent.privacy.fields import COUNT, COUNTS, NAME, TEXT, fields, tags, text
from asz_agent.runtimes.base import FileSource, Row, RowSource, Runtime, Skipped
from asz_agent.runtimes.rows import checksum, columns_of, folder_in, row, select, signs_of_change
from asz_proto.session_data_pb2 import SHAPE_DOCUMENT

_SESSION_TABLES = ("session_v2", "session")
_SESSION_COLUMNS = (
    *("id", "project_id", "parent_id", "fork_session_id", "directory", "title", "version", "agent", "revert"),
    *("time_created", "time_updated", "time_archived"),
)
# The columns beside `id` and `data`, by table.
_CONTENT = {"message": ("time_created",), "part": ("message_id",), "session_message": ("type", "seq", "time_created")}
# Only recent rows change without a change to their session. Comparing all of them would read gigabytes.
_RECENT_ROWS = 500
_OBJECT = re.compile(r"(?P<kind>session|message|part)/(?P<folder>[^/]+)/(?P<id>[^/]+)\.json")
_SESSION_ID = re.compile(rb'"sessionID"\s*:\s*"(\w+)"')

_ERROR = text(
    r"(?:Error: )?The user (?:dismissed this question|declined this tool call"
    r"|rejected permission to use this specific tool call"
    r"|has specified a rule which prevents)",
    r"Permission denied",
)
_DETAILS = fields("sessionId sessionID childID source status", exit=COUNT)
_STATE = fields(
    "status",
    time=COUNTS,
    input=TEXT,
    error=_ERROR.holding(fields("type", message=_ERROR)),
    metadata=_DETAILS,
    structured=_DETAILS,
)
_REVERT = fields("messageID")
# The fields of a session, a message and a part.
_FIELDS = fields(
    "id sessionID messageID parentID type role modelID providerID version callID tool synthetic ignored auto status",
    directory=NAME,
    agent=NAME,
    time=COUNTS,
    tokens=COUNTS,
    summary=COUNT,
    revert=text(json=_REVERT).holding(_REVERT),
    error=fields("name type"),
    model=fields("id providerID"),
    exit=COUNT,
    metadata=_DETAILS,
    content=fields("type id name", text=TEXT, time=COUNTS, state=_STATE),
    text=text(
        r"The following tool was executed by the user\Z",
        markers=(tags("system-reminder"), r"<!--\s*(\w{0,60})INTERNAL_INITIATOR\s*-->(?:\s*<!--([^<>]{0,80})-->)?"),
    ),
    state=_STATE,
)
_COLUMNS = fields(
    "message_id parent_id fork_session_id seq removed time_created time_updated time_archived",
    worktree=NAME,
    data=text(json=_FIELDS).holding(_FIELDS),
    **_FIELDS.keys,
)


class OpenCode(Runtime):
    name = "opencode"
    folders = ("storage",)
    fields = fields("table key", row=_COLUMNS, **_FIELDS.keys)

    def homes(self) -> list[Path]:
        return [Path(os.environ.get("XDG_DATA_HOME") or "~/.local/share").expanduser() / "opencode"]

    def databases(self, home: Path) -> Iterable[Path]:
        named = os.environ.get("OPENCODE_DB") if home in self.homes() else None
        paths = [home / "opencode.db", *sorted(home.glob("opencode-*.db"))]
        return dict.fromkeys([*paths, home / named] if named else paths)

    def row_sources(self, database: sqlite3.Connection) -> Iterator[RowSource]:
        recent = "SELECT session_id, id, time_updated FROM {} ORDER BY rowid DESC LIMIT {}"
        queries = [recent.format(table, _RECENT_ROWS) for table in _CONTENT if columns_of(database, table)]
        if columns_of(database, "event_sequence"):
            queries.append("SELECT aggregate_id, seq FROM event_sequence")
        changes, can_move = signs_of_change(database, queries), "type" in columns_of(database, "session_message")
        for name, session in _sessions(database).items():
            updated = session.get("time_updated")
            yield RowSource(
                "rows",
                str(name),
                checksum([*session.values(), *changes[name]]),
                folder_in(session, "directory"),
                updated if isinstance(updated, int) and updated > 0 else 0,
                repository=folder_in(_project_of(database, session), "worktree"),
                other_projects=tuple(_earlier_folders(database, name)) if can_move else (),
            )

    def rows(self, database: sqlite3.Connection, source: RowSource) -> Iterator[Row]:
        for session in _sessions(database, source.name).values():
            yield row("session", "session", session | _project_of(database, session))
            present = {found.key: found for table in _CONTENT for found in _content(database, table, source.name)}
            yield from (it for it in _undone(database, source.name) if it.key not in present)
            yield from present.values()

    def enters(self, parts: tuple[str, ...]) -> bool:
        return parts[0] in ("session", "message", "part")

    def identify(self, parts: tuple[str, ...]) -> FileSource | Skipped:
        if not (match := _OBJECT.fullmatch("/".join(parts))):
            return Skipped("not a session, message or part")
        session = match["id" if match["kind"] == "session" else "folder"]
        return FileSource(match["kind"], match["id"], SHAPE_DOCUMENT, session)

    def project(self, path: Path) -> str | None:
        return _folder_in(_session_file(path), "directory")

    def other_projects(self, path: Path) -> Iterable[str]:
        """Returns the project's worktree. A session's file is in a folder that is named by the id of its project."""
        session = _session_file(path)
        project = session and session.parents[2] / "project" / f"{session.parent.name}.json"
        return filter(None, [_folder_in(project, "worktree")])


def _session_file(path: Path) -> Path | None:
    with contextlib.suppress(OSError):
        named = _SESSION_ID.search(path.read_bytes()) if path.parents[1].name != "session" else None
        return next(path.parents[2].glob(f"session/*/{named[1].decode()}.json"), None) if named else path
    return None


def _folder_in(file: Path | None, key: str) -> str | None:
    with contextlib.suppress(OSError, ValueError, RecursionError):
        if file:
            return folder_in(msgspec.json.decode(file.read_text("utf-8-sig", "replace"), type=dict), key)
    return None


def _sessions(database: sqlite3.Connection, *only: str) -> dict[object, dict[str, Any]]:
    """Returns the sessions by id. Version 2 has a table of its own, and may leave a stale row in the old one."""
    sessions: dict[object, dict[str, Any]] = {}
    for table in _SESSION_TABLES:
        present = columns_of(database, table)
        if "id" in present:
            listed = ", ".join(column for column in _SESSION_COLUMNS if column in present)
            where = "id = ?" if only else "id <> ''"
            for session in select(database, f"SELECT {listed} FROM {table} WHERE {where}", *only):
                sessions.setdefault(session["id"], session)
    return sessions


def _project_of(database: sqlite3.Connection, session: dict[str, Any]) -> dict[str, Any]:
    """Returns the project's `worktree` column, which is the repository's first checkout."""
    if "worktree" not in columns_of(database, "project"):
        return {}
    return next(select(database, "SELECT worktree FROM project WHERE id = ?", session.get("project_id")), {})


def _earlier_folders(database: sqlite3.Connection, session: object) -> Iterator[str]:
    """Yields the folders that a session has left.

    From version 2 on it can move, and its row names only the current one.
    """
    query = "SELECT data FROM session_message WHERE session_id = ? AND type = 'location-switched'"
    for (data,) in database.execute(query, (session,)):
        with contextlib.suppress(ValueError, TypeError, LookupError, RecursionError):
            yield str(msgspec.json.decode(data)["previous"]["location"]["directory"])


def _content(database: sqlite3.Connection, table: str, session: str) -> Iterator[Row]:
    if present := columns_of(database, table):
        listed = ", ".join(column for column in _CONTENT[table] if column in present)
        query = f"SELECT id, {listed}, data FROM {table} WHERE session_id = ? ORDER BY id"
        for columns in select(database, query, session):
            yield row(table, f"{table}/{columns['id']}", columns | {"data": _embedded(columns["data"])})


class _Ids(msgspec.Struct):
    id: str
    message: str | None = msgspec.field(name="messageID", default=None)


class _Event(msgspec.Struct):
    message: str | None = msgspec.field(name="messageID", default=None)
    info: msgspec.Raw = msgspec.Raw()
    part: msgspec.Raw = msgspec.Raw()


def _undone(database: sqlite3.Connection, session: str) -> Iterable[Row]:
    """Returns the messages and parts that an undo deleted, from the event log, because those calls were still made."""
    if not columns_of(database, "event"):
        return ()
    removed = {event.message for event in _events(database, session, "message.removed.*")}
    if not removed:
        return ()
    found = {}
    for event in _events(database, session, "message.*updated.*"):
        with contextlib.suppress(ValueError):
            written = event.part or event.info
            ids, table = msgspec.json.decode(written, type=_Ids), "part" if event.part else "message"
            if (ids.message or ids.id) in removed:
                key = f"{table}/{ids.id}"
                found[key] = row(table, key, {"id": ids.id, "removed": True, "data": _embedded(bytes(written))})
    return found.values()


def _events(database: sqlite3.Connection, session: str, types: str) -> Iterator[_Event]:
    query = "SELECT data FROM event WHERE aggregate_id = ? AND type GLOB ? ORDER BY seq"
    for (data,) in database.execute(query, (session, types)):
        with contextlib.suppress(ValueError, TypeError, RecursionError):
            yield msgspec.json.decode(data, type=_Event)


def _embedded(data: Any) -> object:
    """Returns a column for the row's line: JSON unquoted, which masking reads best, and the rest as a string."""
    text = data.decode(errors="replace") if isinstance(data, bytes) else str(data)
    try:
        return msgspec.Raw(msgspec.json.format(text, indent=-1))
    except (ValueError, RecursionError):
        return text


RUNTIME = OpenCode()
