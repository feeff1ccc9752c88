"""The tools, and the content that a Ref into an event points at."""

import re

from msgspec.structs import replace

from asz_assembler.records import Category
from asz_collector.core.sources import Unit
from asz_collector.dialects.base import Content, SetupItem
from asz_collector.dialects.kit.decoding import label
from asz_collector.dialects.kit.lines import line_at
from asz_collector.dialects.kit.loose import (
    Object,
    as_integer,
    as_object,
    as_objects,
    as_text,
    at,
    embedded_json,
    first_text,
    nth,
)
from asz_collector.dialects.kit.refusals import REASON, Wording
from asz_collector.dialects.kit.tools import Toolbox

MARKER = "timestamp"
THINKING = "thinking"
SUMMARY = "summary"  # In a Ref: the summary in a request to end the task. The number of the request follows.
TOOLS = Toolbox(
    {
        Category.SHELL: ("bash", "powershell"),
        Category.READ: ("view",),
        Category.EDIT: ("edit", "str_replace", "apply_patch"),
        Category.WRITE: ("create",),
        Category.SEARCH: ("grep", "rg", "glob"),
        Category.QUESTION: ("ask_user",),
        Category.WEB: ("web_fetch", "web_search"),
        Category.AGENT: ("task",),
    },
    before=("old_str",),
    after=("new_str", "file_text"),
)
WORDING = Wording(
    person=r"The user rejected this tool call\.?(?P<reason>\s*User feedback:)?",
    rule=r"Permission (?:to run this tool was denied|denied and could not request)|Denied by \w+ hook",
)
_EXIT_CODE = re.compile(r"<(?:exited|shellId: \S+ completed) with exit code (-?\d{1,10})>\s*\Z")


def result_of(data: Object) -> str:
    return as_text(at(data, "error", "message")) or as_text(data.get("error")) or as_text(at(data, "result", "content"))


def has_failed(data: Object, is_command: bool) -> bool:
    """Says whether a tool failed. The client marks a command that exits with an error as a `success`."""
    return data.get("success") is False or bool((is_command or "shellExecution" in data) and _exit_code(data))


def _exit_code(data: Object) -> int | None:
    if (code := as_integer(at(data, "shellExecution", "exitCode"))) is not None:
        return code
    return int(stated[1]) if (stated := _EXIT_CODE.search(result_of(data)[-200:])) else None


def summary_in(request: Object) -> str:
    return as_text(at(embedded_json(request.get("arguments")), "summary"))


def content_at(unit: Unit, part: str) -> Content:
    event, wanted = line_at(unit, part, MARKER)
    data = as_object(event.get("data"))
    if wanted.isdecimal():
        request = nth(as_objects(data.get("toolRequests")), wanted)
        asked = TOOLS.content(request.get("name"), embedded_json(request.get("arguments")))
        if request.get("name") == "create":  # It refuses a file that exists.
            asked.edits = tuple(replace(edit, whole=True) for edit in asked.edits)
        if server := label(request.get("mcpServerName")):
            asked.setup = (SetupItem("mcp_server", server, "call"),)
        return asked
    if wanted.startswith(SUMMARY):
        return Content(summary_in(nth(as_objects(data.get("toolRequests")), wanted.removeprefix(SUMMARY))))
    if wanted == THINKING:
        return Content(as_text(data.get("reasoningText")))
    if wanted == REASON:
        return Content(WORDING.reason(result_of(data)))
    if event.get("type") == "tool.user_requested":
        return TOOLS.content(data.get("toolName"), data.get("arguments"))
    if event.get("type") == "skill.invoked" and (skill := label(data.get("name"))):
        text = as_text(data.get("content"))
        return Content(text, setup=(SetupItem("skill", skill, "text", len(text)),))
    if event.get("type") == "tool.execution_complete":
        return Content(result_of(data), exit_code=_exit_code(data))
    return Content(first_text(data, ("content", "summaryContent", "message", "summary")))
