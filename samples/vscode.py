"""Builds a chat of Copilot in VS Code, saves it as the editor does, and makes its spans."""

import itertools
import json
import os
import uuid
import zlib

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from samples.spans import attributes

CWD = "/home/dev/shop"
MODEL = "claude-sonnet-4.5"
START = 1_772_442_000_000


def workspace(user_folder, cwd):
    storage = user_folder / "workspaceStorage" / f"{zlib.crc32(cwd.encode()):x}"
    storage.mkdir(parents=True, exist_ok=True)
    (storage / "workspace.json").write_text(json.dumps({"folder": f"file://{cwd}"}))
    return storage


def tool(name, arguments, result="", **shown):
    """`shown` goes into the part that the editor displays, which has an id of its own unless it is given one."""
    return {"id": f"call_{uuid.uuid4().hex}", "name": name, "arguments": arguments, "result": result, "shown": shown}


def terminal(command, output, exit_code=0, **shown):
    data = {"commandLine": {"original": command}, "terminalCommandState": {"exitCode": exit_code}}
    return tool("run_in_terminal", {"command": command}, output, toolSpecificData=data, **shown)


def invocation(name, **fields):
    return {"kind": "toolInvocationSerialized", "toolId": name, "toolCallId": str(uuid.uuid4())} | fields


def _tree(text):
    leaves = [{"type": 2, "text": line, "lineBreakBefore": True} for line in text.split("\n")]
    return {"content": [{"value": {"node": {"type": 1, "children": [{"type": 1, "children": leaves}]}}}]}


class Chat:
    def __init__(self, cwd=CWD):
        self.id, self.cwd, self.requests = str(uuid.uuid4()), cwd, []
        self.header = {"version": 3, "sessionId": self.id, "creationDate": START, "inputState": {"inputText": ""}}
        self.changes = [{"kind": 0, "v": self.header | {"requests": []}}]
        self._clock = itertools.count(START + 1000, 10_000)

    @property
    def document(self):
        return self.header | {"requests": self.requests}

    def type(self, draft):
        self.header = self.header | {"inputState": {"inputText": draft}}
        self.changes.append({"kind": 1, "k": ["inputState", "inputText"], "v": draft})

    def ask(self, question, **fields):
        request = {"requestId": f"request_{uuid.uuid4()}", "timestamp": next(self._clock), "response": []}
        request |= {"message": {"text": question}, "modelId": f"copilot/{MODEL}"} | fields
        self.requests.append(dict(request))
        self.changes.append({"kind": 2, "k": ["requests"], "v": [request]})

    def show(self, *parts):
        self.requests[-1]["response"] = [*self.requests[-1]["response"], *parts]
        self.changes.append({"kind": 2, "k": ["requests", len(self.requests) - 1, "response"], "v": parts})

    def set(self, **fields):
        self.requests[-1] |= fields
        path = ["requests", len(self.requests) - 1]
        self.changes += [{"kind": 1, "k": [*path, key], "v": value} for key, value in fields.items()]

    def answer(self, reply, *tools, **metadata):
        """One round for the tools, if there are any, and one for the reply."""
        self.show(*(invocation(it["name"], **it["shown"]) for it in tools), {"value": reply})
        calls = [
            {"id": f"{it['id']}__vscode-1", "name": it["name"], "arguments": json.dumps(it["arguments"])}
            for it in tools
        ]
        rounds = [{"response": "", "toolCalls": calls}] * bool(tools) + [{"response": reply, "toolCalls": []}]
        metadata |= {
            "responseId": str(uuid.uuid4()),
            "toolCallRounds": [it | {"id": str(uuid.uuid4())} for it in rounds],
            "toolCallResults": {f"{it['id']}__vscode-1": _tree(it["result"]) for it in tools},
        }
        result = {"metadata": metadata, "usage": {"promptTokens": 100, "completionTokens": 10}}
        self.set(result=result, modelState={"value": 1, "completedAt": self.requests[-1]["timestamp"] + 5000})

    def talk(self, question, reply, *tools):
        self.ask(question)
        self.answer(reply, *tools)
        return self

    def rewind(self, keep):
        del self.requests[keep:]
        self.changes.append({"kind": 2, "k": ["requests"], "i": keep})

    def compact_log(self):
        self.changes = [json.loads(json.dumps({"kind": 0, "v": self.document}))]

    def write(self, user_home, suffix=".jsonl"):
        folder = workspace(user_home / ".config" / "Code" / "User", self.cwd) / "chatSessions"
        folder.mkdir(exist_ok=True)
        lines = self.changes if suffix == ".jsonl" else [self.document]
        (path := folder / f"{self.id}{suffix}").write_text("".join(f"{json.dumps(it)}\n" for it in lines))
        return path

    def export(self):
        """The spans of the last request, each of whose calls took 1,000 tokens, 900 of them from a cache."""
        request, export = self.requests[-1], ExportTraceServiceRequest()
        group = export.resource_spans.add(resource={"attributes": attributes({"service.name": "copilot-chat"})})
        spans, clock = group.scope_spans.add().spans, itertools.count(request["timestamp"] + 10, 100)
        metadata, own = request["result"]["metadata"], {"copilot_chat.chat_session_id": self.id}

        def add(operation, values, parent=None):
            start, values = next(clock) * 10**6, {"gen_ai.operation.name": operation} | values
            ids = (
                {"trace_id": parent.trace_id, "parent_span_id": parent.span_id}
                if parent
                else {"trace_id": os.urandom(16)}
            )
            times = {"start_time_unix_nano": start, "end_time_unix_nano": start + 50 * 10**6}
            return spans.add(name=operation, span_id=os.urandom(8), attributes=attributes(values), **ids, **times)

        def messages(text):
            return json.dumps([{"parts": [{"type": "text", "content": text}]}])

        root = add("invoke_agent", own | {"gen_ai.input.messages": messages(request["message"]["text"])})
        add("execute_tool", own | {"gen_ai.tool.name": "manage_todo_list", "gen_ai.tool.call.id": ""}, root)
        usage = {"input_tokens": 1000, "output_tokens": 20, "cache_read.input_tokens": 900}
        call = {f"gen_ai.usage.{key}": value for key, value in usage.items()} | {"gen_ai.response.model": MODEL}
        for it in metadata["toolCallRounds"]:
            said = {"gen_ai.response.id": metadata["responseId"], "gen_ai.output.messages": messages(it["response"])}
            add("chat", own | call | said, root)
            for asked in it["toolCalls"]:
                named = {"gen_ai.tool.name": asked["name"], "gen_ai.tool.call.id": asked["id"].partition("__")[0]}
                add("execute_tool", own | named | {"gen_ai.tool.call.arguments": asked["arguments"]}, root)
        add("chat", call | {"copilot_chat.parent_chat_session_id": self.id, "gen_ai.agent.name": "title"})
        return export
