"""Renders a graph's state as text, with the names of its fields."""

from collections.abc import Iterator
from itertools import islice, takewhile
from typing import Any

from asz_collector.dialects.kit.loose import as_object
from asz_collector.dialects.otel.messages import (
    USER,
    ChatMessage,
    beside_message,
    is_command,
    is_message,
    newest_first,
    text_of,
)

MAX_DEPTH = 8
# A node can return the whole history, which other steps show.
MAX_MESSAGES = 5

_EMPTY: tuple[object, ...] = (None, "", [], {})


def updates_in(output: object) -> list[Any]:
    """Returns a node's updates. It returns an update, a command that holds one, or several commands."""
    commands = output if isinstance(output, list) and output and all(map(is_command, output)) else [output]
    return [as_object(it).get("update") if is_command(it) else it for it in commands]


def fields_of(state: object) -> dict[str, Any]:
    """Returns a state's non-empty fields, other than the messages."""
    if not isinstance(state, dict) or "generations" in state:
        return {}
    own = beside_message(state)
    return {key: it for key, it in own.items() if key != "messages" and not key.startswith("__") and it not in _EMPTY}


def fields_text(value: object) -> str:
    """Renders a value with a paragraph for each field."""
    if isinstance(value, dict) and (not is_message(value) or fields_of(value)):
        text = "\n\n".join("\n".join(_lines(f"{key}:", it, 0)) for key, it in value.items())
    else:
        text = "\n".join(_lines("", value, 0))
    # A repr can spell out half of a surrogate pair.
    return text.encode(errors="replace").decode()


def shown(message: ChatMessage) -> str:
    calls = (f"{call.name}({text_of(call.arguments)})" for call in message.calls)
    images = (f"[{image.media_type}]" for image in message.images)
    return "\n".join(filter(None, (message.text, *images, *calls)))


def _lines(head: str, value: object, depth: int) -> Iterator[str]:
    indent = "  " * max(depth - 1, 0)
    if messages := _latest_messages(value):
        value = [f"{message.role}: {shown(message)}" for message in messages]
    if isinstance(value, list) and len(value) == 1:
        (value,) = value
    if isinstance(value, dict) and depth < MAX_DEPTH:
        value = _without_wrapping(value)
    if not isinstance(value, dict | list | tuple) or not value or depth >= MAX_DEPTH:
        text = text_of(value) if isinstance(value, str | bool | None) or depth >= MAX_DEPTH else str(value)
        yield f"{indent}{head} {text}" if head else text
        return
    if head:
        yield indent + head
    if isinstance(value, dict):
        for key, member in value.items():
            yield from _lines(f"- {key}:", member, depth + 1)
    else:
        for member in value:
            yield from _lines("-", member, depth + 1)


def _without_wrapping(value: dict[str, Any]) -> dict[str, Any]:
    """Leaves out what LangChain adds when it writes an object, and the empty fields of a document."""
    fields = as_object(value.get("kwargs")) if "lc" in value and "kwargs" in value else value
    if fields.get("type") == "Document" and "page_content" in fields:
        return {key: fields[key] for key in ("page_content", "metadata", "id") if fields.get(key) not in _EMPTY}
    return fields


def _latest_messages(value: object) -> list[ChatMessage]:
    """Returns the messages since the user's last, if the value is a message or a list of them."""
    last = value[-1] if isinstance(value, list) and value else value
    is_pair = isinstance(last, list) and len(last) == 2 and last[0] in ("user", "human", "assistant", "ai")
    if not is_pair and not (isinstance(last, dict) and is_message(last)):
        return []
    newest = list(islice(newest_first(value), MAX_MESSAGES))
    return (list(takewhile(lambda message: message.role != USER, newest)) or newest[:1])[::-1]
