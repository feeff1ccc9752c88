"""Reads a message of version 2, which holds in one row what earlier versions kept as parts."""

from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from asz_assembler.records import Category, Kind, Location, Outcome, Part, PartKind, Record, Ref, Refusal, Refuser
from asz_collector.dialects.base import Content, Image
from asz_collector.dialects.kit.decoding import epoch_ms, label
from asz_collector.dialects.kit.loose import (
    Object,
    as_integer,
    as_object,
    as_objects,
    as_text,
    at,
    images_of,
    nth,
    texts_of,
)
from asz_collector.dialects.kit.refusals import REASON
from asz_collector.dialects.kit.usage import served_by
from asz_collector.dialects.opencode.messages import ABORTED, Message, records_of, usage_in
from asz_collector.dialects.opencode.parts import TOOLS, WORDING, Piece, piece_of

TABLE = "session_message"

_SILENT = ("agent-switched", "model-switched", "location-switched", "idle")
_BY_RULE = "Permission denied"


def read_message(name: str, fields: Object, location: Location, cwd: str | None) -> tuple[Message, list[Record]]:
    kind, error = label(fields.get("type")), as_object(fields.get("error"))
    is_aborted = error.get("type") == "aborted"
    error_name = (label(error.get("type")) or "error") if error else None
    message = Message(
        name,
        location,
        kind,
        epoch_ms(at(fields, "time", "created")),
        epoch_ms(at(fields, "time", "completed")),
        label(at(fields, "model", "id")),
        served_by(usage_in(as_object(fields.get("tokens")), holds_reasoning=False), at(fields, "model", "providerID")),
        ABORTED if is_aborted else error_name,
        is_summary=False,
    )
    if kind == "assistant":
        pieces = [
            _piece(f"{name}/{place}", it, location, place, cwd)
            for place, it in enumerate(as_objects(fields.get("content")))
        ]
        # An earlier version marks the start of each call that reached the model with a part.
        started = [Piece(name, location, "step-start", None)] if pieces or is_aborted else []
        return message, list(records_of(message, started + pieces))
    if kind == "user":
        said = piece_of(name, {"type": "text", "text": fields.get("text")}, location)
        return message, list(records_of(message, [replace(said, said=said.said or Kind.INPUT)]))
    return message, list(_others(message, fields))


def _others(message: Message, fields: Object) -> Iterator[Record]:
    kind, location, status = message.role, message.location, fields.get("status")

    def record(kind: Kind, suffix: str = "", **more: Any) -> Record:
        return Record(kind, location, message.id + suffix, time=message.created, **more)

    if kind == "synthetic" and (source := at(fields, "metadata", "source")) in ("subagent", "shell"):
        child = label(at(fields, "metadata", "childID"))
        yield record(Kind.NOTIFICATION, content=Ref(location), name=source, child=child, opens_run=True)
    elif kind in ("synthetic", "system", "skill"):
        yield record(Kind.INJECTED, content=Ref(location), name=kind)
    elif kind == "shell":
        yield record(Kind.COMMAND, content=Ref(location), name="shell")
        if message.completed:
            outcome = Outcome.ERROR if fields.get("exit") else Outcome.OK
            yield record(Kind.COMMAND_OUTPUT, "/output", content=Ref(location, "output"), outcome=outcome)
    elif kind == "compaction":
        if message.usage:
            yield from records_of(replace(message, role="assistant", completed=message.created, error=None), [])
        if status in (None, "completed"):
            yield record(Kind.BOUNDARY, "/reset")
            yield record(Kind.SUMMARY, "/summary", content=Ref(location))
        elif message.error and message.error != ABORTED:
            yield record(Kind.API_ERROR, "/error", content=Ref(location), model=message.model)
    elif kind not in _SILENT:
        yield record(Kind.UNKNOWN, name=f"{TABLE}/{kind}")


def _piece(name: str, item: Object, location: Location, place: int, cwd: str | None) -> Piece:
    kind, state, ref = label(item.get("type")), as_object(item.get("state")), Ref(location, str(place))
    piece = Piece(name, location, kind, epoch_ms(at(item, "time", "created")))
    if kind in ("text", "reasoning") and as_text(item.get("text")).strip():
        piece.part = Part(PartKind.TEXT if kind == "text" else PartKind.THINKING, ref)
    elif kind == "tool":
        request = TOOLS.request(label(item.get("id")) or name, item.get("name"), state.get("input"), cwd)
        piece.part = Part(PartKind.TOOL_REQUEST, ref, request)
        details = _details(state)
        if request.category is Category.AGENT:
            piece.child = label(details.get("sessionID") or details.get("sessionId"))
        if state.get("status") in ("completed", "error"):
            began, ended = epoch_ms(at(item, "time", "ran")), epoch_ms(at(item, "time", "completed"))
            piece.result = Record(
                Kind.TOOL_RESULT,
                location,
                time=ended,
                content=Ref(location, f"{place}/result"),
                tool=request.id,
                child=piece.child,
                outcome=_outcome(state["status"], details),
                refusal=_refusal(as_object(state.get("error")), Ref(location, f"{place}/{REASON}")),
                duration_ms=ended - began if began and ended and ended >= began else None,
            )
    return piece


def _outcome(status: str, details: Object) -> Outcome:
    if status == "error" or details.get("exit"):
        return Outcome.ERROR
    return Outcome.LAUNCHED if details.get("status") == "running" else Outcome.OK


def _details(state: Object) -> Object:
    """Returns a tool's details, which early builds call `structured`."""
    return as_object(state.get("structured")) | as_object(state.get("metadata"))


def _refusal(error: Object, reason: Ref) -> Refusal | None:
    """Returns the refusal in an error. Its message is the person's feedback, unless a rule rejected the permission."""
    text = as_text(error.get("message"))
    if error.get("type") != "permission.rejected":
        return WORDING.refusal(text, reason)
    return Refusal(Refuser.RULE, inferred=True) if text.startswith(_BY_RULE) else Refusal(Refuser.PERSON, True, reason)


def content_at(fields: Object, part: str) -> Content:
    place, _, wanted = part.partition("/")
    if place.isdecimal():
        item = nth(as_objects(fields.get("content")), place)
        if item.get("type") != "tool":
            return Content(as_text(item.get("text")))
        state = as_object(item.get("state"))
        return _result(state, wanted) if wanted else TOOLS.content(item.get("name"), state.get("input"))
    if part == "output":
        output = fields.get("output")
        return Content(as_text(at(output, "output") or output), exit_code=as_integer(fields.get("exit")))
    if command := as_text(fields.get("command")):
        return Content(command, command=command)
    files = [it for it in as_objects(fields.get("files")) if as_text(it.get("mime")).startswith("image/")]
    images = tuple(Image(it["mime"], as_text(it["data"])) for it in files if it.get("data"))
    text = as_text(at(fields, "error", "message") or fields.get("text") or fields.get("summary"))
    return Content(text, images=images)


def _result(state: Object, wanted: str) -> Content:
    error, details = as_text(at(state, "error", "message")), _details(state)
    if wanted == REASON:
        return Content(WORDING.reason(error) or error)
    text = "\n".join(filter(None, [*texts_of(state.get("content")), error]))
    if not text and details.get("encoding") == "utf8":
        text = as_text(details.get("content"))
    images = images_of([{"image_url": it.get("uri")} for it in as_objects(state.get("content"))])
    return Content(text, images=images, exit_code=as_integer(details.get("exit")))
