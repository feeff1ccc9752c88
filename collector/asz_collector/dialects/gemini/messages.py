"""What a message holds, and the content that a Ref into one points at."""

import re
from itertools import takewhile

from msgspec.structs import replace

from asz_assembler.records import Category, Kind, ToolRequest
from asz_collector.core.sources import Unit
from asz_collector.dialects.base import Content, Edit, Image
from asz_collector.dialects.kit.decoding import values_text
from asz_collector.dialects.kit.lines import line_at
from asz_collector.dialects.kit.loose import Object, as_object, as_objects, as_text, at, nth, texts_of
from asz_collector.dialects.kit.markup import is_wrapped, opening_tag, tagged
from asz_collector.dialects.kit.refusals import Wording
from asz_collector.dialects.kit.tools import Toolbox, prompt_digest

MARKER = "timestamp"
TOOLS = Toolbox(
    {
        Category.SHELL: ("run_shell_command",),
        Category.READ: ("read_file",),
        Category.EDIT: ("replace",),
        Category.WRITE: ("write_file",),
        Category.SEARCH: ("glob", "grep_search", "search_file_content", "list_directory"),
        Category.TODO: ("write_todos",),
        Category.QUESTION: ("ask_user",),
        Category.WEB: ("web_fetch", "google_web_search"),
        Category.AGENT: ("invoke_agent",),
    },
    path=("file_path", "absolute_path"),
    everywhere=("allow_multiple",),
    todos=("todos", "description"),
)
WORDING = Wording(
    person=r"\[Operation Cancelled\] (?:Reason: )?(?:User |[\w ]{1,30} cancelled by (?:the )?user)",
    rule=r"Tool execution (?:for \"[^\"]*\" )?(?:denied by policy|blocked|requires user confirmation)",
)
# The command's own output comes first, and may hold such a line too.
_EXIT_CODE = re.compile(r"^Exit Code: (-?\d+)(?:\n(?:Signal|Background PIDs|Process Group PGID): .*)*\s*\Z", re.M)
_CLIENT_TAGS = ("session_context", "hook_context", "loaded_context")
_CLIENT_WORDS = re.compile(
    r"System: (?:Please continue|Potential loop)|Here is (?:the|a summary of changes in the) user's editor context"
    r"|You have (?:exceeded the (?:maximum number of turns|time limit)|stopped calling tools without finishing)"
)
# What a person typed while a tool ran, between the client's own words.
_STEERING = re.compile(r"User (?:steering update|hints):\s*<user_input>\s*(.*?)</user_input>\s*Internal instr", re.S)
_BACKGROUND = "Background execution update:\n<background_output>"
# Before `invoke_agent`, each sub-agent was a tool of its own. These are the arguments that hold their tasks.
_SUB_AGENT_TASKS = {"codebase_investigator": "objective", "cli_help": "question", "generalist": "request"}
_REFERENCED_FILES = "\n--- Content from referenced files ---"
_SHELL_COMMAND = "I ran the following shell command:"


def messages_in(record: Object) -> list[Object]:
    """Returns a record's messages.

    A line is one message. A document, and in some versions a `$set`, holds all of them.
    """
    return [record] if "type" in record else as_objects(as_object(record.get("$set", record)).get("messages"))


def text_of(message: Object) -> str:
    """Returns a message's text. Where files were expanded into a prompt, `displayContent` has it as it was typed."""
    content = message.get("displayContent") or message.get("content")
    texts = texts_of([part for part in as_objects(content) if not part.get("thought")])
    if message.get("type") == "user":
        texts = list(takewhile(lambda it: it != _REFERENCED_FILES, texts))
        texts = [it for it in texts if not _client_tag(it)] or texts
    return as_text(content) or "".join(texts)


def spoken_in(message: Object) -> str:
    """Returns a message's text, without the client's words around a hint."""
    text = text_of(message)
    hint = _STEERING.match(text) if message.get("type") == "user" else None
    return hint[1].strip() if hint else text


