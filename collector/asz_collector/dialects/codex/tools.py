"""Tool requests and their results."""

import posixpath
import re
import shlex
from pathlib import PurePosixPath
from typing import NamedTuple

from msgspec.structs import replace

from asz_assembler.records import Category, Refusal, ToolRequest
from asz_collector.dialects.base import Content, Edit
from asz_collector.dialects.codex.lines import Line
from asz_collector.dialects.kit.decoding import MAX_TOKENS, count, label, signature, values_text
from asz_collector.dialects.kit.loose import (
    Object,
    as_integer,
    as_object,
    as_text,
    embedded_json,
    images_of,
    texts_of,
    todos_of,
)
from asz_collector.dialects.kit.patches import change_of, edits_in
from asz_collector.dialects.kit.refusals import Wording
from asz_collector.dialects.kit.setup import called_by
from asz_collector.dialects.kit.tools import resolved

SPAWN = "spawn_agent"
# Run by the server, so no output follows.
HOSTED = frozenset({"web_search_call", "image_generation_call"})
REQUESTS = HOSTED | {"function_call", "custom_tool_call", "local_shell_call", "tool_search_call"}
OUTPUTS = frozenset({"function_call_output", "custom_tool_call_output", "tool_search_output"})
# Completed items that tell how a tool ran, with the name of that tool.
EXECUTIONS = {"CommandExecution": "exec_command", "FileChange": "apply_patch", "McpToolCall": "mcp"}

_CATEGORIES = {
    **dict.fromkeys(("shell", "shell_command", "exec_command", "local_shell", "container.exec"), Category.SHELL),
    **dict.fromkeys(("view_image", "read_file"), Category.READ),
    **dict.fromkeys(("grep_files", "list_dir"), Category.SEARCH),
    "apply_patch": Category.EDIT,
    "exec": Category.SCRIPT,
    "update_plan": Category.TODO,
    "request_user_input": Category.QUESTION,
    "web_search": Category.WEB,
    SPAWN: Category.AGENT,
}
_SHELLS = frozenset({"sh", "bash", "zsh"})
_APPLIES_PATCH = re.compile(r"(?:cd ([^\n&]+)&& *)?apply_?patch\b")
# A header ends with the line "Output:". Only the command that some versions echo may come before its fields.
_HEADER = re.compile(
    r"(?:Command: .*?\n(?=Chunk ID: ))?"
    r"(?P<fields>(?:(?:Chunk ID|Wall time|Process|Exit code|Original token|Total output|Script)\b[^\n]*\n)+)Output:\n?",
    re.DOTALL,
)
_EXIT_CODE = re.compile(r"^(?:Process exited with code|Exit code:) (-?\d{1,10})$", re.MULTILINE)
_RUNNING = re.compile(r"^(?:Process|Script) running with (session|cell) ID (\w{1,40})", re.MULTILINE)
_POLLS = {"write_stdin": "session", "wait": "cell"}
# How an output begins when the tool never ran, or was stopped.
_FAILURE = re.compile(
    r"apply_patch verification failed|Script failed|(?:execution )?error: |failed (?:in sandbox|to parse function)"
    r"|unsupported (?:custom tool )?call|(?:exec_command|write_stdin) failed|(?:exec command|patch) rejected"
    r"|(?:Wall time: [^\n]*\n)?aborted(?: by user|$)"
    r"|Rejected\(|rejected by user|approval policy is|user (?:rejected|cancelled) MCP"
)
_WORDING = Wording(
    person=r"(?:Wall time: [^\n]*\n)?aborted by user|user (?:rejected|cancelled) MCP|.*?rejected by user",
    rule=r"approval policy is|.*?(?:rejected by user approval settings|blocked by policy|execpolicy forbids"
    r"|rejected due to unacceptable risk)|(?:exec command|patch) rejected: ",
)


class Request(NamedTuple):
    name: str
    category: Category
    arguments: object
    command: str | None = None
    edits: tuple[Edit, ...] = ()

    def summary(self, call_id: str, cwd: str | None) -> ToolRequest:
        arguments = as_object(self.arguments)
        paths = [edit.path for edit in self.edits]
        if self.category is Category.READ:
            paths.append(as_text(arguments.get("path") or arguments.get("file_path")))
        folder = posixpath.join(cwd or "", as_text(arguments.get("workdir")))
        # How long to wait for a command, and the reason given for it, differ from one attempt to the next.
        asked = [self.command, folder] if self.category is Category.SHELL and self.command else self.arguments
        return ToolRequest(
            call_id, self.name, self.category, signature(asked), resolved(paths, folder), change_of(self.edits)
        )

    def content(self) -> Content:
        arguments = as_object(self.arguments)
        return Content(
            text=values_text(self.arguments),
            arguments=self.arguments,
            description=as_text(arguments.get("justification") or arguments.get("explanation")) or None,
            command=self.command,
            language="javascript" if self.category is Category.SCRIPT else None,
            edits=self.edits,
            todos=todos_of(arguments.get("plan"), "step") if self.category is Category.TODO else (),
            setup=called_by(self.name, self.arguments),
        )


class Result(NamedTuple):
    text: str
    failed: bool
    exit_code: int | None = None
    duration_ms: int | None = None
    running: str | None = None  # Names the process or script, if it had not ended yet.

    @property
    def refusal(self) -> Refusal | None:
        """Returns the refusal, if any. A command that has an exit code ran, whatever it printed."""
        return _WORDING.refusal(self.text) if self.failed and self.exit_code in (None, -1) else None

    def content(self, parts: object = None) -> Content:
        text = f"Exit code {self.exit_code}\n{self.text}" if self.exit_code else self.text
        return Content(text=text, images=images_of(parts), exit_code=self.exit_code, running=self.running is not None)


