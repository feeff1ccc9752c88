"""Writes a chat in the way that Gemini CLI does: a message again with each change."""

import json
import uuid
from datetime import UTC, datetime, timedelta

MODEL = "gemini-2.5-pro"
CWD = "/home/dev/shop"


def tool(name, args, output="", status="success", **fields):
    response = {"output": output} if status == "success" else {"error": output}
    return {
        "name": name,
        "args": args,
        "status": status,
        "result": [{"functionResponse": {"response": response}}],
    } | fields


class Chat:
    def __init__(self, cwd=CWD, parent=None, start=datetime(2026, 3, 2, 9, tzinfo=UTC)):
        self.id, self.cwd, self.clock = str(uuid.uuid4()), cwd, start
        self.name = f"{parent}/{self.id}.jsonl" if parent else f"session-2026-03-02T09-00-{self.id[:8]}.jsonl"
        self.lines = [{"sessionId": self.id, "startTime": self._now(), "kind": "subagent" if parent else "main"}]

    def message(self, kind, content, **fields):
        self.lines.append(
            {"id": str(uuid.uuid4()), "timestamp": self._now(), "type": kind, "content": content} | fields
        )
        return self.lines[-1]

    def ask(self, text):
        return self.message("user", [{"text": text}])["id"]

    def call(self, *tools, say="", usage=(100, 10)):
        tokens = {"input": usage[0] + 20, "cached": 20, "output": usage[1] - 2, "thoughts": 2}
        message = self.message("gemini", say, model=MODEL, tokens=tokens)
        if calls := [it | {"id": f"call_{len(self.lines)}_{number}"} for number, it in enumerate(tools)]:
            waiting = [{"id": it["id"], "name": it["name"], "args": it["args"], "status": "scheduled"} for it in calls]
            self.lines += [message | {"toolCalls": waiting}, message | {"toolCalls": calls}]
            self.message("user", [part for it in calls for part in it["result"]])

    def talk(self, question, answer):
        asked = self.ask(question)
        self.call(say=answer)
        return asked

    def compact(self, summary, kept):
        replaced = [it["id"] for it in self.messages]
        self.ask(f"<state_snapshot>{summary}</state_snapshot>")
        self.message("gemini", [{"text": "Understood."}])
        self.ask(kept)
        self.lines.append({"$patch": {"removeIds": replaced}})

    def imported(self):
        fork = Chat(self.cwd, start=self.clock)
        fork.message("info", f"Imported session from {self.name}")
        fork.lines += self.messages
        return fork

    @property
    def messages(self):
        return list({line["id"]: line for line in self.lines if "id" in line}.values())

    @property
    def data(self):
        return "".join(json.dumps(line) + "\n" for line in self.lines).encode()

    @property
    def document(self):
        """The form of early versions."""
        return json.dumps(self.lines[0] | {"messages": self.messages}, indent=2).encode()

    def write(self, user_home):
        folder = user_home / ".gemini" / "tmp" / self.cwd.rpartition("/")[2]
        path = folder / "chats" / self.name
        path.parent.mkdir(parents=True, exist_ok=True)
        (folder / ".project_root").write_text(self.cwd)
        path.write_bytes(self.data)
        return path

    def _now(self):
        self.clock += timedelta(seconds=2)
        return self.clock.isoformat()
