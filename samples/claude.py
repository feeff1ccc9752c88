"""Builds Claude Code's files as the client writes them.

    session = Session(cwd="/home/dev/shop")
    session.prompt("What does the cart do?")
    session.tool("Read", {"file_path": "cart.py"}, "def total(): ...")
    with session.agent("Check the tax.") as child:
        child.reply("The tax is right.")
    session.reply("It sums the prices.", thinking="Keep it short.")
    session.write(config_folder / "projects")  # Call it again later to append what is new.

Ids follow from the session id. Each line is a second later than the one before. Every model call uses `USAGE`.
"""

import contextlib
import copy
import hashlib
import itertools
import json
import re
import uuid
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

START = datetime(2026, 3, 2, 9, 0, tzinfo=UTC)
MODEL = "claude-sonnet-4-5-20250929"
USAGE = {"input_tokens": 10, "output_tokens": 20, "cache_read_input_tokens": 300, "cache_creation_input_tokens": 40}
PIXEL = "R0lGODlhAQABAAAAACwAAAAAAQABAAACAkwBADs="
IMAGE = {"type": "image", "source": {"type": "base64", "media_type": "image/gif", "data": PIXEL}}

_session_numbers = itertools.count(1)


class File(NamedTuple):
    path: str  # Below `projects/`.
    kind: str  # `kind` and `name` are those of its source key.
    name: str
    data: bytes


def text(words):
    return {"type": "text", "text": words}


def encode(lines):
    """A line that is already bytes stays as it is."""
    return b"".join((line if isinstance(line, bytes) else _json(line)) + b"\n" for line in lines)


def _json(value):
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode(errors="backslashreplace")


