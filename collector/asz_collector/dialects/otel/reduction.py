"""Reduces a span to an Operation. No text survives this step."""

import re
import sys
import zlib
from collections.abc import Iterable
from itertools import takewhile
from typing import Any

from msgspec.structs import replace

from asz_assembler.records import Outcome, Part, PartKind, Ref, Refusal, ToolRequest, Usage
from asz_collector.core.sources import Unit
from asz_collector.dialects.kit.decoding import label, signature
from asz_collector.dialects.kit.loose import as_object, embedded_json
from asz_collector.dialects.otel.content import Piece, is_command_to, is_prompt, prompt_in, reply_in, result_in
from asz_collector.dialects.otel.conventions import (
    CONVERSATION,
    NOT_RECORDED,
    OTEL,
    Instrumentation,
    Role,
    app_session,
    exception_of,
    was_stopped,
)
from asz_collector.dialects.otel.evaluations import evaluation_of
from asz_collector.dialects.otel.frameworks import instrumentation_of
from asz_collector.dialects.otel.labels import labels_of
from asz_collector.dialects.otel.messages import ASSISTANT, TOOL, USER, ChatMessage, is_command, newest_first, text_of
from asz_collector.dialects.otel.operations import Answer, Given, Operation, Reply, Returned
from asz_collector.dialects.otel.states import fields_of, updates_in
from asz_collector.dialects.otel.unrecognised import is_like_model_call, listed_span, service_of, unread_call
from asz_collector.dialects.telemetry import Span

_WORD = re.compile(r"[\w.-]{1,80}")
_SEND = re.compile(r"Send\(node='([^']{1,200})'")


def operation_of(
    unit: Unit, span: Span, label_keys: Iterable[str], instrumentation: Instrumentation | None = None
) -> Operation:
    operation = Operation(
        span.id,
        span.parent,
        unit.location,
        span.start_ns,
        span.end_ns,
        span.duration_ms,
        _interned(service_of(span.resource)),
        label(span.attributes.get(CONVERSATION) or span.resource.get(CONVERSATION)),
    )
    if span.events:
        found = (evaluation_of(it, span.id, operation.ref(Piece.EXPLANATION, at)) for at, it in enumerate(span.events))
        operation.evaluations = tuple(filter(None, found))
    instrumentation = instrumentation or instrumentation_of(span)
    if instrumentation is None:
        operation.listing = listed_span(unit, span)
        operation.thread = app_session(span)
        operation.labels = labels_of(span, label_keys)
        return operation
    _read_run(operation, span, instrumentation)
    # The spans within a node inherit the labels of its graph, and add those of the framework.
    operation.labels = labels_of(span, label_keys, () if operation.namespace else instrumentation.labels(span))
    if operation.role is Role.MODEL:
        _read_model(operation, span, instrumentation)
    elif operation.role is Role.TOOL:
        _read_tool(operation, span, instrumentation)
    elif operation.role is Role.EMBEDDING:
        _read_call(operation, span, instrumentation)
        if operation.usage is None:
            operation.role = Role.CHAIN  # Frameworks give that kind to each wrapper around the request, too.
    else:
        _read_chain(operation, span, instrumentation)
        if operation.role is not Role.CHAIN:
            _read_sum(operation, span, instrumentation)
        elif instrumentation.runtime is OTEL and is_like_model_call(span):
            operation.listing = unread_call(unit, span)
    return operation


def _read_run(operation: Operation, span: Span, instrumentation: Instrumentation) -> None:
    context, role = instrumentation.context(span), instrumentation.role(span)
    operation.instrumentation = instrumentation
    operation.role = Role.GRAPH if role is Role.CHAIN and context.is_graph else role
    operation.thread = _interned(instrumentation.thread(span))
    operation.name = _interned(instrumentation.name(span))
    operation.namespace, operation.superstep, operation.is_task = context.namespace, context.superstep, context.is_task
    operation.node, operation.agent, operation.call = _interned(context.node), _interned(context.agent), context.call
    operation.summarises, operation.is_prebuilt = context.summarises, context.is_prebuilt
    operation.conversation = operation.conversation or context.conversation
    operation.edits_state, operation.dropped = context.edits_state, span.dropped_attributes
    operation.outcome = instrumentation.outcome(span)
    if span.failed or span.events:
        name, message = exception_of(span)
        operation.was_stopped = was_stopped(span)
        operation.exception = _digest(message or name) if message or name else None


