"""Reads chat messages in every shape that LangChain, its callers and the `gen_ai` conventions write them."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Struct

from asz_assembler.records import Usage
from asz_collector.dialects.base import Image
from asz_collector.dialects.decoding import count, label, loads

USER = "user"
ASSISTANT = "assistant"
TOOL = "tool"

_ROLES = {"human": USER, "ai": ASSISTANT, "function": TOOL, "developer": "system"}
_TEXT_BLOCKS = ("text", "input_text", "output_text", "refusal")
_THINKING_BLOCKS = ("thinking", "reasoning", "reasoning_content")


class ToolCall(Struct, gc=False):
    id: str | None
    name: str
    arguments: Any


class ChatMessage(Struct):
    role: str
    text: str = ""
    thinking: str = ""
    images: list[Image] = []
    calls: list[ToolCall] = []
    answers: str | None = None  # The tool call that it is the result of.
    failed: bool | None = None  # Of a tool result; None where the shape has no status.
    usage: Usage | None = None
    model: str | None = None
    response_id: str | None = None


def mapping(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def as_text(value: object) -> str:
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()


def is_command(value: object) -> bool:
    """Whether it is LangGraph's `Command`, by which a caller resumes a graph and a node updates the state."""
    return isinstance(value, dict) and "resume" in value and value.keys() <= {"graph", "update", "resume", "goto"}


def newest_first(payload: object) -> Iterator[ChatMessage]:
    """The messages in a state, a command, a prompt or a model's result.

    Spans repeat the whole history, and most callers need only its end, so each message is read on demand.
    """
    waiting = [payload]
    while waiting:
        item = waiting.pop()
        if isinstance(item, list):
            if len(item) == 2 and _role(item[0]) in (USER, ASSISTANT, "system"):
                yield _message(item[0], {"content": item[1]})
            else:
                waiting.extend(item)
        elif isinstance(item, dict):
            if message := message_of(item):
                yield message
            else:
                waiting.append(_inside(item))
        elif isinstance(item, str) and item is not payload:
            yield ChatMessage(USER, item)


def _inside(container: dict[str, Any]) -> object:
    if "generations" in container:
        # Of several candidates for one prompt, a graph goes on with the first.
        first = mapping(_first(_first(container["generations"])))
        return first.get("message") or {"role": ASSISTANT, "content": first.get("text")}
    return container.get("update") if is_command(container) else container.get("messages")


def message_of(value: dict[str, Any]) -> ChatMessage | None:
    """None if the object is no message."""
    if "lc" in value and isinstance(fields := value.get("kwargs"), dict):
        kind = _items(value.get("id"))[-1:] or [fields.get("type")]
        return _message(fields.get("role") or kind[0], fields)
    if "type" in value and isinstance(fields := value.get("data"), dict) and "content" in fields:
        return _message(fields.get("role") or value["type"], fields)
    role = value.get("role") or value.get("type")
    if role and "messages" not in value and ("content" in value or "parts" in value or "tool_calls" in value):
        return _message(role, value)
    return None


def _role(name: object) -> str | None:
    """Takes a role, a message type or a class name, such as "AIMessageChunk"."""
    if not isinstance(name, str):
        return None
    name = name.removesuffix("Chunk").removesuffix("Message").lower()
    return _ROLES.get(name, name)


def _message(role: object, fields: dict[str, Any]) -> ChatMessage:
    message = ChatMessage(_role(role) or "unknown")
    content = fields.get("parts", fields.get("content"))
    if message.role == TOOL:
        message.answers = label(fields.get("tool_call_id"))
        message.failed = fields["status"] == "error" if "status" in fields else None
    _add_content(message, content)
    if message.role == ASSISTANT:
        _add_response(message, fields)
    elif message.role == TOOL and content and not (message.text or message.images or "parts" in fields):
        message.text = as_text(content)
    return message


