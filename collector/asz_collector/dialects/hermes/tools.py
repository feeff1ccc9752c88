"""Tool requests and their results."""

from asz_assembler.records import Category, ToolRequest
from asz_collector.dialects.base import Content, Edit
from asz_collector.dialects.kit.decoding import label, signature, values_text
from asz_collector.dialects.kit.loose import Object, as_object, as_text, embedded_json, todos_of
from asz_collector.dialects.kit.patches import change_of, edits_in

# `delegate_task` is not among them: a delegate is a session of its own, not a stream of this one.
_CATEGORIES = {
    "terminal": Category.SHELL,
    "read_file": Category.READ,
    "write_file": Category.WRITE,
    "patch": Category.EDIT,
    "search_files": Category.SEARCH,
    "todo": Category.TODO,
    "web_search": Category.WEB,
    "web_extract": Category.WEB,
    "execute_code": Category.SCRIPT,
}


def call_id(call: Object) -> str | None:
    return label(call.get("call_id")) or label(call.get("id"))


def name_of(call: Object) -> str:
    return label(_function(call).get("name")) or "tool"


def request_of(call: Object) -> ToolRequest:
    """Its id is empty where the row states none."""
    name, content = name_of(call), request_content(call)
    category = _CATEGORIES.get(name, Category.OTHER)
    paths = [edit.path for edit in content.edits]
    if category is Category.READ:
        paths.append(as_text(as_object(content.arguments).get("path")))
    change = change_of(content.edits) if category is Category.EDIT else None
    named = tuple(dict.fromkeys(path.replace("\x00", "") for path in paths if path))
    return ToolRequest(call_id(call) or "", name, category, signature(content.arguments), named, change)


def request_content(call: Object) -> Content:
    arguments = embedded_json(_function(call).get("arguments"))
    content, fields = Content(text=values_text(arguments), arguments=arguments), as_object(arguments)
    path = as_text(fields.get("path"))
    match _CATEGORIES.get(name_of(call)):
        case Category.SHELL:
            content.command = as_text(fields.get("command")) or None
        case Category.SCRIPT:
            content.command, content.language = as_text(fields.get("code")) or None, "python"
        case Category.WRITE if path:
            content.edits = (Edit(path, after=as_text(fields.get("content"))),)
        case Category.EDIT if "old_string" in fields:
            content.edits = (Edit(path, as_text(fields["old_string"]), as_text(fields.get("new_string"))),)
        case Category.EDIT:
            content.edits = edits_in(as_text(fields.get("patch")))
        case Category.TODO:
            content.todos = todos_of(fields.get("todos"), "content")
    return content


def failed(result: str) -> bool:
    fields = as_object(embedded_json(result))
    if type(code := fields.get("exit_code")) is int:
        return code != 0
    return bool(fields.get("error")) or fields.get("success") is False or result.startswith("Error executing tool")


def result_text(result: str) -> str:
    """Most tools answer in JSON, whose escapes would hide words from search."""
    value = embedded_json(result)
    fields = as_object(value)
    if "exit_code" not in fields or "output" not in fields:
        return result if isinstance(value, str) else _as_lines(value)
    status = f"Exit code {fields['exit_code']}" if fields["exit_code"] else ""
    return "\n".join(filter(None, (status, as_text(fields["output"]), as_text(fields.get("error")))))


def _as_lines(value: object) -> str:
    if not isinstance(value, dict):
        return values_text(value)
    texts = {key: str(item).lower() if isinstance(item, bool) else values_text(item) for key, item in value.items()}
    return "\n".join(f"{key}:\n{text}" if "\n" in text else f"{key}: {text}" for key, text in texts.items() if text)


def _function(call: Object) -> Object:
    return as_object(call.get("function")) or call