def request_in(line: Line) -> Request:
    item = line.payload
    if line.subtype in EXECUTIONS:
        return _executed(line.subtype, item)
    name = label(item.get("name")) or line.subtype.removesuffix("_call")
    arguments = embedded_json(item["arguments"]) if "arguments" in item else item.get("input", item.get("action"))
    fields = as_object(arguments)
    if (namespace := as_text(item.get("namespace"))).startswith("mcp__"):
        return Request(label(f"{namespace.rstrip('_')}__{name}") or name, Category.OTHER, arguments)
    category = _CATEGORIES.get(name, Category.OTHER)
    if category is Category.EDIT:
        return Request(name, category, arguments, edits=edits_in(as_text(fields.get("input", arguments))))
    if category is Category.SCRIPT and isinstance(arguments, str):
        return Request(name, category, arguments, command=arguments)
    if category is Category.SHELL:
        return _shell_request(name, arguments, fields.get("cmd", fields.get("command")))
    return Request(name, Category.OTHER if category is Category.SCRIPT else category, arguments)


def result_in(line: Line) -> Result:
    if line.subtype in EXECUTIONS:
        return _execution_result(line.payload)
    output = line.payload.get("output", line.payload.get("tools"))
    if isinstance(output, dict):
        return Result("\n".join(texts_of(output.get("content"))), output.get("success") is False)
    return result_from("".join(texts_of(output)))


def result_from(text: str) -> Result:
    wrapped = as_object(embedded_json(text))
    if "output" in wrapped and (code := as_integer(as_object(wrapped.get("metadata")).get("exit_code"))) is not None:
        seconds = wrapped["metadata"].get("duration_seconds")
        measured = type(seconds) in (int, float) and 0 < seconds < MAX_TOKENS
        return Result(as_text(wrapped["output"]), code != 0, code, round(seconds * 1000) if measured else None)
    stopped = bool(_FAILURE.match(text))
    if not (header := _HEADER.match(text)):
        return Result(text, stopped)
    code = int(stated[1]) if (stated := _EXIT_CODE.search(header["fields"])) else None
    running = f"{named[1]}/{named[2]}" if (named := _RUNNING.search(header["fields"])) else None
    return Result(text[header.end() :], stopped or bool(code), code, running=running)


def awaited_by(request: Request) -> str | None:
    """Returns the process or script whose further output the request asks for, named as in `Result.running`."""
    kind = _POLLS.get(request.name)
    number = as_object(request.arguments).get(f"{kind}_id")
    return f"{kind}/{number}" if kind and isinstance(number, int | str) else None


def is_search(line: Line) -> bool:
    """Says whether a call is a web search. The same tool also opens pages and looks within them, which has no fee."""
    return line.subtype == "web_search_call" and as_object(line.payload.get("action")).get("type") == "search"


def spawned_child(result: Result) -> str | None:
    return label(as_object(embedded_json(result.text)).get("agent_id"))


def _shell_request(name: str, arguments: object, command: object) -> Request:
    if isinstance(command, list):
        words = [as_text(word) for word in command]
        if words[:1] in (["apply_patch"], ["applypatch"]):
            return Request(name, Category.EDIT, arguments, edits=edits_in("\n".join(words)))
        wrapped = len(words) == 3 and PurePosixPath(words[0]).name in _SHELLS and words[1] in ("-c", "-lc")
        command = words[2] if wrapped else shlex.join(words)
    if (applies := _APPLIES_PATCH.match(text := as_text(command))) and (edits := edits_in(text)):
        folder = (applies[1] or "").strip(" '\"")
        edits = tuple(replace(it, path=posixpath.join(folder, it.path)) for it in edits)
        return Request(name, Category.EDIT, arguments, edits=edits)
    return Request(name, Category.SHELL, arguments, command=text or None)


def _executed(subtype: str, item: Object) -> Request:
    name = EXECUTIONS[subtype]
    if subtype == "CommandExecution":
        return _shell_request(name, {"command": item.get("command")}, item.get("command"))
    if subtype == "FileChange":
        changes = as_object(item.get("changes"))
        edits = tuple(_file_edit(path, as_object(change)) for path, change in changes.items())
        moved_away = (Edit(path, after="") for path, change in changes.items() if as_object(change).get("move_path"))
        return Request(name, Category.EDIT, changes, edits=(*edits, *moved_away))
    name = label(f"{name}__{as_text(item.get('server'))}__{as_text(item.get('tool'))}") or name
    return Request(name, Category.OTHER, item.get("arguments"))


def _file_edit(path: str, change: Object) -> Edit:
    if change.get("type") == "add":
        return Edit(path, before="", after=as_text(change.get("content")))
    if change.get("type") == "delete":
        return Edit(path, before=as_text(change.get("content")), after="")
    return Edit(as_text(change.get("move_path")) or path, diff=as_text(change.get("unified_diff")))


def _execution_result(item: Object) -> Result:
    text = (
        as_text(item.get("aggregated_output"))
        or as_text(item.get("stdout")) + as_text(item.get("stderr"))
        or "\n".join(texts_of(as_object(item.get("result")).get("content")))
        or as_text(as_object(item.get("error")).get("message"))
    )
    code, duration = as_integer(item.get("exit_code")), as_object(item.get("duration"))
    seconds, nanoseconds = count(duration.get("secs")), count(duration.get("nanos"))
    milliseconds = None if seconds is None else seconds * 1000 + round((nanoseconds or 0) / 1e6)
    failed = bool(code) or item.get("status") in ("failed", "declined") or item.get("success") is False
    return Result(text, failed, code, milliseconds)
