"""Turns a message and its parts into Records."""

from collections.abc import Iterator, Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from asz_assembler.records import Kind, Location, PartKind, Record, Ref, Usage
from asz_collector.dialects.kit.decoding import count, digest, epoch_ms, label
from asz_collector.dialects.kit.loose import Object, as_object, at
from asz_collector.dialects.kit.usage import served_by, usage_of
from asz_collector.dialects.opencode.parts import Piece

ABORTED = "MessageAbortedError"
_KNOWN_PARTS = {
    *("text", "reasoning", "tool", "file", "subtask", "agent", "compaction"),
    *("step-start", "step-finish", "snapshot", "patch", "retry"),
}


class Message(Struct, gc=False):
    id: str
    location: Location
    role: str | None
    created: int | None
    completed: int | None
    model: str | None
    usage: Usage | None
    error: str | None
    is_summary: bool


def message_of(name: str, fields: Object, location: Location) -> Message:
    return Message(
        name,
        location,
        label(fields.get("role")),
        epoch_ms(at(fields, "time", "created")),
        epoch_ms(at(fields, "time", "completed")),
        label(fields.get("modelID")),
        served_by(usage_in(as_object(fields.get("tokens"))), fields.get("providerID")),
        label(at(fields, "error", "name")),
        fields.get("summary") is True,
    )


def usage_in(tokens: Object, *, holds_reasoning: bool | None = None) -> Usage | None:
    """Converts token counts. A call that has not ended, or that failed, has zeros."""
    counts = (tokens.get("input"), tokens.get("output"), at(tokens, "cache", "read"), at(tokens, "cache", "write"))
    stated, total = sum(count(it) or 0 for it in counts), count(tokens.get("total"))
    # Before version 2, only `total` shows whether the output includes reasoning. In versions with no total, it does.
    holds = (total is None or total <= stated) if holds_reasoning is None else holds_reasoning
    usage = usage_of(*counts, tokens.get("reasoning"), output_holds_reasoning=holds)
    return usage if stated else None


def records_of(message: Message, pieces: Sequence[Piece]) -> Iterator[Record]:
    if message.role == "user":
        yield from _said(message, pieces)
    elif message.role != "assistant":
        yield _record(Kind.UNKNOWN, message, message, name=f"message/{message.role}")
    elif message.usage or any(piece.type == "step-start" or (piece.part and piece.type != "tool") for piece in pieces):
        yield from _call(message, pieces)
    else:
        yield from _run_by_person(message, pieces)
    if message.error == ABORTED:
        yield _record(Kind.INTERRUPT, message, message, "/error", time=message.completed)
    elif message.error:
        failed = {"time": message.completed, "content": Ref(message.location), "model": message.model}
        yield _record(Kind.API_ERROR, message, message, "/error", **failed)
    for piece in pieces:
        if piece.type not in _KNOWN_PARTS:
            yield _record(Kind.UNKNOWN, message, piece, name=f"part/{piece.type}")


def _said(message: Message, pieces: Sequence[Piece]) -> Iterator[Record]:
    """Yields the Records of a user's message: first what was typed, then what was attached."""
    said = sorted((it for it in pieces if it.said), key=lambda it: (it.said is Kind.INJECTED, it.type != "text"))
    for number, piece in enumerate(said):
        kind = Kind.INJECTED if number or not piece.said else piece.said
        text_name = "shell" if kind is Kind.COMMAND else None
        name = text_name if piece.type == "text" else piece.type
        record = _record(kind, message, piece, time=message.created, content=Ref(piece.location), name=name)
        if kind is Kind.INPUT and piece.from_plugin:
            record = replace(record, kind=Kind.NOTIFICATION, former_kind=kind, name="plugin", opens_run=True)
        yield record


def _call(message: Message, pieces: Sequence[Piece]) -> Iterator[Record]:
    # A fork copies a call under a new id, with its start and tokens. The upgrade to version 2 changes its end.
    usage = message.usage
    tokens = usage and (usage.input, usage.output, usage.cache_read, usage.cache_write)
    shared = message.completed and digest(repr((message.created, message.model, tokens)))
    call: dict[str, Any] = {"call": message.id, "model": message.model, "shared_key": shared or None}
    yield _record(Kind.RESPONSE, message, message, usage=message.usage, **call)
    texts = [piece for piece in pieces if piece.part and piece.part.kind is PartKind.TEXT]
    for piece in pieces:
        if piece.part and not (message.is_summary and piece in texts):
            yield _record(Kind.RESPONSE, message, piece, parts=(piece.part,), **call)
        if piece.result:
            yield replace(piece.result, id=f"{piece.id}/result")
        elif piece.child and piece.part and piece.part.request:
            yield _record(Kind.BOOKKEEPING, message, piece, "/child", tool=piece.part.request.id, child=piece.child)
    if message.is_summary and message.completed and not message.error:
        yield _record(Kind.BOUNDARY, message, message, "/reset", time=message.completed)
        for piece in texts:
            yield _record(Kind.SUMMARY, message, piece, time=message.completed, content=Ref(piece.location))
    # The reply is whole only when the message is completed, so that time ends the Talk.
    elif message.completed and not message.error:
        yield _record(Kind.RESPONSE, message, message, "/end", time=message.completed, **call)


def _run_by_person(message: Message, pieces: Sequence[Piece]) -> Iterator[Record]:
    """Yields a person's shell command or a command's sub-task, which the client writes as a model's tool call."""
    for piece in pieces:
        if piece.child:
            yield _record(Kind.DELEGATION, message, piece, content=Ref(piece.location), child=piece.child)
        elif piece.result:
            yield _record(Kind.INJECTED, message, piece, content=Ref(piece.location), name="command")
            yield replace(piece.result, kind=Kind.COMMAND_OUTPUT, id=f"{piece.id}/result")


def _record(kind: Kind, message: Message, of: Message | Piece, suffix: str = "", **fields: Any) -> Record:
    time = fields.pop("time", None) or (of.time if isinstance(of, Piece) else None) or message.created
    return Record(kind, of.location, of.id + suffix, time=time, **fields)
