"""Extracts the text that a Ref into a span or a log record points at."""

from enum import StrEnum, auto
from typing import Any

from asz_collector.dialects.base import Content, Message
from asz_collector.dialects.kit.decoding import values_text
from asz_collector.dialects.kit.loose import as_object, as_text
from asz_collector.dialects.otel.conventions import NOT_RECORDED, Instrumentation, Role, exception_of, traceback_of
from asz_collector.dialects.otel.evaluations import explanation_in
from asz_collector.dialects.otel.frameworks import instrumentation_of
from asz_collector.dialects.otel.messages import ASSISTANT, TOOL, USER, ChatMessage, is_command, newest_first, text_of
from asz_collector.dialects.otel.states import fields_of, fields_text, shown, updates_in
from asz_collector.dialects.otel.unrecognised import ATTRIBUTES, attributes_content
from asz_collector.dialects.telemetry import Span


class Piece(StrEnum):
    """The `part` of a Ref. These names are stored. Those marked * are followed by a colon and a key."""

    PROMPT = auto()  # What is new in the input: the last message of the user, and the other fields of a state.
    SENT = auto()  # The whole input.
    TEXT = auto()
    THINKING = auto()
    REQUEST = auto()  # * The tool call at this position in the output.
    STRUCTURED = auto()  # * The same, where its arguments are the answer.
    ARGUMENTS = auto()  # The input of a tool.
    RAN = auto()  # The same, with the tool's name.
    RESULT = auto()  # The output of a tool.
    RESULT_SENT = auto()  # * The result of this tool call, as a model was given it.
    RESULT_RETURNED = auto()  # * The same, as a node returned it.
    REASON = auto()  # * What a person said with the refusal that this other part holds.
    UPDATE = auto()  # * What a node returned. The key names its one field, where the span does not.
    OUTCOME = auto()  # What a graph returned.
    GRAPH_INPUT = auto()  # * As the original JSON. The key names its one field, where the span does not.
    GRAPH_OUTPUT = auto()  # As the original JSON.
    QUESTION = auto()
    EXCEPTION = auto()
    EXPLANATION = auto()  # * Of the evaluation in the event at this position.


def content_of(span: Span, part: str, instrumentation: Instrumentation | None = None) -> Content:
    piece, _, key = part.partition(":")
    if piece == Piece.EXPLANATION:
        return Content(text=explanation_in(span.events[int(key)]))
    instrumentation = instrumentation or instrumentation_of(span)
    if instrumentation is None or part == ATTRIBUTES:
        return attributes_content(span.attributes)
    match piece:
        case Piece.PROMPT:
            return _prompt(instrumentation, span)
        case Piece.SENT:
            return _sent(instrumentation, span)
        case Piece.TEXT | Piece.THINKING | Piece.REQUEST | Piece.STRUCTURED:
            return _of_reply(reply_in(instrumentation.output(span)), piece, key)
        case Piece.ARGUMENTS:
            return _arguments(instrumentation.input(span))
        case Piece.RAN:
            return _arguments(instrumentation.input(span), instrumentation.name(span))
        case Piece.RESULT:
            return _result(instrumentation.output(span))
        case Piece.RESULT_SENT | Piece.RESULT_RETURNED:
            payload = instrumentation.input(span) if piece == Piece.RESULT_SENT else instrumentation.output(span)
            return _of_message(next((each for each in newest_first(payload) if each.answers == key), None))
        case Piece.REASON if instrumentation.refusals:
            return Content(text=instrumentation.refusals.reason(content_of(span, key, instrumentation).text or ""))
        case Piece.UPDATE:
            updates = updates_in({key: instrumentation.output(span)} if key else instrumentation.output(span))
            return _paragraphs(*(fields_text(it) for it in updates if it is not None))
        case Piece.OUTCOME:
            return _outcome(instrumentation.input(span), instrumentation.output(span))
        case Piece.QUESTION:
            return _paragraphs(fields_text(instrumentation.question(span)))
        case Piece.EXCEPTION:
            name, message = exception_of(span)
            text = message if name in message else f"{name}: {message}".removesuffix(": ")
            return Content(text=text, traceback=traceback_of(span))
        case Piece.GRAPH_INPUT | Piece.GRAPH_OUTPUT:
            state = instrumentation.input(span) if piece == Piece.GRAPH_INPUT else instrumentation.output(span)
            return Content() if state is NOT_RECORDED else Content(arguments={key: state} if key else state)
        case _:
            return Content()


