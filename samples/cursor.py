"""Builds Cursor's database and transcripts, and changes them in the ways that Cursor does."""

import itertools
import json
import sqlite3
import uuid
from datetime import UTC, datetime

CWD = "/home/dev/shop"
MODEL = "claude-4.5-sonnet"
START = 1_772_442_000_000
SCHEMA = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = OFF;
CREATE TABLE IF NOT EXISTS ItemTable (key TEXT UNIQUE ON CONFLICT REPLACE, value BLOB);
CREATE TABLE IF NOT EXISTS cursorDiskKV (key TEXT UNIQUE ON CONFLICT REPLACE, value BLOB);
"""


def tool(name, arguments, result, status="completed", **fields):
    data = {"toolCallId": f"tool_{uuid.uuid4()}", "name": name, "rawArgs": json.dumps(arguments), "status": status}
    return {"toolFormerData": data | {"result": json.dumps(result)} | fields}


class Database:
    def __init__(self, user_home):
        self.user_folder = user_home / ".config" / "Cursor" / "User"
        self.path = self.user_folder / "globalStorage" / "state.vscdb"
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.connection = sqlite3.connect(self.path, isolation_level=None, timeout=0)
        self.connection.executescript(SCHEMA)
        self.execute, self.chats = self.connection.execute, {}
        self._clock = itertools.count(START + 1000, 1000)

    def close(self):
        self.connection.close()

    def put(self, key, value):
        self.execute("INSERT INTO cursorDiskKV VALUES (?, ?)", (key, json.dumps(value)))

    def start(self, cwd=CWD, name="Cart work", **fields):
        chat = str(uuid.uuid4())
        self.chats[chat] = {"_v": 16, "composerId": chat, "name": name, "createdAt": START, "lastUpdatedAt": START}
        self.chats[chat] |= {"workspaceIdentifier": {"uri": {"fsPath": cwd}}} if cwd else {}
        self.update(chat, fullConversationHeadersOnly=[], modelConfig={"modelName": MODEL}, **fields)
        return chat

    def update(self, chat, **fields):
        self.chats[chat] |= fields
        self.put(f"composerData:{chat}", self.chats[chat])

    def add(self, chat, kind, *messages):
        """Returns the key of the last message."""
        for message in messages:
            header = {"bubbleId": str(uuid.uuid4()), "type": kind}
            created = datetime.fromtimestamp(next(self._clock) / 1000, UTC).isoformat()
            usual = {"text": "", "createdAt": created, "tokenCount": {"inputTokens": 0, "outputTokens": 0}}
            self.put(key := f"bubbleId:{chat}:{header['bubbleId']}", header | usual | message)
            self.chats[chat]["fullConversationHeadersOnly"].append(header)
        self.update(chat)
        return key

    def talk(self, chat, question, answer, *work):
        self.add(chat, 1, {"text": question})
        return self.add(chat, 2, *work, {"text": answer})

    def rewind(self, chat, keep):
        self.update(chat, fullConversationHeadersOnly=self.chats[chat]["fullConversationHeadersOnly"][:keep])


class Transcript:
    def __init__(self, chat=None, cwd=CWD, parent=None):
        self.id, self.cwd, self.parent, self.lines = chat or str(uuid.uuid4()), cwd, parent, []

    def talk(self, question, answer, *tools):
        """Each tool is a name and its arguments."""
        said = (
            f"<timestamp>Monday, Mar 2, 2026, 2:30 PM (UTC+5:30)</timestamp>\n<user_query>\n{question}\n</user_query>"
        )
        self._add("user", said)
        if tools:
            self._add("assistant", "[REDACTED]", *({"type": "tool_use", "name": it[0], "input": it[1]} for it in tools))
        self._add("assistant", f"{answer}\n\n[REDACTED]")
        self.lines.append({"type": "turn_ended", "status": "success"})
        return self

    def _add(self, role, text, *parts):
        self.lines.append({"role": role, "message": {"content": [{"type": "text", "text": text}, *parts]}})

    @property
    def data(self):
        return "".join(f"{json.dumps(it)}\n" for it in self.lines).encode()

    def write(self, user_home, trusted=True):
        project = user_home / ".cursor" / "projects" / self.cwd.strip("/").replace("/", "-")
        folder = project / "agent-transcripts" / (f"{self.parent}/subagents" if self.parent else self.id)
        folder.mkdir(parents=True, exist_ok=True)
        if trusted:
            (project / ".workspace-trusted").write_text(json.dumps({"workspacePath": self.cwd}))
        (folder / f"{self.id}.jsonl").write_bytes(self.data)
