"""Reads the rows of one chat in the editor's database. Cursor calls a message a bubble."""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from asz_assembler.records import (
    Category,
    Kind,
    Location,
    Outcome,
    Part,
    PartKind,
    Record,
    Ref,
    Refusal,
    Refuser,
    Usage,
)
from asz_collector.core.sources import Unit
from asz_collector.dialects.base import Content
from asz_collector.dialects.cursor.turns import TOOLS, Turn
from asz_collector.dialects.kit.decoding import count, epoch_ms, label, path_of, shared_key, time_ms, values_text
from asz_collector.dialects.kit.lines import unread
from asz_collector.dialects.kit.loose import Object, as_integer, as_object, as_text, at, embedded_json, first_text
from asz_collector.dialects.kit.rows import Row, row_of
from asz_collector.dialects.kit.tools import prompt_digest
from asz_collector.dialects.kit.usage import usage_of

KIND = "chat"

_PERSON, _ASSISTANT = 1, 2
_AUTOMATIC = "default"  # In place of a model's name, where Cursor chose the model.
_INFERRED = "Cursor does not record model calls. This one is inferred from the order of the messages."


class _Message(Struct, gc=False):
    """A message without its text."""

    id: str
    location: Location
    position: int
    is_prompt: bool
    time: int | None
    model: str | None = None
    usage: Usage | None = None
    model_call: str | None = None
    prompt: str | None = None
    parts: tuple[Part, ...] = ()
    others: tuple[Record, ...] = ()  # What follows its parts, or stands in their place.
    is_lost: bool = False
    generation: int = 0  # The last generation of the chat that listed it.


class Chat:
    def __init__(self) -> None:
        self.row: Row | None = None
        self.unread: list[Record] = []
        self._generation = 0
        self._messages: dict[str, _Message] = {}

    def read(self, unit: Unit) -> None:
        row, generation = row_of(unit), unit.location.generation
        if row.table == "chat" and row.columns.get("damaged"):
            # Its generation lists no messages, which does not mean that they were taken back.
            self.unread = [unread(unit)]
        elif row.table == "chat":
            if generation != self._generation:
                self.unread = []
            self.row, self._generation = row, generation
        elif row.table == "message":
            message = _message_of(row, self.cwd)
            # What was read before an upgrade wiped it stays.
            if message.is_lost and (known := self._messages.get(message.id)) and not known.is_lost:
                message = replace(known, position=message.position)
            self._messages[message.id] = replace(message, generation=generation)
        else:
            self.unread.append(unread(unit, row.table))

    @property
    def cwd(self) -> str | None:
        return path_of(self.row.columns.get("cwd")) if self.row else None

    def turns(self) -> tuple[list[Turn], list[tuple[int, Turn]]]:
        """Returns the turns that the chat lists now, and the undone ones, each with the number of the turn after it."""
        messages = sorted(self._messages.values(), key=lambda it: (it.generation, it.position))
        # The chat has only the model that is selected now, so that counts only where no message names one.
        selected = self.row.columns.get("modelName") if self.row and not any(it.model for it in messages) else None
        live = _split([it for it in messages if it.generation >= self._generation])
        gone = _split([it for it in messages if it.generation < self._generation])
        places = [sum(turn[0].position < it[0].position for turn in live) for it in gone]
        turns = [_turn(it, label(selected)) for it in (*live, *gone)]
        return turns[: len(live)], list(zip(places, turns[len(live) :], strict=True))


def _split(messages: list[_Message]) -> list[list[_Message]]:
    turns: list[list[_Message]] = []
    for message in messages:
        if message.is_prompt or not turns or turns[-1][-1].generation != message.generation:
            turns.append([])
        turns[-1].append(message)
    return turns


def _turn(messages: list[_Message], model: str | None) -> Turn:
    records: list[Record] = []
    call: dict[str, Any] = {}
    last = None
    for message in messages:
        model = message.model or model
        if message.parts or message.usage:
            if last is None or _begins_call(last, message):
                call = {"call": message.id, "shared_key": shared_key(message.id), "note": _INFERRED}
            fields: dict[str, Any] = {
                "model": None if model == _AUTOMATIC else model,
                "usage": message.usage,
                "time": message.time,
            }
            records.append(Record(Kind.RESPONSE, message.location, message.id, parts=message.parts, **call, **fields))
            last = message
        records += message.others
    return Turn(messages[0].id, messages[0].prompt, records, any(it.is_lost for it in messages))


def _begins_call(last: _Message, message: _Message) -> bool:
    """Says whether a message begins a new call.

    A call thinks, speaks and then asks for tools, so text or thinking after a tool begins the next call.
    """
    if last.usage and message.usage:
        return True
    if last.model_call and message.model_call:
        return last.model_call != message.model_call
    return any(it.request for it in last.parts) and any(not it.request for it in message.parts)


