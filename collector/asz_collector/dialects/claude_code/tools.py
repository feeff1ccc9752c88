"""Claude Code's tools: what each does, and what its arguments mean."""

import zlib
from typing import Any

from asz_assembler.model import stable_id
from asz_assembler.records import Category, ToolRequest
from asz_collector.dialects.base import Content, Edit
from asz_collector.dialects.decoding import label, signature, values_text
from asz_collector.dialects.loose import as_object, as_objects, todos_of

MAX_PATH = 4096

_CATEGORIES = {
    name: category
    for category, names in {
        Category.SHELL: ("Bash", "PowerShell"),
        Category.READ: ("Read", "NotebookRead"),
        Category.EDIT: ("Edit", "MultiEdit", "NotebookEdit"),
        Category.WRITE: ("Write",),
        Category.SEARCH: ("Grep", "Glob", "LS"),
        Category.TODO: ("TodoWrite",),
        Category.WEB: ("WebFetch", "WebSearch", "web_fetch", "web_search"),
        Category.SCRIPT: ("Workflow",),
        Category.AGENT: ("Agent", "Task"),
    }.items()
    for name in names
}
_WITH_PATH = (Category.READ, Category.EDIT, Category.WRITE)


def request_of(tool_id: str, name: str | None, arguments: Any) -> ToolRequest:
    category = _CATEGORIES.get(name or "", Category.OTHER)
    fields = as_object(arguments)
    path = _path(fields) if category in _WITH_PATH else None
    task = _string(fields, "prompt") if category is Category.AGENT else None
    if category is Category.SHELL and fields:
        # The model words its description anew each time that it runs the same command.
        arguments = {key: value for key, value in fields.items() if key != "description"}
    return ToolRequest(
        tool_id,
        label(name) or "unknown",
        category,
        _signature(arguments),
        (path,) if path else (),
        _change(_edits(fields)) if category is Category.EDIT else None,
        prompt_digest(task) if task else None,
    )


def request_content(name: str | None, arguments: Any) -> Content:
    fields = as_object(arguments)
    content = Content(values_text(arguments), arguments, _string(fields, "description"))
    match _CATEGORIES.get(name or ""):
        case Category.SHELL:
            content.command = _string(fields, "command")
        case Category.SCRIPT:
            content.command, content.language = _string(fields, "script"), "javascript"
        case Category.EDIT | Category.WRITE:
            content.edits = _edits(fields)
        case Category.TODO:
            content.todos = todos_of(fields.get("todos"), "content")
    return content


def prompt_digest(task: str) -> str:
    return stable_id(task.strip())


def path_of(value: str | None) -> str | None:
    """Paths can be longer than other labels."""
    return value[:MAX_PATH].replace("\x00", "\ufffd") if value else None


def _edits(fields: dict[str, Any]) -> tuple[Edit, ...]:
    path = _path(fields) or ""
    return tuple(
        Edit(path, _string(edit, "old_string"), after)
        for edit in as_objects(fields.get("edits")) or [fields]
        if (after := _string(edit, "new_string", "new_source", "content")) is not None
    )


def _change(edits: tuple[Edit, ...]) -> tuple[int, int] | None:
    if not edits or any(edit.before is None for edit in edits):
        return None
    before = "\0".join(edit.before or "" for edit in edits)
    after = "\0".join(edit.after or "" for edit in edits)
    return zlib.crc32(before.encode()), zlib.crc32(after.encode())


def _signature(arguments: Any) -> int | None:
    try:
        return None if arguments is None else signature(arguments)
    except RecursionError:
        return None


def _path(fields: dict[str, Any]) -> str | None:
    return path_of(_string(fields, "file_path", "notebook_path"))


def _string(fields: dict[str, Any], *keys: str) -> str | None:
    for key in keys:
        if isinstance(value := fields.get(key), str):
            return value
    return None
