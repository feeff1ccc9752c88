"""The tools, the two accounts that a request gives of its work, and the content that a Ref into it points at.

Its *rounds* are what the model did, and are saved when the request ends. Its *shown* parts are what the person saw.
"""

import re
from typing import Any

from msgspec.structs import replace

from asz_assembler.records import Category
from asz_collector.dialects.base import Content, SetupItem, Todo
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
from asz_collector.dialects.kit.patches import as_addition
from asz_collector.dialects.kit.refusals import Wording
from asz_collector.dialects.kit.tools import Toolbox

TOOLS = Toolbox(
    {
        Category.SHELL: ("run_in_terminal", "bash", "powershell"),
        Category.READ: ("read_file",),
        Category.EDIT: (
            *("replace_string_in_file", "multi_replace_string_in_file", "insert_edit_into_file", "apply_patch"),
            "edit_notebook_file",
        ),
        Category.WRITE: ("create_file",),
        Category.SEARCH: ("grep_search", "file_search", "semantic_search", "list_dir", "list_code_usages"),
        Category.TODO: ("manage_todo_list",),
        Category.QUESTION: ("ask_questions", "vscode_askQuestions"),
        Category.WEB: ("fetch_webpage",),
        Category.AGENT: ("runSubagent", "search_subagent", "execution_subagent"),
    },
    path=("filePath", "path"),
    before=("oldString",),
    after=("newString", "content", "code", "newCode"),
    edits="replacements",
    todos=("todoList", "title"),
    description=("explanation", "description"),
)
WORDING = Wording(person=r"The user (?:chose to skip|cancelled) the tool call", rule=r"Tool execution denied")
INVOCATION = "toolInvocationSerialized"

# The model's names for the tools, by the editor's.
_NAMES = {
    "copilot_readFile": "read_file",
    "copilot_createFile": "create_file",
    "copilot_replaceString": "replace_string_in_file",
    "copilot_multiReplaceString": "multi_replace_string_in_file",
    "copilot_insertEdit": "insert_edit_into_file",
    "copilot_applyPatch": "apply_patch",
    "copilot_findTextInFiles": "grep_search",
    "copilot_findFiles": "file_search",
    "copilot_searchCodebase": "semantic_search",
    "copilot_listDirectory": "list_dir",
    "copilot_getErrors": "get_errors",
    "copilot_runInTerminal": "run_in_terminal",
    "copilot_fetchWebPage": "fetch_webpage",
}
_EXIT_CODE = re.compile(r"Command exited with code (-?\d{1,10})\s*\Z")
_MCP_SERVER = re.compile(r"mcp_([^_]+)_")
_STATUSES = {"not-started": "pending", "in-progress": "in_progress"}
_EMPTY_FENCE = re.compile(r"\s*`{3,}\s*")


def rounds_of(request: Object) -> list[Object]:
    return as_objects(at(request, "result", "metadata", "toolCallRounds"))


def summaries_of(request: Object) -> list[Object]:
    metadata = as_object(at(request, "result", "metadata"))
    return as_objects(metadata.get("summaries")) or as_objects([metadata.get("summary")])


def result_of(request: Object, call: Object) -> str | None:
    return first_text(as_object(at(request, "result", "metadata", "toolCallResults")), [as_text(call.get("id"))])


def exit_code_of(shown: Object, result: str) -> int | None:
    if (code := as_integer(at(shown, "toolSpecificData", "terminalCommandState", "exitCode"))) is not None:
        return code
    return int(stated[1]) if (stated := _EXIT_CODE.search(result[-100:])) else None


def joined(text: object) -> str:
    """Joins thinking, which is a string or a list of them."""
    return "".join(map(as_text, text)) if isinstance(text, list) else as_text(text)