def _message_of(row: Row, cwd: str | None) -> _Message:
    fields, location = row.columns, row.location
    created = fields.get("createdAt")
    time = time_ms(created) or epoch_ms(created) or epoch_ms(at(fields, "timingInfo", "clientRpcSendTime"))
    name, kind = row.key.removeprefix("message/"), fields.get("type")
    is_prompt = kind == _PERSON and not fields.get("isSimulatedMsg")
    message = _Message(name, location, count(fields.get("position")) or 0, is_prompt, time)
    message.model = label(at(fields, "modelInfo", "modelName"))
    if fields.get("missing") or fields.get("damaged"):
        message.is_lost = True
        message.others = (Record(Kind.UNREADABLE, location, f"{name}/lost", name="lost message"),)
        message.others += (Record(Kind.INPUT, location, name),) if is_prompt else ()
    elif kind == _PERSON:
        message.prompt = prompt_digest(as_text(fields.get("text")))
        said = Kind.INPUT if is_prompt else Kind.NOTIFICATION
        message.others = (Record(said, location, name, time=time, content=Ref(location), opens_run=not is_prompt),)
    elif kind == _ASSISTANT:
        counts = at(fields, "tokenCount", "inputTokens"), at(fields, "tokenCount", "outputTokens")
        message.usage = usage_of(*counts) if any(map(count, counts)) else None
        message.model_call = label(at(fields, "toolFormerData", "modelCallId"))
        message.parts = tuple(_parts(fields, message, cwd))
        message.others = tuple(_endings(fields, message))
    else:
        message.others = (Record(Kind.UNKNOWN, location, name, name=label(f"message of type {kind}")),)
    return message


def _parts(fields: Object, message: _Message, cwd: str | None) -> Iterator[Part]:
    tool = as_object(fields.get("toolFormerData"))
    if as_text(at(fields, "thinking", "text")).strip():
        yield Part(PartKind.THINKING, Ref(message.location, "thinking"))
    if as_text(fields.get("text")).strip():
        yield Part(PartKind.TEXT, Ref(message.location))
    if tool.get("name"):
        request = TOOLS.request(label(tool.get("toolCallId")) or message.id, tool["name"], _arguments(tool), cwd)
        yield Part(PartKind.TOOL_REQUEST, Ref(message.location, "request"), request)


def _endings(fields: Object, message: _Message) -> Iterator[Record]:
    tool, location = as_object(fields.get("toolFormerData")), message.location
    request = message.parts[-1].request if message.parts else None
    result, status = as_object(embedded_json(tool.get("result"))), tool.get("status")
    is_refused = tool.get("userDecision") == "rejected" or result.get("rejected") is True
    starts_agent = request and request.category is Category.AGENT
    child = label(tool.get("subagentComposerId") or result.get("agentId")) if starts_agent else None
    if request and status == "cancelled" and not is_refused:
        yield Record(Kind.INTERRUPT, location, f"{message.id}/result")
    elif request and (is_refused or status in ("completed", "error") or "result" in tool):
        failed = is_refused or status == "error" or _exit_code(result)
        yield Record(
            Kind.TOOL_RESULT,
            location,
            f"{message.id}/result",
            content=Ref(location, "result"),
            tool=request.id,
            outcome=Outcome.ERROR if failed else Outcome.OK,
            refusal=Refusal(Refuser.PERSON) if is_refused else None,
            child=child,
        )
    elif request and child:
        yield Record(Kind.BOOKKEEPING, location, f"{message.id}/child", tool=request.id, child=child)
    if fields.get("errorDetails"):
        yield Record(Kind.API_ERROR, location, f"{message.id}/error", time=message.time, content=Ref(location, "error"))


def _arguments(tool: Object) -> Any:
    """Returns a tool's arguments.

    Some versions leave the model's arguments empty, and keep only the editor's form of them.
    """
    return embedded_json(tool.get("rawArgs")) or embedded_json(tool.get("params"))


def _exit_code(result: Object) -> int | None:
    return as_integer(result.get("exitCodeV2", result.get("exitCode")))


def content_at(unit: Unit, part: str) -> Content:
    fields = row_of(unit).columns
    tool = as_object(fields.get("toolFormerData"))
    if part == "request":
        return TOOLS.content(tool.get("name"), _arguments(tool))
    if part == "result":
        result = embedded_json(tool.get("result"))
        error = embedded_json(tool.get("error"))
        text = (
            first_text(as_object(error), ("modelVisibleErrorMessage", "clientVisibleErrorMessage"))
            or values_text(error)
            or first_text(as_object(result), ("output", "contents"))
            or values_text(result)
        )
        return Content(text, exit_code=_exit_code(as_object(result)))
    if part == "error":
        return Content(values_text(fields.get("errorDetails")))
    return Content(as_text(at(fields, "thinking", "text") if part == "thinking" else fields.get("text")))
