"""Builds a state.db, and changes it in the ways that Hermes does."""

import json
import sqlite3
from pathlib import Path

MODEL = "gpt-5.5"
START = 1_772_442_000.0

_COUNTERS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens", "api_call_count")
_COUNTER_COLUMNS = ", ".join(f"{name} INTEGER DEFAULT 0" for name in _COUNTERS)
SCHEMA = f"""
CREATE TABLE sessions (
    id TEXT PRIMARY KEY, source TEXT NOT NULL, started_at REAL NOT NULL, ended_at REAL, end_reason TEXT,
    parent_session_id TEXT, title TEXT, model TEXT, model_config TEXT, system_prompt TEXT, cwd TEXT, git_branch TEXT,
    git_repo_root TEXT, archived INTEGER DEFAULT 0, {_COUNTER_COLUMNS});
CREATE TABLE messages (
    id INTEGER PRIMARY KEY AUTOINCREMENT, session_id TEXT NOT NULL, role TEXT NOT NULL, timestamp REAL NOT NULL,
    content TEXT, tool_calls TEXT, tool_call_id TEXT, tool_name TEXT, reasoning TEXT,
    active INTEGER NOT NULL DEFAULT 1, compacted INTEGER NOT NULL DEFAULT 0);
CREATE INDEX messages_by_session ON messages (session_id, active, timestamp);
CREATE TABLE session_model_usage (
    session_id TEXT, model TEXT, task TEXT, last_seen REAL, {_COUNTER_COLUMNS}, PRIMARY KEY (session_id, model, task));
"""
OLD_SCHEMA = """
CREATE TABLE sessions (id TEXT PRIMARY KEY, source TEXT, started_at REAL, title TEXT);
CREATE TABLE messages (id TEXT PRIMARY KEY, session_id TEXT, role TEXT, content TEXT, timestamp REAL);
"""


def user(content):
    return {"role": "user", "content": content}


def assistant(content=None, *calls, **columns):
    """Each call is (id, name, arguments)."""
    requests = [
        {"id": call_id, "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
        for call_id, name, arguments in calls
    ]
    return {
        "role": "assistant",
        "content": content,
        **({"tool_calls": json.dumps(requests)} if calls else {}),
        **columns,
    }


def result(call_id, content):
    text = content if isinstance(content, str) else json.dumps(content)
    return {"role": "tool", "tool_call_id": call_id, "content": text}


def summary(text, role="user"):
    return {"role": role, "content": f"[CONTEXT COMPACTION] {text}"}


def exchange(question, answer):
    return [user(question), assistant(answer)]


class StateDb:
    """It stays open in WAL mode, as it is while Hermes runs."""

    def __init__(self, home, schema=SCHEMA):
        Path(home).mkdir(parents=True, exist_ok=True)
        self.path = Path(home, "state.db")
        self.connection = sqlite3.connect(self.path)
        self.connection.executescript(f"PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF; {schema}")
        self.now = START

    def close(self):
        self.connection.close()

    def execute(self, statement, *parameters):
        with self.connection:
            self.connection.execute(statement, parameters)

    def start(self, session, **columns):
        self.now += 60
        with self.connection:
            self._insert("sessions", {"id": session, "source": "cli", "started_at": self.now, **columns})

    def update(self, session, **columns):
        assignments = ", ".join(f"{name} = ?" for name in columns)
        self.execute(f"UPDATE sessions SET {assignments} WHERE id = ?", *columns.values(), session)

    def end(self, session, reason):
        self.update(session, ended_at=self.now, end_reason=reason)

    def append(self, session, *messages, pause=10):
        for message in messages:
            self.now += pause
            with self.connection:
                self._insert_message(session, message, self.now)

    def replace(self, session, *messages):
        """As retry, undo and a manual compression do."""
        self._rewrite("DELETE FROM messages WHERE session_id = ?", session, messages)

    def compact(self, session, *messages):
        self._rewrite(
            "UPDATE messages SET active = 0, compacted = 1 WHERE session_id = ? AND active", session, messages
        )

    def rewind(self, session, prompt, active=0):
        """Takes back the last `prompt` and all after it; with `active`, undoes that."""
        since = "SELECT max(id) FROM messages WHERE content = ?"
        self.execute(
            f"UPDATE messages SET active = ? WHERE session_id = ? AND id >= ({since})", active, session, prompt
        )

    def use(self, session, *counts, model=MODEL, task=""):
        """Adds one call's input, output, cache read and cache write tokens."""
        added = ", ".join(f"{name} = {name} + ?" for name in _COUNTERS)
        key = (session, model, task)
        self.execute("INSERT OR IGNORE INTO session_model_usage (session_id, model, task) VALUES (?, ?, ?)", *key)
        where = "session_id = ? AND model = ? AND task = ?"
        self.execute(f"UPDATE session_model_usage SET {added}, last_seen = ? WHERE {where}", *counts, 1, self.now, *key)
        if not task:
            statement = f"UPDATE sessions SET {added}, model = coalesce(model, ?) WHERE id = ?"
            self.execute(statement, *counts, 1, model, session)

    def _rewrite(self, statement, session, messages):
        self.now += 10
        with self.connection:
            self.connection.execute(statement, (session,))
            for index, message in enumerate(messages):
                self._insert_message(session, message, self.now + index * 1e-6)

    def _insert_message(self, session, message, time):
        row = {"session_id": session, "timestamp": time, **message}
        if isinstance(row.get("content"), list | dict):
            row["content"] = "\x00json:" + json.dumps(row["content"])
        self._insert("messages", row)

    def _insert(self, table, row):
        marks = ", ".join("?" * len(row))
        self.connection.execute(f"INSERT INTO {table} ({', '.join(row)}) VALUES ({marks})", tuple(row.values()))
