"""Builds Codex rollouts line by line, in the order that each client version writes them."""

import copy
import itertools
import json
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

BARE, EARLY, TURNS, CURRENT = VERSIONS = ("0.20.0", "0.47.0", "0.118.0", "0.177.3")
CWD = "/home/ada/garden"
MODEL = "gpt-5.5"
START = datetime(2026, 3, 2, 9, 0, tzinfo=UTC)

_serial = itertools.count(1)


def new_id():
    """A UUID of version 7 that sorts after every earlier one."""
    return f"019c0000-0000-7000-8000-{next(_serial):012x}"


class Tool(NamedTuple):
    """A request and, unless `output` is None, its result."""

    name: str
    arguments: object
    output: object = ""
    exit_code: int | None = None
    events: tuple = ()  # Completed items, written ahead of the output.


def shell(command, output="", exit_code=0):
    return Tool("shell", command, output, exit_code)


def patch(body, output="Success."):
    return Tool("apply_patch", f"*** Begin Patch\n{body}\n*** End Patch\n", output)


def script(source, *output, events=()):
    texts = ("Script completed\nWall time 0.1 seconds\nOutput:\n", *output)
    return Tool("exec", source, [{"type": "input_text", "text": text} for text in texts], events=events)


def printed(output, exit_code=0):
    """A command's result as a script prints it. With no exit code, the command is still running."""
    ending = {"session_id": 7} if exit_code is None else {"exit_code": exit_code}
    return json.dumps({"chunk_id": "1f", **ending, "output": output})


def running(process):
    """The output of a call whose command has not ended."""
    return f"Chunk ID: 1f\nWall time: 1.0 seconds\nProcess running with session ID {process}\nOutput:\n"


def execution(command, output="", exit_code=0, **fields):
    status = "failed" if exit_code else "completed"
    return {
        "type": "CommandExecution",
        "id": f"exec-{new_id()}",
        "command": ["/bin/bash", "-lc", command],
        "status": status,
        "aggregated_output": output,
        "exit_code": exit_code,
        "duration": {"secs": 1, "nanos": 250_000_000},
        **fields,
    }


def counts(whole_input, output, cached=0):
    return {
        "input_tokens": whole_input,
        "cached_input_tokens": cached,
        "output_tokens": output,
        "reasoning_output_tokens": 0,
        "total_tokens": whole_input + output,
    }


