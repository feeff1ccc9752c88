"""Writes a session's events in the way that Copilot CLI does."""

import copy
import json
import uuid
from datetime import UTC, datetime, timedelta

MODEL = "claude-sonnet-4.5"
CWD = "/home/dev/shop"


def tool(name, arguments, output="", **ending):
    return {"name": name, "arguments": arguments}, {"success": True, "result": {"content": output}} | ending


def _counts(usage):
    return {"inputTokens": usage[0] + 20, "outputTokens": usage[1], "cacheReadTokens": 20}


class Events:
    """Without `metered`, as versions that write usage only when they exit."""

    def __init__(self, cwd=CWD, metered=True, title=None):
        self.id, self.cwd, self.title, self.metered = str(uuid.uuid4()), cwd, title, metered
        self.clock, self.lines, self.agent = datetime(2026, 3, 2, 9, tzinfo=UTC), [], None
        self.add("session.start", sessionId=self.id, selectedModel=MODEL, context={"cwd": cwd, "branch": "main"})

    def add(self, kind, /, **data):
        self.clock += timedelta(seconds=2)
        event = {"type": kind, "data": data, "id": str(uuid.uuid4()), "timestamp": self.clock.isoformat()}
        self.lines.append(event | ({"agentId": self.agent} if self.agent else {}))

    def ask(self, text, **data):
        self.add("user.message", content=text, **data)

    def call(self, *tools, say="", usage=(100, 10)):
        """Returns the ids of the requests. A tool with no ending is left running."""
        ids = [f"call_{len(self.lines)}_{number}" for number in range(len(tools))]
        self.add("assistant.turn_start")
        if self.metered:
            self.add("session.usage_record", usage={"model": MODEL} | _counts(usage))
        requests = [{"toolCallId": it} | request for it, (request, _) in zip(ids, tools, strict=True)]
        self.add("assistant.message", content=say, toolRequests=requests, outputTokens=usage[1])
        for request, (_, ending) in zip(ids, tools, strict=True):
            if ending:
                self.add("tool.execution_complete", toolCallId=request, **ending)
        return ids

    def talk(self, question, answer):
        self.ask(question)
        self.call(say=answer)

    def exit(self, calls, usage):
        self.add("session.shutdown", modelMetrics={MODEL: {"requests": {"count": calls}, "usage": _counts(usage)}})
        self.add("session.resume", context={"cwd": self.cwd})

    def fork(self):
        fork = copy.deepcopy(self)
        fork.id = str(uuid.uuid4())
        fork.add("session.info", infoType="fork", message=f'Forked from "A (b)" ({self.id}) as "B" ({fork.id}).')
        return fork

    @property
    def data(self):
        return "".join(json.dumps(line) + "\n" for line in self.lines).encode()

    def write(self, user_home):
        folder = user_home / ".copilot" / "session-state" / self.id
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "events.jsonl").write_bytes(self.data)
        if self.title:
            (folder / "workspace.yaml").write_text(f"id: {self.id}\ncwd: {self.cwd}\nname: {self.title}\n")
        return folder / "events.jsonl"
