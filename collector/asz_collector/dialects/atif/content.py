"""The texts of an ATIF step."""

from asz_assembler.records import Category
from asz_collector.dialects.base import Content
from asz_collector.dialects.kit.loose import Object, as_object, as_objects, as_text, at, nth
from asz_collector.dialects.kit.tools import Toolbox

MESSAGE, REASONING, CALL, RESULT = "message", "reasoning", "call", "result"

# ATIF keeps each agent's own names for its tools. These are the common ones.
TOOLS = Toolbox(
    {
        Category.SHELL: ("Bash", "bash", "bash_command", "execute_bash", "exec_command", "run_shell_command", "shell"),
        Category.READ: ("Read", "read", "read_file"),
        Category.EDIT: ("Edit", "MultiEdit", "edit", "replace", "apply_patch"),
        Category.WRITE: ("Write", "write", "write_file"),
        Category.SEARCH: ("Grep", "Glob", "grep", "glob"),
        Category.WEB: ("WebFetch", "WebSearch", "web_fetch", "web_search"),
        Category.TODO: ("TodoWrite",),
    },
    path=("file_path", "filePath", "path"),
    before=("old_string", "oldString"),
    after=("new_string", "newString", "content"),
    command=("command", "cmd", "keystrokes"),
)


def calls_in(step: Object) -> list[Object]:
    return as_objects(step.get("tool_calls"))


def results_in(step: Object) -> list[Object]:
    return as_objects(at(step, "observation", "results"))


def content_of(step: Object, part: str) -> Content:
    piece, _, position = part.partition(".")
    if piece == CALL:
        call = nth(calls_in(step), position)
        return TOOLS.content(call.get("function_name"), call.get("arguments"))
    if piece == RESULT:
        return Content(_text(nth(results_in(step), position).get("content")))
    return Content(_text(step.get("reasoning_content" if piece == REASONING else "message")))


def _text(value: object) -> str | None:
    """Returns a message's text. An image or a recording is only named, since ATIF holds its path and not its bytes."""
    parts = (
        as_text(it.get("text")) or f"[{as_object(it.get('source')).get('path', it.get('type'))}]"
        for it in as_objects(value)
        if it.get("text") != ""
    )
    return as_text(value) or "\n".join(parts) or None
