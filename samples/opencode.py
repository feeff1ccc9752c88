"""Builds an opencode.db, and changes it in the ways that OpenCode does."""

import itertools
import json
import sqlite3
import uuid
from datetime import UTC, datetime

MODEL = "claude-sonnet-4-5"
CWD = "/home/dev/shop"
SCHEMA = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = OFF;
CREATE TABLE session (
    id TEXT PRIMARY KEY, parent_id TEXT, directory TEXT, title TEXT, share_url TEXT, revert TEXT,
    time_created INTEGER, time_updated INTEGER, project_id TEXT);
CREATE TABLE message (id TEXT PRIMARY KEY, session_id TEXT, time_created INTEGER, time_updated INTEGER, data TEXT);
CREATE TABLE part (id TEXT PRIMARY KEY, session_id TEXT, message_id TEXT, time_updated INTEGER, data TEXT);
CREATE TABLE event (aggregate_id TEXT, seq INTEGER PRIMARY KEY, type TEXT, data TEXT);
CREATE TABLE session_message (
    id TEXT PRIMARY KEY, session_id TEXT, type TEXT, seq INTEGER, time_updated INTEGER, data TEXT);
CREATE TABLE credential (value TEXT);
"""


def text(words, **fields):
    return {"type": "text", "text": words} | fields


def tool(name, arguments, output="", status="completed", **metadata):
    state = {"status": status, "input": arguments, "error" if status == "error" else "output": output}
    return {"type": "tool", "tool": name, "state": state | {"metadata": metadata}}


def tool_v2(name, arguments, output="", error=None, **metadata):
    state = {"status": "error" if error else "completed", "input": arguments, "metadata": metadata}
    state |= {"error": error} if error else {"content": [text(output)]}
    return {"type": "tool", "id": f"call_{uuid.uuid4().hex}", "name": name, "state": state}


class Database:
    def __init__(self, user_home, start=datetime(2026, 3, 2, 9, tzinfo=UTC)):
        self.folder = user_home / ".local" / "share" / "opencode"
        self.folder.mkdir(parents=True, exist_ok=True)
        self.connection = sqlite3.connect(self.folder / "opencode.db", isolation_level=None, timeout=0)
        self.connection.executescript(SCHEMA)
        self.execute = self.connection.execute
        self._clock = itertools.count(int(start.timestamp()) * 1000, 1000)

    def close(self):
        self.connection.close()

    def start(self, session, title="Cart work", cwd=CWD, parent=None):
        values = (session, parent, cwd, title, next(self._clock))
        self.execute("INSERT INTO session VALUES (?, ?, ?, ?, NULL, NULL, ?5, ?5, 'p')", values)

    def ask(self, session, *parts):
        return self.message(session, {"role": "user"}, [text(it) if isinstance(it, str) else it for it in parts])

    def call(self, session, *parts, usage=(100, 10), **fields):
        tokens = {"total": sum(usage), "input": usage[0], "output": max(0, usage[1] - 2), "reasoning": min(2, usage[1])}
        return self.message(session, {"role": "assistant", "modelID": MODEL, "tokens": tokens} | fields, parts)

    def talk(self, session, question, answer):
        return [self.ask(session, question), self.call(session, text(answer))]

    def message(self, session, data, parts):
        now = next(self._clock)
        name, data = f"msg_{now}", {"time": {"created": now, "completed": now + 500}} | data
        values = (name, session, data["time"]["created"], now, json.dumps(data))
        self.execute("INSERT INTO message VALUES (?, ?, ?, ?, ?)", values)
        self._log(session, "message.updated.1", info=data | {"id": name})
        for number, part in enumerate(parts):
            self.put_part(session, name, number, part)
        return name

    def message_v2(self, session, kind, name=None, **data):
        now = next(self._clock)
        name, data = name or f"msg_{now}", {"time": {"created": now, "completed": now + 500}} | data
        self.execute(
            "REPLACE INTO session_message VALUES (?, ?, ?, ?4, ?4, ?)", (name, session, kind, now, json.dumps(data))
        )
        return name

    def call_v2(self, session, *content, **fields):
        usual = {"model": {"id": MODEL}, "tokens": {"input": 100, "output": 8, "reasoning": 2}, "content": content}
        return self.message_v2(session, "assistant", **usual | fields)

    def put_part(self, session, message, number, part):
        name = f"prt_{message}_{number}"
        values = (name, session, message, next(self._clock), json.dumps(part))
        self.execute("REPLACE INTO part VALUES (?, ?, ?, ?, ?)", values)
        self._log(session, "message.part.updated.1", part=part | {"id": name, "messageID": message})

    def undo(self, session, messages):
        for message in messages:
            self.execute("DELETE FROM message WHERE id = ?", (message,))
            self.execute("DELETE FROM part WHERE message_id = ?", (message,))
            self._log(session, "message.removed.1", messageID=message)

    def fork(self, session, name):
        self.start(name, "Cart work (fork #1)")
        for message, data in self.execute("SELECT id, data FROM message WHERE session_id = ?", (session,)).fetchall():
            parts = self.execute("SELECT data FROM part WHERE message_id = ? ORDER BY id", (message,)).fetchall()
            self.message(name, json.loads(data), [json.loads(part) for (part,) in parts])

    def write_files(self):
        """The same objects as versions up to 1.1 keep them."""
        files = {}
        for name, parent, cwd, title, time in self.execute(
            "SELECT id, parent_id, directory, title, time_created FROM session"
        ):
            files[f"session/p/{name}"] = {
                "projectID": "p",
                "parentID": parent,
                "directory": cwd,
                "title": title,
                "time": {"created": time},
            }
        for name, session, data in self.execute("SELECT id, session_id, data FROM message"):
            files[f"message/{session}/{name}"] = {"sessionID": session} | json.loads(data)
        for name, session, message, data in self.execute("SELECT id, session_id, message_id, data FROM part"):
            files[f"part/{message}/{name}"] = {"sessionID": session, "messageID": message} | json.loads(data)
        for name, value in files.items():
            path = self.folder / "storage" / f"{name}.json"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(json.dumps({"id": path.stem} | value, indent=2))

    def _log(self, session, kind, **data):
        self.execute("INSERT INTO event VALUES (?, NULL, ?, ?)", (session, kind, json.dumps(data)))