def reply_in(output: object) -> ChatMessage | None:
    """Returns the message that an output ends with, if the assistant wrote it."""
    last = next(newest_first(output), None)
    return last if last and last.role == ASSISTANT else None


def result_in(output: object) -> ChatMessage | None:
    """Returns the message that a tool returned, alone or in a command.

    A tool that is called without an id returns none.
    """
    if not isinstance(output, dict):
        return None
    return next((message for message in newest_first(output) if message.role == TOOL), None)


def is_command_to(given: Any, result: object) -> bool:
    """Says whether a graph was given a command.

    A state may have a field named `resume` too, which its result repeats.
    """
    return is_command(given) and (len(given) > 1 or as_object(result).get("resume") != given["resume"])


def prompt_in(payload: object, instrumentation: Instrumentation) -> ChatMessage | None:
    """Returns the last message that a person wrote."""
    return next((it for it in newest_first(payload, skip_replies=True) if is_prompt(it, instrumentation)), None)


def is_prompt(message: ChatMessage, instrumentation: Instrumentation) -> bool:
    return message.role == USER and not message.text.startswith(instrumentation.machine_texts)


def _prompt(instrumentation: Instrumentation, span: Span) -> Content:
    state = instrumentation.input(span)
    if state is NOT_RECORDED:
        return Content()
    if is_command_to(state, instrumentation.output(span)):
        if state["resume"] is not None:
            return _paragraphs(fields_text(state["resume"]))
        state = state.get("update")
    if isinstance(state, str):
        # OpenInference writes a state of one text without its name, which the result still has.
        names = [name for name, value in fields_of(instrumentation.output(span)).items() if value == state]
        return Content(text=f"{names[0]}: {state}" if len(names) == 1 else state)
    fields = {} if instrumentation.role(span) is Role.MODEL else fields_of(state)
    if message := prompt_in(state, instrumentation):
        return _of_message(message, fields)
    return _paragraphs(fields_text(fields) if fields else values_text(state))


def _outcome(given: object, result: Any) -> Content:
    """Returns a graph's result, without the fields that only repeat the input, unless there is nothing else."""
    if not isinstance(result, dict | list):
        return Content(text=text_of(result))
    fields = fields_of(result)
    new = {name: it for name, it in fields.items() if it != as_object(given).get(name) and it != as_text(given)}
    last = next(newest_first(result), None) if isinstance(result, dict) else reply_in(result)
    if last and (last.role == ASSISTANT or (last.role == TOOL and not new)):
        return _of_message(last, new)
    # Lists and objects, such as documents, are long and seldom the answer.
    texts_first = dict(sorted((new or fields).items(), key=lambda it: isinstance(it[1], dict | list)))
    return _paragraphs(fields_text(texts_first or result))


def _sent(instrumentation: Instrumentation, span: Span) -> Content:
    payload = instrumentation.input(span)
    messages = list(newest_first(as_object(payload).get("prompts", [payload])))
    if (instructions := instrumentation.instructions(span)) is not NOT_RECORDED:
        messages.extend(newest_first({"role": "system", "parts": instructions}))
    return Content(messages=tuple(Message(message.role, shown(message)) for message in reversed(messages)))


def _of_reply(reply: ChatMessage | None, piece: str, key: str) -> Content:
    if reply is None or (key and int(key) >= len(reply.calls)):
        return Content()
    if key:
        arguments = reply.calls[int(key)].arguments
        return _arguments(arguments) if piece == Piece.REQUEST else _paragraphs(fields_text(arguments))
    return Content(text=reply.thinking) if piece == Piece.THINKING else _of_message(reply)


def _arguments(arguments: Any, description: str | None = None) -> Content:
    if arguments is NOT_RECORDED:
        return Content()
    return Content(text=values_text(arguments), arguments=arguments, description=description)


def _result(output: Any) -> Content:
    if message := result_in(output):
        return _of_message(message)
    return Content() if output is NOT_RECORDED else Content(text=text_of(output))


def _of_message(message: ChatMessage | None, fields: dict[str, Any] | None = None) -> Content:
    if message is None:
        return Content()
    text = _paragraphs(message.text, fields_text(fields)).text if fields else message.text
    return Content(text=text, images=tuple(message.images))


def _paragraphs(*texts: str) -> Content:
    return Content(text="\n\n".join(filter(None, texts)) or None)
