"""Reads chat messages in every shape that the conventions, the frameworks and the model APIs write them."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Struct

from asz_assembler.records import Usage
from asz_collector.dialects.base import Image
from asz_collector.dialects.kit.decoding import label, loads
from asz_collector.dialects.kit.loose import as_object, as_objects, as_text, texts_of
from asz_collector.dialects.otel.usage import usage_from_metadata, with_terms

USER = "user"
ASSISTANT = "assistant"
TOOL = "tool"

_ROLES = {"human": USER, "ai": ASSISTANT, "model": ASSISTANT, "function": TOOL, "developer": "system"}
_TEXT_BLOCKS = ("text", "input_text", "output_text", "refusal")
_THINKING_BLOCKS = ("thinking", "reasoning", "reasoning_content")
_MESSAGE_KEYS = {
    *("role", "type", "content", "parts", "name", "id", "status", "artifact", "example", "refusal", "annotations"),
    *("tool_calls", "invalid_tool_calls", "tool_call_chunks", "tool_call_id", "function_call", "finish_reason"),
    *("additional_kwargs", "response_metadata", "usage_metadata", "chunk_position", *_THINKING_BLOCKS),
}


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
    results: list["ChatMessage"] = []  # Those that it holds as parts.
    usage: Usage | None = None
    model: str | None = None
    response_id: str | None = None


def text_of(value: object) -> str:
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()


def is_command(value: object) -> bool:
    """Says whether a value is LangGraph's `Command`, by which a caller resumes a graph and a node updates the state."""
    return isinstance(value, dict) and "resume" in value and value.keys() <= {"graph", "update", "resume", "goto"}


def newest_first(payload: object, *, skip_replies: bool = False) -> Iterator[ChatMessage]:
    """Yields the messages in a state, a command, a prompt or a model's result, newest first.

    Spans repeat the whole history, and most callers need only its end, so each message is read on demand.
    """
    waiting = [payload]
    while waiting:
        item = waiting.pop()
        if isinstance(item, list):
            if len(item) == 2 and (role := _role(item[0])) in (USER, ASSISTANT, "system"):
                yield _message(role, {"content": item[1]})
            else:
                waiting.extend(item)
        elif isinstance(item, dict):
            if (found := _role_and_fields(item)) is None:
                waiting.append(_inside(item))
            elif not (skip_replies and found[0] == ASSISTANT):
                message = _message(*found)
                # Several frameworks send the results of tools as parts of a user's message.
                if not message.results or message.text or message.images:
                    yield message
                yield from reversed(message.results)
        elif isinstance(item, str) and item is not payload:
            yield ChatMessage(USER, item)


def _inside(container: dict[str, Any]) -> object:
    if "generations" in container:
        # Of several candidates for one prompt, a graph goes on with the first.
        first = as_object(_first(_first(container["generations"])))
        return first.get("message") or {"role": ASSISTANT, "content": first.get("text")}
    return container.get("update") if is_command(container) else container.get("messages")


def _role_and_fields(value: dict[str, Any]) -> tuple[str | None, dict[str, Any]] | None:
    """Returns a message's role and fields, or None if the object is not a message."""
    if "lc" in value and isinstance(fields := value.get("kwargs"), dict):
        kind = _items(value.get("id"))[-1:] or [fields.get("type")]
        return _role(fields.get("role") or kind[0]), fields
    if "type" in value and isinstance(fields := value.get("data"), dict) and "content" in fields:
        return _role(fields.get("role") or value["type"]), fields
    role = value.get("role") or value.get("type")
    if role and "messages" not in value and ("content" in value or "parts" in value or "tool_calls" in value):
        return _role(role), value
    return None


def is_message(value: dict[str, Any]) -> bool:
    """Says whether an object is a message, by its role, since a state may have `type` and `content` fields too."""
    found = _role_and_fields(value)
    return found is not None and found[0] in (USER, ASSISTANT, TOOL, "system")


def beside_message(value: dict[str, Any]) -> dict[str, Any]:
    """Returns the fields that no message has, from a state that looks like a message.

    Any other state is returned whole.
    """
    if not is_message(value):
        return value
    is_wrapped = "role" not in value and ("kwargs" in value or "data" in value)
    return {} if is_wrapped else {key: it for key, it in value.items() if key not in _MESSAGE_KEYS}


def _role(name: object) -> str | None:
    """Normalises a role, a message type or a class name such as "AIMessageChunk"."""
    if not isinstance(name, str):
        return None
    name = name.removesuffix("Chunk").removesuffix("Message").lower()
    return _ROLES.get(name, name)


def _message(role: str | None, fields: dict[str, Any]) -> ChatMessage:
    message = ChatMessage(role or "unknown")
    content = fields.get("parts", fields.get("content"))
    if message.role == TOOL:
        message.answers = label(fields.get("tool_call_id"))
        message.failed = fields["status"] == "error" if "status" in fields else None
    _add_content(message, content)
    if message.role == ASSISTANT:
        _add_response(message, fields)
    elif message.role == TOOL and content and "parts" not in fields:
        is_read = message.text or message.images or message.results
        message.text = message.text if is_read else text_of(content)
    return message


