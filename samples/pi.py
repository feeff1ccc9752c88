"""Builds a session of Pi."""

import copy
import json
import uuid
from datetime import UTC, datetime

CWD = "/home/dev/shop"
MODEL = "claude-sonnet-4-5"


def tool(name, arguments, output="", failed=False):
    return {"type": "toolCall", "id": f"call_{uuid.uuid4().hex}", "name": name, "arguments": arguments}, output, failed


def tokens(taken=100, given=10):
    return {"input": taken, "output": given, "cacheRead": 0, "cacheWrite": 0}


class Session:
    def __init__(self, cwd=CWD, start=1_772_442_000_000, **header):
        self.id, self.cwd, self.leaf, self.now = str(uuid.uuid4()), cwd, None, start
        self.name = f"2026-03-02T09-00-00-000Z_{self.id}"
        self.lines = [{"type": "session", "version": 3, "id": self.id, "timestamp": self._tick(), "cwd": cwd} | header]

    def _tick(self):
        self.now += 1000
        return datetime.fromtimestamp(self.now / 1000, UTC).isoformat()

    def add(self, kind, **fields):
        entry = {"type": kind, "id": uuid.uuid4().hex[:8], "parentId": self.leaf, "timestamp": self._tick()}
        self.lines.append(entry | fields)
        self.leaf = entry["id"]
        return self.leaf

    def message(self, role, **fields):
        return self.add("message", message={"role": role, "timestamp": self.now + 1000} | fields)

    def call(self, *tools, say=None, **fields):
        content = [{"type": "text", "text": say}] * bool(say) + [request for request, *_ in tools]
        self.message(
            "assistant", **{"content": content, "model": MODEL, "usage": tokens(), "stopReason": "stop"} | fields
        )
        for request, output, failed in tools:
            self.message(
                "toolResult", toolCallId=request["id"], content=[{"type": "text", "text": output}], isError=failed
            )
        return self.leaf

    def talk(self, question, answer):
        self.message("user", content=question)
        return self.call(say=answer)

    def fork(self):
        fork = Session(self.cwd, self.now + 60_000, parentSession=f"/home/dev/.pi/agent/sessions/p/{self.name}.jsonl")
        fork.lines, fork.leaf = fork.lines + copy.deepcopy(self.lines[1:]), self.leaf
        return fork

    @property
    def data(self):
        return "".join(f"{json.dumps(it)}\n" for it in self.lines).encode()

    def write(self, user_home):
        path = user_home / ".pi" / "agent" / "sessions" / f"-{self.cwd.replace('/', '-')}--" / f"{self.name}.jsonl"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(self.data)
