"""What a row of `messages` is, and the content that a Ref into it points at."""

import re
from enum import Enum, auto
from hashlib import blake2b

from msgspec import Struct

from asz_assembler.records import Kind, Location, Part, PartKind, Ref, Refusal
from asz_collector.core.sources import Unit
from asz_collector.dialects.base import Content
from asz_collector.dialects.hermes import prompts, tools
from asz_collector.dialects.kit.decoding import epoch_ms, label
from asz_collector.dialects.kit.loose import (
    Object,
    as_object,
    as_objects,
    as_text,
    embedded_json,
    images_of,
    nth,
    texts_of,
)
from asz_collector.dialects.kit.refusals import REASON
from asz_collector.dialects.kit.rows import Row, row_of

SYSTEM_PROMPT = "system_prompts"
SUMMARY = "summary"
_THINKING = "thinking"
_JSON_PREFIX = "\x00json:"
_SUMMARY_OPENINGS = ("[CONTEXT COMPACTION", "[CONTEXT SUMMARY]:")
_SUMMARY_END = re.compile(r"--- END OF CONTEXT SUMMARY[^\n]*---")
_MERGED = re.compile(r"\[PRIOR CONTEXT[^\n\]]*\](.*?)\[END OF PRIOR CONTEXT[^\n\]]*\]", re.DOTALL)
_KINDS = {
    "user": Kind.INPUT,
    "assistant": Kind.RESPONSE,
    "tool": Kind.TOOL_RESULT,
    "system": Kind.INJECTED,
    "developer": Kind.INJECTED,
    "session_meta": Kind.BOOKKEEPING,
}


class State(Enum):
    LIVE = auto()
    COMPACTED = auto()
    REWOUND = auto()


class Message(Struct, gc=False):
    """A row without its text. One with a summary merged into it makes two."""

    location: Location
    kind: Kind
    identity: str  # Equal in a row and in the copy that a rewrite makes of it.
    state: State
    time: float | None
    first_generation: int  # The first and the last generation of the source that held the row.
    last_generation: int
    name: str | None = None
    tool: str | None = None
    failed: bool = False
    refusal: Refusal | None = None
    parts: tuple[Part, ...] = ()


def messages_in(row: Row, first_generation: int) -> list[Message]:
    columns, location = row.columns, row.location
    summary, text = _split(columns)
    role, state = as_text(columns.get("role")), _state(columns)
    time = None if epoch_ms(columns.get("timestamp"), 1000) is None else columns["timestamp"]
    message = Message(location, _kind(role, text, columns), "", state, time, first_generation, location.generation)
    # A compaction shortens old results and arguments, so those are known by their ids alone.
    if message.kind is Kind.TOOL_RESULT:
        message.tool, message.name = label(columns.get("tool_call_id")), label(columns.get("tool_name"))
        message.failed, message.identity = tools.failed(text), _digest(role, message.tool or text)
        if message.failed:
            message.refusal = tools.WORDING.refusal(tools.error_in(text), Ref(location, REASON))
    elif message.kind is Kind.RESPONSE:
        calls = _tool_calls(columns)
        message.parts = _parts(location, text, columns, calls)
        message.identity = _digest(role, text.strip(), *(tools.call_id(it) or tools.name_of(it) for it in calls))
    else:
        message.name = None if role == "user" else label(role)
        message.identity = _digest(role, "" if role == "system" else _first_words(columns, text))
    if summary is None:
        return [message]
    identity = _digest(SUMMARY, summary)
    handover = Message(location, Kind.SUMMARY, identity, state, time, first_generation, location.generation)
    return [handover, message] if text or message.parts or message.tool else [handover]


def content_at(unit: Unit, part: str) -> Content:
    row = row_of(unit)
    columns = row.columns
    if row.table == SYSTEM_PROMPT:
        return Content(text=as_text(columns.get("prompt")))
    if part == _THINKING:
        return Content(text=_thinking(columns))
    if part.isdecimal():
        return tools.request_content(nth(_tool_calls(columns), part))
    summary, text = _split(columns)
    if part == REASON:
        return Content(text=tools.WORDING.reason(tools.error_in(text)).partition(tools.AFTER_REASON)[0])
    if part == SUMMARY:
        return Content(text=summary)
    role = columns.get("role")
    images = images_of(_content(columns))
    if role == "tool":
        return Content(text=tools.result_text(text), images=images, exit_code=tools.exit_code(text))
    return Content(text=prompts.typed_text(text) if role == "user" else text, images=images)


def _content(columns: Object) -> object:
    content = columns.get("content")
    if isinstance(content, str) and content.startswith(_JSON_PREFIX):
        body = content.removeprefix(_JSON_PREFIX)
        value = embedded_json(body)
        return value if isinstance(value, list) else as_object(value).get("content", body)
    return str(content) if isinstance(content, int | float) else content


def _split(columns: Object) -> tuple[str | None, str]:
    """Returns the summary in a message, if any, and the message's own text."""
    text = "\n".join(texts_of(_content(columns)))
    if merged := _MERGED.match(text):
        return _SUMMARY_END.split(text[merged.end() :], maxsplit=1)[0].strip(), merged[1].strip()
    if columns.get("_compressed_summary") or (text.startswith(_SUMMARY_OPENINGS) and columns.get("role") != "tool"):
        summary, *rest = _SUMMARY_END.split(text, maxsplit=1)
        return summary.strip(), "".join(rest).strip()
    return None, text


def _first_words(columns: Object, text: str) -> str:
    """Returns only the first of several texts, because a compaction puts a placeholder text where an image was."""
    texts = texts_of(_content(columns))
    return (texts[0] if len(texts) > 1 and text.startswith(texts[0]) else text).strip()


def _kind(role: str, text: str, columns: Object) -> Kind:
    kind = _KINDS.get(role, Kind.UNKNOWN)
    if kind is not Kind.INPUT:
        return kind
    kind = prompts.kind_of(text)
    scaffolding = columns.get("display_kind") == "hidden" or columns.get("observed") == 1
    return Kind.INJECTED if scaffolding and kind is Kind.INPUT else kind


def _state(columns: Object) -> State:
    if columns.get("active") != 0:
        return State.LIVE
    return State.COMPACTED if columns.get("compacted") else State.REWOUND


def _parts(location: Location, text: str, columns: Object, calls: list[Object]) -> tuple[Part, ...]:
    parts = [Part(PartKind.THINKING, Ref(location, _THINKING))] if _thinking(columns) else []
    if text.strip():
        parts.append(Part(PartKind.TEXT, Ref(location)))
    requests = enumerate(map(tools.request_of, calls))
    return (*parts, *(Part(PartKind.TOOL_REQUEST, Ref(location, str(index)), it) for index, it in requests))


def _thinking(columns: Object) -> str:
    stated = as_text(columns.get("reasoning")).strip() or as_text(columns.get("reasoning_content")).strip()
    return stated or "\n\n".join(texts_of(embedded_json(columns.get("reasoning_details"))))


def _tool_calls(columns: Object) -> list[Object]:
    return as_objects(embedded_json(columns.get("tool_calls")))


def _digest(*texts: str) -> str:
    return blake2b("\x00".join(texts).encode(), digest_size=10).hexdigest()