def _add_response(message: ChatMessage, fields: dict[str, Any]) -> None:
    if calls := _items(fields.get("tool_calls")) + _items(fields.get("invalid_tool_calls")):
        # Some providers repeat the calls as content blocks.
        message.calls = [_tool_call(call) for call in calls if isinstance(call, dict)]
    if extra := mapping(fields.get("additional_kwargs")):
        message.text = message.text or _string(extra.get("refusal"))
        message.thinking = message.thinking or _thought(extra) or _thought(mapping(extra.get("reasoning")))
    response = mapping(fields.get("response_metadata"))
    message.model = label(response.get("model_name") or response.get("model"))
    message.response_id = label(response.get("id"))
    message.usage = usage_from_metadata(fields.get("usage_metadata"))


def _add_content(message: ChatMessage, content: object) -> None:
    if isinstance(content, str):
        message.text = content
        return
    texts, thoughts = [], []
    for block in _items(content):
        kind = mapping(block).get("type")
        if isinstance(block, str):
            texts.append(block)
        elif kind in _TEXT_BLOCKS:
            texts.append(_string(block.get("text") or block.get("content") or block.get("refusal")))
        elif kind in _THINKING_BLOCKS:
            thoughts.append(_thought(block) or _string(block.get("content")))
        elif kind == "tool_call":
            message.calls.append(_tool_call(block))
        elif kind == "tool_call_response":
            message.answers = label(block.get("id"))
            texts.append(as_text(block.get("response", "")))
        elif image := _image(mapping(block)):
            message.images.append(image)
    # A model's blocks are pieces of one text; anyone else's are paragraphs.
    message.text = ("" if message.role == ASSISTANT else "\n").join(texts)
    message.thinking = "\n\n".join(filter(None, thoughts))


def _thought(block: dict[str, Any]) -> str:
    for key in _THINKING_BLOCKS:
        if text := _string(block.get(key)) or _string(mapping(block.get(key)).get("text")):
            return text
    return "\n\n".join(_string(mapping(part).get("text")) for part in _items(block.get("summary")))


def _image(block: dict[str, Any]) -> Image | None:
    """Only an image that the message holds itself; a link is never followed."""
    link = block.get("image_url")
    header, found, data = _string(mapping(link).get("url", link)).partition(";base64,")
    if found:
        media_type = header.removeprefix("data:")
    else:
        source = mapping(block.get("source")) or block
        media_type = _string(source.get("mime_type") or source.get("media_type"))
        data = _string(source.get("base64") or source.get("data") or source.get("content"))
    return Image(media_type, data) if data and media_type.startswith("image/") else None


def _tool_call(call: dict[str, Any]) -> ToolCall:
    function = mapping(call.get("function")) or call
    arguments = function.get("args", function.get("arguments"))
    if isinstance(arguments, str):
        with suppress(ValueError):
            arguments = loads(arguments)
    return ToolCall(label(call.get("id")), label(function.get("name")) or "unknown", arguments)


def usage_from_metadata(value: object) -> Usage | None:
    """Reads LangChain's `usage_metadata`."""
    if not isinstance(value, dict):
        return None
    details = mapping(value.get("input_token_details"))
    # Where the writes to the cache are split by lifetime, their sum can be left at 0.
    for_an_hour = count(details.get("ephemeral_1h_input_tokens"))
    by_lifetime = (for_an_hour or 0) + (count(details.get("ephemeral_5m_input_tokens")) or 0)
    return usage_from_totals(
        prompt=value.get("input_tokens"),
        output=value.get("output_tokens"),
        cache_read=details.get("cache_read"),
        cache_write=by_lifetime or details.get("cache_creation"),
        reasoning=mapping(value.get("output_token_details")).get("reasoning"),
        cache_write_1h=for_an_hour,
    )


def usage_from_totals(
    *,
    prompt: object,
    output: object,
    cache_read: object,
    cache_write: object,
    reasoning: object,
    cache_write_1h: int | None = None,
) -> Usage | None:
    """`prompt` includes the cached tokens, which `Usage.input` does not. No real call has only zeros."""
    fresh, written, read, stored = count(prompt), count(output), count(cache_read), count(cache_write)
    if not (fresh or written or read or stored):
        return None
    cached = (read or 0) + (stored or 0)
    if fresh is not None and fresh >= cached:
        fresh -= cached
    return Usage(fresh, written, read, stored, cache_write_1h, count(reasoning))


def _items(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def _first(value: object) -> object:
    return value[0] if isinstance(value, list) and value else value


def _string(value: object) -> str:
    return value if isinstance(value, str) else ""