def request_of(tool: str, call: Object) -> ToolRequest:
    request = TOOLS.request(tool, call.get("name"), call.get("args"))
    task = as_text(at(call, "args", _SUB_AGENT_TASKS[request.name])) if request.name in _SUB_AGENT_TASKS else None
    return replace(request, prompt_digest=prompt_digest(task)) if task else request


def task_in(first_input: str) -> str:
    """Returns the task that a sub-agent was given, which some of them receive inside a template."""
    return next(filter(None, (tagged(first_input, tag) for tag in _SUB_AGENT_TASKS.values())), first_input)


def thinking_of(message: Object) -> str:
    thoughts = as_objects(message.get("thoughts"))
    return "\n\n".join(values_text([it.get("subject"), it.get("description")]).strip() for it in thoughts)


def images_in(parts: object) -> tuple[Image, ...]:
    images = (as_object(part.get("inlineData")) for part in as_objects(parts))
    found = (Image(as_text(image.get("mimeType")), as_text(image.get("data"))) for image in images)
    return tuple(image for image in found if image.media_type.startswith("image/"))


def kind_of_user_text(text: str) -> tuple[Kind, str | None]:
    if tag := _client_tag(text):
        return Kind.INJECTED, tag
    if text.startswith(_SHELL_COMMAND):
        return Kind.COMMAND, "shell"
    if _STEERING.match(text):
        return Kind.QUEUED_INPUT, None
    if text.startswith(_BACKGROUND):
        return Kind.NOTIFICATION, "background"
    return Kind.INJECTED if _CLIENT_WORDS.match(text) else Kind.INPUT, None


def _client_tag(text: str) -> str | None:
    return tag if (tag := opening_tag(text)) in _CLIENT_TAGS and is_wrapped(text) else None


def result_of(call: Object) -> str:
    responses = [as_object(at(part, "functionResponse", "response")) for part in as_objects(call.get("result"))]
    outputs = [it.get("error", it.get("output", it)) for it in responses]
    text = values_text(outputs) or as_text(call.get("resultDisplay"))
    return (tagged(text, "untrusted_context") or "").strip() if opening_tag(text) == "untrusted_context" else text


def has_failed(call: Object, result: str) -> bool:
    """Says whether a tool failed. A command that exits with an error still has the status "success"."""
    return call.get("status") != "success" or bool(_exit_code(call, result))


def _exit_code(call: Object, result: str) -> int | None:
    stated = _EXIT_CODE.search(result[-500:]) if TOOLS.category(call.get("name")) is Category.SHELL else None
    return int(stated[1]) if stated else None


def content_at(unit: Unit, part: str) -> Content:
    """Extracts content.

    `part` is the message's place in its record, what is wanted of it, and for a tool the call's place.
    """
    record, own = line_at(unit, part, MARKER)
    place, _, wanted = own.partition("/")
    side, _, number = wanted.partition("/")
    if side == "summary":
        return Content(as_text(as_object(record.get("$set", record)).get("summary")))
    message = nth(messages_in(record), place)
    call = nth(as_objects(message.get("toolCalls")), number)
    if side == "request":
        return TOOLS.content(call.get("name"), call.get("args"))
    if side == "result":
        text, images = result_of(call), images_in(call.get("result"))
        return Content(text, edits=_written(call), images=images, exit_code=_exit_code(call, text))
    if side == "thinking":
        return Content(thinking_of(message))
    return Content(spoken_in(message), images=images_in(message.get("content")))


def _written(call: Object) -> tuple[Edit, ...]:
    """Returns what was really written to the file, since a person can change an edit while approving it."""
    match call.get("resultDisplay"):
        case {"filePath": str(path), "newContent": str(after), "isNewFile": True}:
            return (Edit(path, None, after, whole=True),)
        case {"filePath": str(path), "newContent": str(after), "originalContent": str(before)}:
            return (Edit(path, before, after, whole=True),)
    return ()