class Rollout:
    def __init__(self, version=CURRENT, thread=None, ordinal=0, turn_ids=new_id, **header):
        self.version, self.id = version, thread or new_id()
        self.name = self.id
        self.lines, self.ordinal = [], ordinal
        self.turn = self.info = None
        self._turn_ids, self._calls = turn_ids, 0
        git = {"branch": "seedlings"}
        if version == BARE:
            self.lines.append({"id": self.id, "timestamp": self._now(), "instructions": None, "git": git})
            return
        own = {"id": self.id, "timestamp": self._now(), "cwd": CWD, "cli_version": version, "source": "cli", "git": git}
        self.line("session_meta", own | ({"session_id": self.id} if version == CURRENT else {}) | header)

    @property
    def has_turns(self):
        return self.version in (TURNS, CURRENT)

    @property
    def data(self):
        return b"".join(json.dumps(line).encode() + b"\n" for line in self.lines)

    def write(self, home, folder="sessions/2026/03/02"):
        path = Path(home, folder, f"rollout-2026-03-02T09-00-00-{self.name}.jsonl")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(self.data)
        return path

    def line(self, kind, payload, **extra):
        ordinal = {"ordinal": self.ordinal} if self.version == CURRENT else {}
        self.lines.append({"timestamp": self._now(), **ordinal, "type": kind, "payload": payload, **extra})
        self.ordinal += 1
        return self

    def item(self, kind, metadata=None, **fields):
        if self.version == BARE:
            self.lines.append({"type": kind, **fields})
            return self
        return self.line("response_item", {"type": kind, **fields}, **({"metadata": metadata} if metadata else {}))

    def event(self, kind, /, **fields):
        return self if self.version == BARE else self.line("event_msg", {"type": kind, **fields})

    def completed(self, item):
        return self.event("item_completed", turn_id=self.turn, item=item)

    def message(self, role, text, kind=None, **fields):
        if kind and self.version == CURRENT:
            fields["internal_chat_message_metadata_passthrough"] = {"content_item_kinds": [kind]}
        part = "output_text" if role == "assistant" else "input_text"
        content = [{"type": part, "text": text}] if isinstance(text, str) else text
        return self.item("message", role=role, content=content, **fields)

    def inject(self, text):
        return self.message("user", text, "harness.context")

    def begin(self):
        if self.has_turns:
            self.turn = self._turn_ids()
            self.event("task_started", turn_id=self.turn)
            self._context()
        return self

    def type(self, text):
        self.message("user", text, "user.text")
        if self.version == CURRENT:
            return self.completed({"type": "UserMessage", "content": [{"type": "text", "text": text}]})
        return self.event("user_message", message=text)

    def ask(self, text):
        return self.begin().type(text)

    def call(self, *tools, say=None, think=None, usage=(100, 10)):
        """One model call, and the tools that it asks for."""
        self._before_call()
        named = [(f"call_{self._calls}_{index}", tool) for index, tool in enumerate(tools)]
        if say:
            self._announce(say)
        if self.version == EARLY:
            self._count(usage)
        if think:
            self.item("reasoning", summary=[{"type": "summary_text", "text": think}])
        if say:
            self.message("assistant", say)
        for call_id, tool in named:
            self._request(call_id, tool)
            if not self.has_turns:
                self._result(call_id, tool)
        if self.has_turns:
            self._count(usage) if self.version == TURNS else self.record(usage)
            for call_id, tool in named:
                self._result(call_id, tool)
        if self.version == CURRENT:
            self._count(usage)
        return self

    def finish(self, **fields):
        return self.event("task_complete", turn_id=self.turn, **fields) if self.has_turns else self

    def talk(self, question, answer, usage=(100, 10)):
        return self.ask(question).call(say=answer, usage=usage).finish()

    def abort(self):
        if self.has_turns:
            self.inject("<turn_aborted>\nThe turn was stopped.\n</turn_aborted>")
        return self.event("turn_aborted", turn_id=self.turn, reason="interrupted")

    def resume(self):
        """A new process. Only early versions show it, by counting from zero again."""
        self.info = self.info if self.has_turns else None
        return self

    def compact(self, summary, usage=(900, 30)):
        """Without a summary, it is done by the server."""
        if summary:
            self._before_call()
            if self.version == CURRENT:
                self.repeat_count().message("assistant", summary, metadata={"compaction_output": True})
        if self.version == CURRENT:
            self.record(usage)
        if summary:
            self._count(usage)
        history = [{"type": "message", "role": "user", "content": [{"type": "input_text", "text": "Said before."}]}]
        self.line("compacted", {"message": summary or "", "replacement_history": history})
        if not self.has_turns:
            return self.event("agent_message", message="Compact task completed")
        self._context()
        self.info = (self.info or {}) | {"last_token_usage": counts(0, 0) | {"total_tokens": 512}}
        return self.repeat_count()

    def record(self, usage):
        return self.line("token_usage_record", {"turn_id": self.turn, "model": MODEL, "usage": counts(*usage)})

    def repeat_count(self):
        return self.event("token_count", info=self.info)

    def spawn(self, task, inherit=False, name="helper"):
        """Makes the call that starts a sub-agent, and returns its rollout with the task given."""
        child_id, root = new_id(), self.lines[0]["payload"].get("session_id")
        path = f"/root/{name}" if self.version == CURRENT else None
        spawned = {"parent_thread_id": self.id, "agent_nickname": name, "agent_path": path}
        header = {"source": {"subagent": {"thread_spawn": spawned}}} | ({"session_id": root} if root else {})
        child = Rollout(self.version, child_id, turn_ids=self._turn_ids, **header)
        if inherit:
            child.copy_history(self)
        if self.version == TURNS:
            self.call(Tool("spawn_agent", {"message": task}, json.dumps({"agent_id": child_id})))
            return child.ask(task)
        if inherit:
            child.event("turn_aborted", reason="interrupted")
            child.lines[0]["payload"]["subagent_history_start_ordinal"] = child.ordinal
        started = {"type": "SubAgentActivity", "kind": "started", "agent_thread_id": child_id, "agent_path": path}
        self.call(Tool("spawn_agent", {"message": task}, json.dumps({"task_name": path}), events=(started,)))
        heading = {"type": "input_text", "text": "Message Type: NEW_TASK\nPayload:\n"}
        sealed = {"type": "encrypted_content", "encrypted_content": task}
        return child.begin().item("agent_message", author="/root", recipient=path, content=[heading, sealed])

    def hear_from(self, child, answer):
        if self.version == TURNS:
            report = json.dumps({"agent_path": child.id, "status": {"completed": answer}})
            return self.inject(f"<subagent_notification>\n{report}\n</subagent_notification>")
        path = child.lines[0]["payload"]["source"]["subagent"]["thread_spawn"]["agent_path"]
        text = f"Message Type: FINAL_ANSWER\nPayload:\n{answer}"
        return self.item("agent_message", author=path, content=[{"type": "input_text", "text": text}])

    def fork(self):
        """The current version refers to the parent's history, and earlier ones copy it."""
        if self.version != CURRENT:
            return Rollout(self.version).copy_history(self)
        base = {"thread_id": self.id, "end_ordinal_exclusive": self.ordinal}
        fork = Rollout(CURRENT, ordinal=self.ordinal, forked_from_id=self.id, history_base=base)
        fork.info = self.info
        return fork

    def revert(self, ordinal):
        """The file in which the thread goes on from just before `ordinal`."""
        base = {"thread_id": self.name.rpartition("_")[2], "end_ordinal_exclusive": ordinal}
        reverted = Rollout(CURRENT, self.id, ordinal, history_base=base)
        reverted.name = f"{self.id}_{new_id()}"
        return reverted

    def copy_history(self, parent):
        if self.has_turns:
            self.lines[0]["payload"]["forked_from_id"] = parent.id
        for line in copy.deepcopy(parent.lines):
            self.line(line["type"], line["payload"])
        self.info, self._calls = parent.info, parent._calls
        return self

    def migrated(self):
        """As `codex migrate-rollouts` rewrites it."""
        new = copy.copy(self)
        new.version, new.lines, new.ordinal, made_up = CURRENT, [], 0, None
        for line in copy.deepcopy(self.lines):
            payload = line["payload"]
            kind = {"user_message": "UserMessage", "agent_message": "AgentMessage"}.get(payload.get("type"))
            if kind == "UserMessage" and not self.has_turns:
                if made_up:
                    new.event("task_complete", turn_id=made_up)
                made_up = f"rollout-{new.ordinal}"
                new.event("task_started", turn_id=made_up)
            if kind:
                new.completed({"type": kind, "content": [{"type": "text", "text": payload["message"]}]})
            elif line["type"] != "session_meta" or not new.lines:
                new.line(line["type"], payload)
        if isinstance((header := new.lines[0]["payload"])["source"], dict):
            header["subagent_history_start_ordinal"] = new.ordinal
        return new

    def _now(self):
        return (START + timedelta(seconds=len(self.lines))).isoformat().replace("+00:00", "Z")

    def _context(self):
        self.line("turn_context", {"cwd": CWD, "model": MODEL} | ({"turn_id": self.turn} if self.turn else {}))

    def _before_call(self):
        self._calls += 1
        if self.version == BARE:
            self.lines.append({"record_type": "state"})
        elif self.version != CURRENT:
            if not self.has_turns:
                self._context()
            self.repeat_count()

    def _announce(self, text):
        if self.version == CURRENT:
            self.completed({"type": "AgentMessage", "content": [{"type": "Text", "text": text}]})
        else:
            self.event("agent_message", message=text)

    def _count(self, usage):
        last, before = counts(*usage), (self.info or {}).get("total_token_usage", {})
        total = {name: value + before.get(name, 0) for name, value in last.items()}
        self.info = {"total_token_usage": total, "last_token_usage": last}
        self.repeat_count()

    def _request(self, call_id, tool):
        name, arguments = tool.name, tool.arguments
        if name == "shell" and isinstance(arguments, str):
            name, arguments = (
                ("exec_command", {"cmd": arguments})
                if self.has_turns
                else (name, {"command": ["bash", "-lc", arguments]})
            )
        elif name == "apply_patch" and self.version == BARE:
            name, arguments = "shell", {"command": [name, arguments]}
        if isinstance(arguments, str):
            self.item("custom_tool_call", name=name, input=arguments, call_id=call_id, status="completed")
        else:
            self.item("function_call", name=name, arguments=json.dumps(arguments), call_id=call_id)

    def _result(self, call_id, tool):
        for event in tool.events:
            self.completed({"id": call_id, **event})
        output = tool.output
        if tool.exit_code is not None and not self.has_turns:
            output = json.dumps({"output": output, "metadata": {"exit_code": tool.exit_code, "duration_seconds": 0.5}})
        elif tool.exit_code is not None:
            if self.version == CURRENT:
                self.completed(execution(tool.arguments, output, tool.exit_code, id=call_id))
            echo = f"Command: /bin/bash -lc '{tool.arguments}'\n" if self.version == TURNS else ""
            status = f"Process exited with code {tool.exit_code}"
            output = f"{echo}Chunk ID: 1f\nWall time: 0.5 seconds\n{status}\nOriginal token count: 3\nOutput:\n{output}"
        if output is not None:
            custom = isinstance(tool.arguments, str) and tool.name != "shell" and self.version != BARE
            self.item("custom_tool_call_output" if custom else "function_call_output", call_id=call_id, output=output)