def _read_model(operation: Operation, span: Span, instrumentation: Instrumentation) -> None:
    sent = instrumentation.input(span)
    if sent is not NOT_RECORDED:
        last = next(newest_first(sent), None)
        operation.given = Given.HISTORY if last and last.role != USER else Given.PROMPT
        operation.sent = operation.ref(Piece.SENT)
        if last is None or is_prompt(last, instrumentation) or prompt_in(sent, instrumentation):
            operation.prompt = operation.ref(Piece.PROMPT)
        if last and last.role == TOOL:
            operation.answers = _answers(operation, instrumentation, sent, Piece.RESULT_SENT)
    reply = operation.reply = _reply(operation, reply_in(instrumentation.output(span)))
    # LangSmith gives a failed model call the status OK and an empty message.
    if operation.outcome is Outcome.OK and not (reply and reply.parts) and operation.exception is not None:
        operation.outcome = Outcome.ERROR
    _read_call(operation, span, instrumentation)


def _read_call(operation: Operation, span: Span, instrumentation: Instrumentation) -> None:
    reply = operation.reply
    operation.name = _interned((reply and reply.model) or instrumentation.model(span))
    operation.scope = _interned(label(span.scope))
    operation.usage = _marked_if_local((reply and reply.usage) or instrumentation.usage(span), span, instrumentation)
    operation.response_id = (reply and reply.response_id) or instrumentation.response_id(span)


def _read_sum(operation: Operation, span: Span, instrumentation: Instrumentation) -> None:
    usage = _marked_if_local(instrumentation.usage(span), span, instrumentation)
    if usage or (instrumentation.hides_model_calls and operation.outcome is Outcome.OK):
        operation.summed = _interned(instrumentation.model(span)), usage


def _marked_if_local(usage: Usage | None, span: Span, instrumentation: Instrumentation) -> Usage | None:
    return replace(usage, local=True) if usage and instrumentation.is_local(span) else usage


def _read_tool(operation: Operation, span: Span, instrumentation: Instrumentation) -> None:
    arguments, output = instrumentation.input(span), instrumentation.output(span)
    if arguments is not NOT_RECORDED:
        operation.given = Given.PROMPT
        operation.signature = _signature(arguments)
    if operation.outcome is Outcome.PAUSED:
        operation.result = operation.ref(Piece.QUESTION)
    elif operation.outcome is Outcome.ERROR:
        is_told = output is not NOT_RECORDED and not any(event.name == "exception" for event in span.events)
        operation.result = operation.ref(Piece.RESULT if is_told else Piece.EXCEPTION)
        if is_told:
            operation.refusal = _refusal(instrumentation, text_of(output), operation.result)
    elif output is not NOT_RECORDED:
        operation.result = operation.ref(Piece.RESULT)
        if message := result_in(output):
            operation.call = message.answers or operation.call
            operation.refusal = _refusal(instrumentation, message.text, operation.result) if message.failed else None
            operation.outcome = Outcome.ERROR if message.failed else Outcome.OK


def _read_chain(operation: Operation, span: Span, instrumentation: Instrumentation) -> None:
    output = instrumentation.output(span)
    if instrumentation.has_input(span):
        # Only the outermost graph is given a command, so the history that every node is given stays undecoded.
        is_needed = not operation.namespace or operation.outcome is Outcome.ERROR
        state = instrumentation.input(span) if is_needed else NOT_RECORDED
        operation.given = Given.RESUME if not operation.namespace and _resumes(state, output) else Given.PROMPT
        if isinstance(state, str):
            operation.input_digest = _digest(state)
        elif operation.outcome is Outcome.ERROR:
            operation.input_fields = _fields_by_digest(fields_of(state))
        operation.prompt = operation.ref(Piece.PROMPT)
    elif operation.role is not Role.CHAIN and prompt_in(instrumentation.input(span), instrumentation):
        operation.prompt = operation.ref(Piece.PROMPT)
    operation.edges = instrumentation.edges(span)
    if output is NOT_RECORDED:
        return
    last = next(newest_first(output), None)
    if last and last.role == ASSISTANT:
        operation.reply = _reply(operation, last)
    elif last and last.role == TOOL:
        operation.answers = _answers(operation, instrumentation, output, Piece.RESULT_RETURNED)
    operation.returned = _returned(output, last)


