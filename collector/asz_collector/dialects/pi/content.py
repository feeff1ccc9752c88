"""The tools, and the content that a Ref into an entry points at."""

import re

from asz_assembler.records import Category
from asz_collector.core.sources import Unit
from asz_collector.dialects.base import Content, Image
from asz_collector.dialects.kit.lines import line_at
from asz_collector.dialects.kit.loose import as_integer, as_object, as_objects, as_text, first_text, nth, texts_of
from asz_collector.dialects.kit.tools import Toolbox

MARKER = "timestamp"
ERROR, OUTPUT = "error", "output"  # In a Ref. A number there is the place of a part of the message.
TOOLS = Toolbox(
    {
        Category.SHELL: ("bash", "powershell"),
        Category.READ: ("read",),
        Category.EDIT: ("edit",),
        Category.WRITE: ("write",),
        Category.SEARCH: ("grep", "find", "ls", "glob"),
        Category.QUESTION: ("ask", "ask_user", "question"),
        Category.WEB: ("web_search", "fetch"),
        Category.AGENT: ("task", "subagent"),
    },
    before=("oldText", "old_text"),
    after=("newText", "new_text", "content"),
    task=("task", "prompt"),
)
_EXIT_CODE = re.compile(r"Command exited with code (-?\d{1,10})\s*\Z")


def content_at(unit: Unit, part: str) -> Content:
    entry, wanted = line_at(unit, part, MARKER)
    message = as_object(entry.get("message")) or entry
    parts = as_objects(message.get("content"))
    if wanted.isdecimal():
        block = nth(parts, wanted)
        if block.get("type") == "toolCall":
            return TOOLS.content(block.get("name"), block.get("arguments"))
        return Content(first_text(block, ("text", "thinking")))
    if wanted == ERROR:
        return Content(as_text(message.get("errorMessage")))
    if wanted == OUTPUT:
        return Content(as_text(message.get("output")), exit_code=as_integer(message.get("exitCode")))
    if message.get("role") == "bashExecution":
        return Content(command := as_text(message.get("command")), command=command)
    text = "\n".join(texts_of(message.get("content"))) or as_text(message.get("summary"))
    images = (Image(as_text(it.get("mimeType")), as_text(it.get("data"))) for it in parts if it.get("type") == "image")
    code = _EXIT_CODE.search(text[-100:]) if message.get("isError") else None
    return Content(text, images=tuple(images), exit_code=int(code[1]) if code else None)