class Stream:
    """A main transcript or a child's. Methods return the line that they wrote, unless they say otherwise."""

    def __init__(self, session, agent_id=None, run=None):
        self.session, self.agent_id, self.run = session, agent_id, run
        self.lines = []
        self.leaf = None  # The parent of the next line. Set it back to rewind.
        self.sidecar = None
        self.tool_id = None  # Of the call that started it.

    def add(self, type, **fields):
        """Any conversation line, chained to the one before."""
        session = self.session
        line = {
            "parentUuid": self.leaf,
            "isSidechain": self is not session,
            **({"agentId": self.agent_id} if self.agent_id else {}),
            "type": type,
            "uuid": str(uuid.UUID(session.new_id(32), version=4)),
            "timestamp": session.tick(),
            "cwd": session.cwd,
            "sessionId": session.id,
            "version": session.version,
            "gitBranch": session.git_branch,
            **fields,
        }
        self.lines.append(line)
        self.leaf = line["uuid"]
        return line

    def note(self, type, **fields):
        """A line outside the conversation, such as a title."""
        self.lines.append({"type": type, "sessionId": self.session.id, **fields})
        return self.lines[-1]

    def prompt(self, content, **fields):
        """`content` is a string or a list of blocks."""
        return self.add("user", message={"role": "user", "content": content}, **fields)

    def call(self, *blocks, model=MODEL, usage=USAGE, id=None, **fields):
        """One model call, a line for each block. Returns the lines."""
        message = {"id": id or f"msg_01{self.session.new_id()}", "role": "assistant", "model": model, "usage": usage}
        fields = {"requestId": f"req_01{self.session.new_id()}", **fields}
        return [self.add("assistant", message={**message, "content": [block]}, **fields) for block in blocks]

    def reply(self, words, thinking=None, **options):
        thought = [{"type": "thinking", "thinking": thinking, "signature": "c2ln"}] if thinking else []
        return self.call(*thought, text(words), **options)[-1]

    def tool_use(self, name, arguments):
        """A block for `call`."""
        return {"type": "tool_use", "id": f"toolu_01{self.session.new_id()}", "name": name, "input": arguments}

    def request(self, name, arguments, **options):
        """A model call that asks for a tool. Returns the tool's id."""
        block = self.tool_use(name, arguments)
        self.call(block, **options)
        return block["id"]

    def result(self, tool_id, content, /, error=False, **report):
        """`report` becomes `toolUseResult`."""
        block = {"type": "tool_result", "tool_use_id": tool_id, "content": content, "is_error": error}
        return self.prompt([block], **({"toolUseResult": report} if report else {}))

    def tool(self, name, arguments, content="", error=False, **options):
        """A request and its result. Returns the tool's id."""
        tool_id = self.request(name, arguments, **options)
        self.result(tool_id, content, error)
        return tool_id

    def spill(self, command, output):
        """A shell command whose output went into a file of its own. Returns the tool's id."""
        name = f"b{self.session.new_id(8)}.txt"
        path = f"/home/dev/.claude/projects/{self.session.slug}/{self.session.id}/tool-results/{name}"
        tool_id = self.request("Bash", {"command": command})
        preview = f"<persisted-output>\nFull output saved to: {path}\n\n{output[:20]}\n</persisted-output>"
        self.result(tool_id, preview, persistedOutputPath=path)
        self.session.document("tool-result", name, f"tool-results/{name}", output.encode())
        return tool_id

    def attach(self, type, **fields):
        return self.add("attachment", attachment={"type": type, **fields})

    def interrupt(self):
        return self.prompt([text("[Request interrupted by user]")])

    def api_error(self, message="API Error: 500"):
        """The message that the client writes when it gives up."""
        return self.reply(message, model="<synthetic>", usage=dict.fromkeys(USAGE, 0), isApiErrorMessage=True)

    def command(self, name, output="", arguments=""):
        """A local command, such as "/usage"."""
        self.prompt("<local-command-caveat>Run locally.</local-command-caveat>", isMeta=True)
        line = self.prompt(
            f"<command-name>{name}</command-name>\n<command-message>{name[1:]}</command-message>\n"
            f"<command-args>{arguments}</command-args>"
        )
        self.prompt(f"<local-command-stdout>{output}</local-command-stdout>")
        return line

    def compact(self, summary="The story so far.", trigger="auto"):
        boundary = self.add(
            "system",
            subtype="compact_boundary",
            content="Conversation compacted",
            parentUuid=None,
            logicalParentUuid=self.leaf,
            compactMetadata={"trigger": trigger, "preTokens": 150_000},
        )
        self.prompt(summary, isCompactSummary=True)
        if trigger == "manual":
            self.command("/compact", "Compacted")
        return boundary

    @contextlib.contextmanager
    def agent(self, task, description="Helper", role="general-purpose", background=False):
        """Yields a child that has been given `task`. Its result, or its notification, is written afterwards."""
        child = self.session.child()
        child.tool_id = self.request("Agent", {"description": description, "prompt": task, "subagent_type": role})
        child.sidecar = {"agentType": role, "description": description, "toolUseId": child.tool_id}
        if background:
            self.result(child.tool_id, "Launched.", status="async_launched", agentId=child.agent_id)
        child.prompt(task)
        yield child
        if background:
            self.notify(child.agent_id, child.tool_id, child.last_reply())
        else:
            self.result(child.tool_id, [text(child.last_reply())], status="completed", agentId=child.agent_id)

    def report_progress(self, child):
        """Repeats the child's lines so far, as early 2.1 versions do."""
        for line in child.lines:
            embedded = {key: line[key] for key in ("type", "message", "uuid", "timestamp")}
            data = {"type": "agent_progress", "agentId": child.agent_id, "message": embedded}
            self.add("progress", data=data, parentToolUseID=child.tool_id)

    def notify(self, task_id, tool_id, result="Done."):
        return self.prompt(
            f"<task-notification>\n<task-id>{task_id}</task-id>\n<tool-use-id>{tool_id}</tool-use-id>\n"
            f"<status>completed</status>\n<result>{result}</result>\n</task-notification>",
            origin={"kind": "task-notification"},
        )

    def last_reply(self):
        calls = [line for line in self.lines if isinstance(line, dict) and line["type"] == "assistant"]
        return next((b["text"] for line in reversed(calls) for b in line["message"]["content"] if "text" in b), "")