def _returned(output: Any, last: ChatMessage | None) -> Returned:
    if isinstance(output, str):
        return Returned(bool(output), digest=_digest(output), word=output if _WORD.fullmatch(output) else None)
    fields = {name: value for update in updates_in(output) for name, value in fields_of(update).items()}
    lasts = (last, *(next(newest_first(value), None) for value in fields.values()))
    members = output if isinstance(output, list) else [output]
    targets = [as_object(it).get("goto") if is_command(it) else it for it in members]
    targets = [it for target in targets for it in (target if isinstance(target, list) else [target])]
    names = (found[1] if (found := _SEND.match(it)) else it for it in targets if isinstance(it, str))
    is_routing = all(is_command(it) or (isinstance(it, str) and _SEND.match(it)) for it in members)
    is_plain_data = not isinstance(output, dict | None) and not is_routing and not (last and last.role != USER)
    return Returned(
        has_fields=bool(fields) or is_plain_data,
        ends_with_result=last is not None and last.role == TOOL,
        field_of=_fields_by_digest(fields),
        calls=tuple(call.id for message in lasts if message for call in message.calls if call.id),
        goes_to=tuple(filter(None, map(label, names))) if is_routing else (),
    )


def _fields_by_digest(fields: dict[str, Any]) -> dict[int, str | None]:
    field_of: dict[int, str | None] = {}
    for name, value in fields.items():
        if isinstance(value, str):
            digest = _digest(value)
            field_of[digest] = None if digest in field_of else label(name)
    return field_of


def _resumes(state: Any, output: Any) -> bool:
    if not is_command_to(state, output):
        return state is None
    return state["resume"] is not None or not any(message.role == USER for message in newest_first(state))


def _reply(operation: Operation, message: ChatMessage | None) -> Reply | None:
    if message is None:
        return None
    parts = []
    if message.thinking:
        parts.append(Part(PartKind.THINKING, operation.ref(Piece.THINKING)))
    if message.text or message.images:
        parts.append(Part(PartKind.TEXT, operation.ref(Piece.TEXT)))
    for index, call in enumerate(message.calls):
        request = ToolRequest(call.id or f"{operation.id}:{index}", call.name, signature=_signature(call.arguments))
        parts.append(Part(PartKind.TOOL_REQUEST, operation.ref(Piece.REQUEST, index), request))
    digest = _digest(message.text) if message.text else None
    return Reply(tuple(parts), digest, message.usage, _interned(message.model), message.response_id)


def _answers(operation: Operation, instrumentation: Instrumentation, payload: Any, piece: Piece) -> tuple[Answer, ...]:
    """Returns the tool results that a list of messages ends with, the last one first."""
    answers = []
    for result in takewhile(lambda message: message.role == TOOL, newest_first(payload)):
        if result.answers:
            content = operation.ref(piece, result.answers)
            refusal = None if result.failed is False else _refusal(instrumentation, result.text, content)
            failed = result.text.startswith(instrumentation.failure_texts) if result.failed is None else result.failed
            answers.append(Answer(result.answers, Outcome.ERROR if failed or refusal else Outcome.OK, content, refusal))
    return tuple(answers)


def _refusal(instrumentation: Instrumentation, text: str, result: Ref) -> Refusal | None:
    wording = instrumentation.refusals
    return wording.refusal(text, Ref(result.location, f"{Piece.REASON}:{result.part}")) if wording else None


def _signature(arguments: object) -> int:
    """Returns a digest of arguments. A single argument's name is ignored, since some spans do not record it."""
    while isinstance(arguments := embedded_json(arguments), dict) and len(arguments) == 1:
        (arguments,) = arguments.values()
    return signature({} if arguments in (None, "", "null") else arguments)


def _digest(text: str) -> int:
    """Returns a digest of the stripped text, because Strands adds a newline to the reply that it repeats."""
    return zlib.crc32(text.strip().encode())


def _interned(name: str | None) -> str | None:
    """Interns a name, since thousands of spans repeat it."""
    return name and sys.intern(name)
