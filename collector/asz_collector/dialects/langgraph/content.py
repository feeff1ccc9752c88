"""The text that a Ref into a span stands for."""

import re
from enum import StrEnum, auto
from typing import Any

from asz_collector.dialects.base import Content, Message
from asz_collector.dialects.decoding import values_text
from asz_collector.dialects.langgraph.instrumentations import NOT_RECORDED, Instrumentation, instrumentation_of
from asz_collector.dialects.langgraph.messages import (
    ASSISTANT,
    TOOL,
    USER,
    ChatMessage,
    as_text,
    is_command,
    mapping,
    newest_first,
)
from asz_collector.dialects.span_listing import ATTRIBUTES, attributes_content
from asz_collector.dialects.telemetry import Span

_CLASS_NAME = re.compile(r"\w+(?=\()")
_TRACEBACK = "Traceback (most recent call last)"


class Piece(StrEnum):
    """The `part` of a Ref. These names are stored. Those marked * are followed by a colon and a key."""

    PROMPT = auto()  # What is new in the input: the last message of the user.
    SENT = auto()  # The whole input.
    TEXT = auto()
    THINKING = auto()
    REQUEST = auto()  # * The tool call at this position in the output.
    ARGUMENTS = auto()  # The input of a tool.
    RESULT = auto()  # The output of a tool.
    RESULT_SENT = auto()  # * The result of this tool call, as a model was given it.
    RESULT_RETURNED = auto()  # * The same, as a node returned it.
    EXCEPTION = auto()


def content_of(span: Span, part: str) -> Content:
    instrumentation = instrumentation_of(span)
    if instrumentation is None or part == ATTRIBUTES:
        return attributes_content(span.attributes)
    piece, _, key = part.partition(":")
    match piece:
        case Piece.PROMPT:
            return _prompt(instrumentation.input(span))
        case Piece.SENT:
            return _sent(instrumentation, span)
        case Piece.TEXT | Piece.THINKING | Piece.REQUEST:
            return _of_reply(reply_in(instrumentation.output(span)), piece, key)
        case Piece.ARGUMENTS:
            return _arguments(instrumentation.input(span))
        case Piece.RESULT:
            return _result(instrumentation.output(span))
        case Piece.RESULT_SENT | Piece.RESULT_RETURNED:
            payload = instrumentation.input(span) if piece == Piece.RESULT_SENT else instrumentation.output(span)
            return _of_message(next((each for each in newest_first(payload) if each.answers == key), None))
        case Piece.EXCEPTION:
            name, message = exception_of(span)
            return Content(text=message if name in message else f"{name}: {message}".removesuffix(": "))
        case _:
            return Content()


def reply_in(output: object) -> ChatMessage | None:
    """The message that an output ends with, if the assistant wrote it."""
    last = next(newest_first(output), None)
    return last if last and last.role == ASSISTANT else None


def result_in(output: object) -> ChatMessage | None:
    """The message that a tool returned, alone or in a command. A tool that is called without an id returns none."""
    if not isinstance(output, dict):
        return None
    return next((message for message in newest_first(output) if message.role == TOOL), None)


def exception_of(span: Span) -> tuple[str, str]:
    """The class, without its module, and the message of the exception that ended a span. Either may be empty."""
    event = next((event.attributes for event in reversed(span.events) if event.name == "exception"), {})
    message = str(event.get("exception.message") or span.status_message).partition(_TRACEBACK)[0].strip()
    name = str(span.attributes.get("error.type") or event.get("exception.type") or "").rpartition(".")[2]
    if name in ("", "Exception") and (found := _CLASS_NAME.match(message)):
        # LangSmith reports every exception as `Exception`, with the real one's repr as its message.
        name = found.group()
    return name, message


def _prompt(state: Any) -> Content:
    if state is NOT_RECORDED:
        return Content()
    if message := next((each for each in newest_first(state) if each.role == USER), None):
        return _of_message(message)
    if is_command(state):
        state = state["resume"] if state["resume"] is not None else state.get("update")
        return Content(text=None if state is None else as_text(state))
    return Content(text=values_text(state) or None)


def _sent(instrumentation: Instrumentation, span: Span) -> Content:
    payload = instrumentation.input(span)
    messages = list(newest_first(mapping(payload).get("prompts", [payload])))
    if (instructions := instrumentation.instructions(span)) is not NOT_RECORDED:
        messages.extend(newest_first({"role": "system", "parts": instructions}))
    return Content(messages=tuple(Message(message.role, _shown(message)) for message in reversed(messages)))


def _shown(message: ChatMessage) -> str:
    calls = (f"{call.name}({as_text(call.arguments)})" for call in message.calls)
    images = (f"[{image.media_type}]" for image in message.images)
    return "\n".join(filter(None, (message.text, *images, *calls)))


def _of_reply(reply: ChatMessage | None, piece: str, key: str) -> Content:
    if reply is None:
        return Content()
    if piece == Piece.REQUEST:
        return _arguments(reply.calls[int(key)].arguments) if int(key) < len(reply.calls) else Content()
    return Content(text=reply.thinking) if piece == Piece.THINKING else _of_message(reply)


def _arguments(arguments: Any) -> Content:
    return Content() if arguments is NOT_RECORDED else Content(text=values_text(arguments), arguments=arguments)


def _result(output: Any) -> Content:
    if message := result_in(output):
        return _of_message(message)
    return Content() if output is NOT_RECORDED else Content(text=as_text(output))


def _of_message(message: ChatMessage | None) -> Content:
    return Content(text=message.text, images=tuple(message.images)) if message else Content()