def _add_response(message: ChatMessage, fields: dict[str, Any]) -> None:
    if calls := _items(fields.get("tool_calls")) + _items(fields.get("invalid_tool_calls")):
        # Some providers repeat the calls as content blocks.
        message.calls = [_tool_call(call) for call in calls if isinstance(call, dict)]
    if extra := as_object(fields.get("additional_kwargs")):
        message.text = message.text or as_text(extra.get("refusal"))
        message.thinking = message.thinking or _thought(extra) or _thought(as_object(extra.get("reasoning")))
    response = as_object(fields.get("response_metadata"))
    message.model = label(response.get("model_name") or response.get("model"))
    message.response_id = label(response.get("id"))
    if (stated := fields.get("usage_metadata")) is not None:
        terms = response | as_object(response.get("usage"))
        message.usage = with_terms(usage_from_metadata(stated, message.model), terms)


def _add_content(message: ChatMessage, content: object) -> None:
    if isinstance(content, str):
        message.text = content
        return
    texts, thoughts = [], []
    for block in _items(content):
        kind = as_object(block).get("type")
        if isinstance(block, str):
            texts.append(block)
        elif kind in _TEXT_BLOCKS:
            texts.append(as_text(block.get("text") or block.get("content") or block.get("refusal")))
        elif kind in _THINKING_BLOCKS:
            thoughts.append(_thought(block) or as_text(block.get("content")))
        elif kind == "tool_call":
            message.calls.append(_tool_call(block))
        elif kind == "tool_call_response":
            message.results.append(_result(block.get("id"), block.get("response", block.get("result", ""))))
        elif kind == "tool-call":
            arguments = block.get("input", block.get("args"))
            call = {"id": block.get("toolCallId"), "name": block.get("toolName"), "args": arguments}
            message.calls.append(_tool_call(call))
        elif kind == "tool-result":
            message.results.append(_vercel_result(block))
        elif kind is None and isinstance(block, dict):
            _add_untyped(message, block, thoughts if block.get("thought") is True else texts, thoughts)
        elif image := _image(as_object(block)):
            message.images.append(image)
    # A model's blocks are pieces of one text; anyone else's are paragraphs.
    message.text = ("" if message.role == ASSISTANT else "\n").join(texts)
    message.thinking = "\n\n".join(filter(None, thoughts))


def _add_untyped(message: ChatMessage, block: dict[str, Any], texts: list[str], thoughts: list[str]) -> None:
    """Adds a block without a type. Bedrock and Gemini name a block by its key."""
    if call := as_object(block.get("toolUse")):
        message.calls.append(_tool_call({"id": call.get("toolUseId"), "args": call.get("input"), **call}))
    elif call := as_object(block.get("function_call")):
        message.calls.append(_tool_call(call))
    elif result := as_object(block.get("toolResult")):
        message.results.append(_result(result.get("toolUseId"), result.get("content"), result.get("status") == "error"))
    elif result := as_object(block.get("function_response")):
        message.results.append(_result(result.get("id"), result.get("response")))
    elif reasoning := as_object(block.get("reasoningContent")):
        thoughts.append(as_text(as_object(reasoning.get("reasoningText")).get("text")))
    elif text := as_text(block.get("text")):
        texts.append(text)
    elif image := _image(block):
        message.images.append(image)


def _result(call: object, value: object, failed: bool | None = None) -> ChatMessage:
    return ChatMessage(TOOL, result_text(value), answers=label(call), failed=failed)


def _vercel_result(block: dict[str, Any]) -> ChatMessage:
    output = as_object(block.get("output"))
    failed = as_text(output.get("type")).startswith("error") or block.get("isError") is True
    return _result(block.get("toolCallId"), output.get("value", block.get("result", "")), failed)


def result_text(value: object) -> str:
    """Returns the text of a tool's result, which may be a list of text blocks."""
    is_blocks = isinstance(value, list) and value and all(it.keys() <= {"text", "type"} for it in as_objects(value))
    return (is_blocks and "\n".join(texts_of(value))) or text_of(value)


def _thought(block: dict[str, Any]) -> str:
    for key in _THINKING_BLOCKS:
        if text := as_text(block.get(key)) or as_text(as_object(block.get(key)).get("text")):
            return text
    return "\n\n".join(as_text(as_object(part).get("text")) for part in _items(block.get("summary")))


def _image(block: dict[str, Any]) -> Image | None:
    """Returns an image that the message holds itself. A link is never followed."""
    link = block.get("image_url")
    header, found, data = as_text(as_object(link).get("url", link)).partition(";base64,")
    if found:
        media_type = header.removeprefix("data:")
    else:
        source = as_object(block.get("source")) or block
        media_type = as_text(source.get("mime_type") or source.get("media_type"))
        data = as_text(source.get("base64") or source.get("data") or source.get("content"))
    return Image(media_type, data) if data and media_type.startswith("image/") else None


def _tool_call(call: dict[str, Any]) -> ToolCall:
    function = as_object(call.get("function")) or call
    arguments = function.get("args", function.get("arguments"))
    if isinstance(arguments, str):
        with suppress(ValueError):
            arguments = loads(arguments)
    return ToolCall(label(call.get("id")), label(function.get("name")) or "unknown", arguments)


def _items(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def _first(value: object) -> object:
    return value[0] if isinstance(value, list) and value else value