class Session(Stream):
    def __init__(self, id=None, cwd="/home/dev/shop", start=START, version="2.1.358", git_branch="main"):
        super().__init__(self)
        self.id = id or str(uuid.UUID(int=next(_session_numbers), version=4))
        self.cwd, self.now, self.version, self.git_branch = cwd, start, version, git_branch
        self.slug = re.sub(r"[^A-Za-z0-9]", "-", cwd)
        self.children = []
        self.documents = {}
        self._numbers = itertools.count()

    def new_id(self, length=22):
        return hashlib.sha256(f"{self.id}/{next(self._numbers)}".encode()).hexdigest()[:length]

    def tick(self):
        self.wait(seconds=1)
        return self.now.isoformat(timespec="milliseconds").replace("+00:00", "Z")

    def wait(self, **duration):
        self.now += timedelta(**duration)

    def talk(self, question, answer="Done.", **options):
        """A prompt and its reply. Returns the session, so that talks can be chained."""
        self.prompt(question)
        self.reply(answer, **options)
        return self

    def title(self, title):
        return self.note("custom-title", customTitle=title)

    def child(self, agent_id=None, run=None):
        """An empty child that nothing points at."""
        self.children.append(Stream(self, agent_id or f"a{self.new_id(16)}", run))
        return self.children[-1]

    def document(self, kind, name, path, data):
        """Adds or rewrites a file in the session's folder."""
        source = f"{self.id}/{name}" if name else self.id
        self.documents[path] = File(f"{self.slug}/{self.id}/{path}", kind, source, data)

    def workflow(self, tasks, name="review"):
        """A whole workflow run, with a child for each {task: answer}. Returns the children."""
        run, script = f"wf_{self.new_id(8)}", "\n".join(f"await agent({task!r})" for task in tasks)
        script_name, task_id = f"{name}-{run}.js", f"w{self.new_id(8)}"
        tool_id = self.request("Workflow", {"script": script})
        self.result(tool_id, "Launched.", status="async_launched", taskId=task_id, runId=run, scriptPath=script_name)
        children, journal = [self.child(run=run) for _ in tasks], [{"type": "launched"}]
        for child, (task, answer) in zip(children, tasks.items(), strict=True):
            child.sidecar = {"agentType": "workflow-subagent", "description": task}
            child.prompt(task)
            child.reply(answer)
            journal.append({"type": "started", "agentId": child.agent_id, "label": task})
            journal.append({"type": "result", "agentId": child.agent_id, "result": answer})
        manifest = {"runId": run, "workflowName": name, "status": "completed", "result": list(tasks.values())}
        self.document("journal", run, f"subagents/workflows/{run}/journal.jsonl", encode(journal))
        self.document("manifest", run, f"workflows/{run}.json", _json(manifest))
        self.document("script", script_name, f"workflows/scripts/{script_name}", script.encode())
        self.notify(task_id, tool_id)
        return children

    def fork(self, id=None):
        """The session that `--fork-session` starts."""
        fork = self._copy(id)
        for line in fork.lines:
            if line["type"] == "assistant":
                line.setdefault("requestSessionId", self.id)
        fork.lines.insert(0, {"type": "queue-operation", "operation": "dequeue", "timestamp": fork.tick()})
        return fork

    def branch(self, id=None):
        """The session that `/branch` starts."""
        branch = self._copy(id)
        for line in branch.lines:
            line["forkedFrom"] = {"sessionId": self.id, "messageUuid": line["uuid"]}
        return branch

    def old_resume(self, id=None):
        """The session that `--resume` started in 1.0.51: the same calls, with new line ids and times."""
        resumed = self._next(id, version="1.0.51")
        now = resumed.tick()
        for line in self._copy(resumed.id).lines:
            if isinstance(content := line.get("message", {}).get("content"), str):
                line["message"]["content"] = [text(content)]
            resumed.add(line["type"], message=line.get("message"), timestamp=now)
        return resumed

    def clear(self, id=None):
        """The session that `/clear` starts in the terminal."""
        cleared = self._next(id, self.version)
        first = next((line["session_id"] for line in self.lines if "session_id" in line), self.id)
        cleared.command("/clear")["session_id"] = first
        return cleared

    def _next(self, id, version):
        return Session(id, self.cwd, self.now + timedelta(minutes=1), version, self.git_branch)

    def _copy(self, id):
        other = self._next(id, self.version)
        other.lines = [{**copy.deepcopy(line), "sessionId": other.id} for line in self.lines if "uuid" in line]
        other.leaf = self.leaf
        return other

    def files(self):
        """Every file of the session, the main transcript first."""
        files = [File(f"{self.slug}/{self.id}.jsonl", "transcript", self.id, encode(self.lines))]
        for child in self.children:
            folder = f"subagents/workflows/{child.run}" if child.run else "subagents"
            stem = f"{self.slug}/{self.id}/{folder}/agent-{child.agent_id}"
            name = "/".join(filter(None, [self.id, child.run, child.agent_id]))
            files.append(File(f"{stem}.jsonl", "subagent", name, encode(child.lines)))
            if child.sidecar:
                files.append(File(f"{stem}.meta.json", "sidecar", name, _json(child.sidecar)))
        return [*files, *self.documents.values()]

    def write(self, projects):
        """Brings a `projects` folder up to date, by appending wherever it can. Returns the main transcript's path."""
        files = self.files()
        for file in files:
            path = Path(projects, file.path)
            path.parent.mkdir(parents=True, exist_ok=True)
            held = path.read_bytes() if path.exists() else None
            if held is None or not file.data.startswith(held):
                path.write_bytes(file.data)
            elif held != file.data:
                with path.open("ab") as stream:
                    stream.write(file.data[len(held) :])
        return Path(projects, files[0].path)
