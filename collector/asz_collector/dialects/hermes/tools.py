"""Tool requests and their results."""

from asz_assembler.records import Category, ToolRequest
from asz_collector.dialects.base import Content
from asz_collector.dialects.kit.decoding import label, values_text
from asz_collector.dialects.kit.loose import Object, as_integer, as_object, as_text, embedded_json
from asz_collector.dialects.kit.refusals import Wording
from asz_collector.dialects.kit.tools import Toolbox

# `delegate_task` is not among them: a delegate is a session of its own, not a stream of this one.
_TOOLS = Toolbox(
    {
        Category.SHELL: ("terminal",),
        Category.READ: ("read_file",),
        Category.WRITE: ("write_file",),
        Category.EDIT: ("patch",),
        Category.SEARCH: ("search_files",),
        Category.TODO: ("todo",),
        Category.QUESTION: ("clarify",),
        Category.WEB: ("web_search", "web_extract"),
        Category.SCRIPT: ("execute_code",),
    },
    language="python",
    description=(),
)
WORDING = Wording(
    person=r"BLOCKED: (?:User denied|[\w ]{1,20} denied by user)(?P<reason>\. Reason given by the user: \")?",
    rule=r"BLOCKED(?: \(hardline\)| by |: [\w ]{1,20} (?:flagged|timed out))|Write denied: ",
)
AFTER_REASON = '". The user has NOT consented'


def call_id(call: Object) -> str | None:
    return label(call.get("call_id")) or label(call.get("id"))


def name_of(call: Object) -> str:
    return label(_function(call).get("name")) or "tool"


def request_of(call: Object) -> ToolRequest:
    """Converts a tool call. Its id is empty if the row has none."""
    return _TOOLS.request(call_id(call) or "", name_of(call), embedded_json(_function(call).get("arguments")))


def request_content(call: Object) -> Content:
    return _TOOLS.content(name_of(call), embedded_json(_function(call).get("arguments")))


def error_in(result: str) -> str:
    return as_text(as_object(embedded_json(result)).get("error"))


def failed(result: str) -> bool:
    fields = as_object(embedded_json(result))
    if type(code := fields.get("exit_code")) is int:
        return code != 0
    return bool(fields.get("error")) or fields.get("success") is False or result.startswith("Error executing tool")


def exit_code(result: str) -> int | None:
    return as_integer(as_object(embedded_json(result)).get("exit_code"))


def result_text(result: str) -> str:
    """Returns a result as plain text. Most tools answer in JSON, whose escapes would hide words from search."""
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
