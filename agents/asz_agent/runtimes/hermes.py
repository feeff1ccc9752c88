"""Hermes Agent keeps all sessions of a profile in one SQLite database, and changes and deletes rows in it.

Each session is one source. Hermes adds columns without raising its schema version, so none is taken for granted.
"""

import os
import sqlite3
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from asz_agent.privacy.fields import COUNT, NAME, TEXT, fields, text
from asz_agent.runtimes.base import Row, RowSource, Runtime
from asz_agent.runtimes.rows import checksum, columns_of, folder_in, row, select, signs_of_change

# Hermes edits only recent messages in place. Comparing all of them after each change would read gigabytes.
_RECENT_MESSAGES = 500
_USAGE = "session_model_usage"

_ERROR = text(
    r"BLOCKED: (?:User denied|([\w ]{1,20}) (?:denied by user|flagged|timed out))|BLOCKED(?: \(hardline\)| by )",
    r"Write denied: ",
)
# One column holds prompts, replies, summaries and the results of tools. A list of parts is JSON after a prefix.
_CONTENT = text(
    r"\[CONTEXT COMPACTION|\[CONTEXT SUMMARY]:|\[PRIOR CONTEXT([^\n\]]*)]|Error executing tool|\x00json:",
    r"\[Your active task list was preserved|You've reached the maximum number of tool-calling iterations",
    r"You just executed tool calls but returned an empty response|\[(?:System|IMPORTANT: MCP servers)\b([^\]]*)]\s*$",
    r"\[(?:IMPORTANT|SYSTEM): Background process|\[ASYNC DELEGATION|\[Continuing toward your standing goal",
    markers=(r"--- END OF CONTEXT SUMMARY([^\n]*)---", r"\[END OF PRIOR CONTEXT([^\n\]]*)]"),
    json=fields(exit_code=COUNT, success=COUNT, error=_ERROR),
)
_CONTENT.json.keys["text"] = _CONTENT  # type: ignore[union-attr]
_CALL = fields("name", arguments=TEXT)
_COLUMNS = fields(
    "id parent_session_id role timestamp tool_call_id tool_name active compacted observed display_kind "
    "_compressed_summary model source session_source end_reason archived started_at ended_at last_seen task "
    "billing_provider api_call_count input_tokens output_tokens cache_read_tokens cache_write_tokens "
    "reasoning_tokens",
    cwd=NAME,
    git_repo_root=NAME,
    git_branch=NAME,
    model_config=text(json=fields("_branched_from _delegate_from _reset_from")),
    tool_calls=text(json=fields("id call_id", function=_CALL, **_CALL.keys)),
    content=_CONTENT,
    reasoning=TEXT,
    reasoning_content=TEXT,
    reasoning_details=text(json=fields(text=TEXT)),
    prompt=TEXT,
)


class Hermes(Runtime):
    name = "hermes"
    home_variable = "HERMES_HOME"
    default_home = os.path.expandvars(r"%LOCALAPPDATA%\hermes") if sys.platform == "win32" else "~/.hermes"
    fields = fields("table key", row=_COLUMNS)

    def databases(self, home: Path) -> Iterable[Path]:
        return [home / "state.db", *sorted(home.glob("profiles/*/state.db"))]

    def row_sources(self, database: sqlite3.Connection) -> Iterator[RowSource]:
        changes = _changes(database)
        columns = columns_of(database, "sessions")
        if "id" not in columns:
            return
        # The prompt is long, and a change of it comes with a message.
        listed = ", ".join(_quoted(column) for column in columns if column != "system_prompt")
        for session in select(database, f"SELECT {listed} FROM sessions"):
            if (session_id := session["id"]) not in (None, ""):
                version = checksum([*session.values(), *changes[session_id]])
                project, repository = folder_in(session, "cwd"), folder_in(session, "git_repo_root")
                modified_ms = _modified_ms(session)
                yield RowSource("session", str(session_id), version, project, modified_ms, repository=repository)

    def rows(self, database: sqlite3.Connection, source: RowSource) -> Iterator[Row]:
        for session in select(database, "SELECT * FROM sessions WHERE id = ?", source.name):
            # The prompt is a separate row, because the session's row changes with every message.
            prompt = session.pop("system_prompt", None) or _stored_prompt(database, session)
            yield row("sessions", "session", session)
            if prompt:
                yield row("system_prompts", "prompt", {"prompt": prompt})
        for table in (_USAGE, "messages"):
            if "session_id" in columns_of(database, table):
                query = f"SELECT rowid AS asz_rowid, * FROM {table} WHERE session_id = ? ORDER BY rowid"
                for found in select(database, query, source.name):
                    key = f"{table}/{found.pop('asz_rowid')}"
                    # Without its nulls, a row stays the same when a column is added.
                    yield row(table, key, {column: value for column, value in found.items() if value is not None})


def _changes(database: sqlite3.Connection) -> defaultdict[object, list[object]]:
    """Returns, by session, values that change when its messages or usage do. The first query needs only an index."""
    queries = []
    if "session_id" in (columns := columns_of(database, "messages")):
        live = "total(rowid * active)" if "active" in columns else "0"
        queries += [
            f"SELECT session_id, count(*), max(rowid), {live} FROM messages GROUP BY session_id",
            f"SELECT session_id, * FROM messages ORDER BY rowid DESC LIMIT {_RECENT_MESSAGES}",
        ]
    if "session_id" in columns_of(database, _USAGE):
        queries.append(f"SELECT session_id, * FROM {_USAGE}")
    return signs_of_change(database, queries)


def _stored_prompt(database: sqlite3.Connection, session: dict[str, Any]) -> object:
    if not {"hash", "prompt"} <= set(columns_of(database, "system_prompts")):
        return None
    query = "SELECT prompt FROM system_prompts WHERE hash = ?"
    return next((found["prompt"] for found in select(database, query, session.get("system_prompt_hash"))), None)


def _modified_ms(session: dict[str, Any]) -> int:
    times = (session.get(column) for column in ("started_at", "ended_at", "last_activity_at"))
    return round(1000 * max((time for time in times if isinstance(time, int | float) and 0 < time < 1e11), default=0))


def _quoted(column: str) -> str:
    return '"' + column.replace('"', '""') + '"'


RUNTIME = Hermes()