def markdown_of(part: Object) -> str:
    """Returns a part's Markdown.

    It is empty for a non-text part, and for the bare fences that the editor puts around an edit.
    """
    if part.get("kind") == "inlineReference":
        target = as_object(part.get("inlineReference"))
        path = as_text(target.get("path") or at(target, "uri", "path"))
        return f"`{as_text(part.get('name') or target.get('name')) or path.rpartition('/')[2]}`"
    text = as_text(at(part, "content", "value") if part.get("kind") == "markdownContent" else part.get("value"))
    return text if part.get("kind") in (None, "markdownContent") and not _EMPTY_FENCE.fullmatch(text) else ""


def tool_name(shown: Object) -> str:
    return _NAMES.get(name := as_text(shown.get("toolId")), name)


def shown_arguments(shown: Object) -> Any:
    """Returns as much of a tool's arguments as the editor displayed."""
    data = as_object(shown.get("toolSpecificData"))
    if command := as_text(at(data, "commandLine", "original") or data.get("command")):
        return {"command": command}
    if stated := {key: data[key] for key in ("agentName", "description", "prompt", "todoList") if key in data}:
        return stated
    if given := data.get("rawInput") or embedded_json(at(shown, "resultDetails", "input")):
        return given
    files = list(as_object(at(shown, "invocationMessage", "uris")).values())
    return {"filePath": at(files[0], "path")} if len(files) == 1 else None


def request_content(name: object, arguments: object) -> Content:
    content = TOOLS.content(name, arguments)
    content.todos = tuple(Todo(it.text, _STATUSES.get(it.status, it.status)) for it in content.todos)
    if name == "create_file":  # It refuses a file that exists.
        content.edits = tuple(replace(edit, whole=True) for edit in content.edits)
    elif name in ("insert_edit_into_file", "edit_notebook_file"):  # Its code is a sketch, and no whole file.
        content.edits = tuple(map(as_addition, content.edits))
    elif server := _MCP_SERVER.match(as_text(name)):
        content.setup = (SetupItem("mcp_server", server[1], "call"),)
    return content


def content_at(request: Object, part: str) -> Content:
    """Extracts content. `part` names what is wanted, followed by the positions that lead to it."""
    wanted, first, second, third = [*part.split("/"), "", "", ""][:4]
    parts, one_round = as_objects(request.get("response")), nth(rounds_of(request), first)
    call = nth(as_objects(one_round.get("toolCalls")), second)
    match wanted:
        case "text":
            return Content(as_text(one_round.get("response")))
        case "thinking":
            return Content(joined(at(one_round, "thinking", "text")))
        case "request":
            return request_content(call.get("name"), embedded_json(call.get("arguments")))
        case "result":
            return _result(nth(parts, third), result_of(request, call))
        case "summary":
            return Content(as_text(nth(summaries_of(request), first).get("text")))
        case "error":
            return Content(as_text(at(request, "result", "errorDetails", "message")))
        case "shown-text":
            return Content("".join(markdown_of(it) for it in parts[int(first) : int(second)]).strip())
        case "shown-thinking":
            return Content(joined(nth(parts, first).get("value")))
        case "shown-request":
            shown = nth(parts, first)
            content = request_content(tool_name(shown), shown_arguments(shown))
            content.description = content.description or _message(shown.get("invocationMessage")) or None
            return content
        case "shown-result":
            return _result(nth(parts, first), None)
        case "task":
            return Content(as_text(at(nth(parts, first), "toolSpecificData", "prompt")))
    return Content(as_text(request.get("message")))


def _result(shown: Object, text: str | None) -> Content:
    data = as_object(shown.get("toolSpecificData"))
    if text is None:
        outputs = [
            as_text(it.get("value")) for it in as_objects(at(shown, "resultDetails", "output")) if it.get("isText")
        ]
        stated = shown.get("resultError") or at(data, "terminalCommandOutput", "text") or data.get("result")
        text = as_text(stated) or "\n".join(outputs) or _message(shown.get("pastTenseMessage"))
    return Content(text, exit_code=exit_code_of(shown, text))


def _message(value: object) -> str:
    return as_text(at(value, "value") or value)
