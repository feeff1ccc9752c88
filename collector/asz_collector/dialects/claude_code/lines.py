"""Decodes Claude Code's JSON into the fields that are used. A damaged line loses only what cannot be read."""

from typing import Any

import msgspec
from msgspec import UNSET, Struct, UnsetType, field, inspect

from asz_collector.core.sources import Unit
from asz_collector.dialects.kit.decoding import salvage

# Blocks can hold blocks. None that is read lies deeper than this.
MAX_DEPTH = 12


class ImageSource(Struct, gc=False):
    media_type: str | None = None
    data: str | None = None


class Block(Struct, gc=False):
    type: str = ""
    text: str | None = None
    thinking: str | None = None
    id: str | None = None
    name: str | None = None
    input: Any = None
    tool_use_id: str | None = None
    content: "str | list[Block] | Block | None" = None
    is_error: bool | None = None
    source: ImageSource | None = None
    tool_name: str | None = None
    title: str | None = None
    url: str | None = None


class CacheWrites(Struct, gc=False):
    ephemeral_1h_input_tokens: Any = None


class OutputDetails(Struct, gc=False):
    thinking_tokens: Any = None


class ServerTools(Struct, gc=False):
    web_search_requests: Any = None


class Tokens(Struct, gc=False):
    input_tokens: Any = None
    output_tokens: Any = None
    cache_read_input_tokens: Any = None
    cache_creation_input_tokens: Any = None
    cache_creation: CacheWrites | None = None
    output_tokens_details: OutputDetails | None = None
    server_tool_use: ServerTools | None = None
    speed: str | None = None
    service_tier: str | None = None
    inference_geo: str | None = None
    # The passes that the provider made within one call, each with its `type` and perhaps another `model`.
    iterations: "list[Tokens] | None" = None
    type: str | None = None
    model: str | None = None


class Message(Struct, gc=False):
    id: str | None = None
    model: str | None = None
    content: str | list[Block] | None = None
    usage: Tokens | None = None
    stop_reason: str | None = None


class Details(Struct, rename="camel", gc=False):
    """The fields that are read from a line's small nested objects. One type serves all, as their keys do not clash."""

    kind: str | None = None
    trigger: str | None = None
    session_id: str | None = None
    decision: str | None = None
    source: str | None = None
    original_cwd: str | None = None


class Report(Struct, rename="camel", gc=False):
    """The client's own account of a tool's result."""

    status: Any = None
    agent_id: str | None = None
    resumed_agent_id: str | None = None
    run_id: str | None = None
    task_id: str | None = None
    background_task_id: str | None = None
    persisted_output_path: str | None = None
    script_path: str | None = None
    name: Any = None
    teammate: Any = field(default=None, name="agent_id")


class Progress(Struct, rename="camel", gc=False):
    agent_id: str | None = None
    hook_name: str | None = None
    message: "Line | str | None" = None  # From a sub-agent: a line of its transcript.


class Line(Struct, rename="camel", gc=False):
    type: str = ""
    subtype: str | None = None
    uuid: str | None = None
    parent_uuid: str | UnsetType | None = UNSET
    logical_parent_uuid: str | None = None
    timestamp: str | None = None
    session_id: str | None = None
    agent_id: str | None = None
    is_sidechain: bool | None = None
    cwd: str | None = None
    git_branch: str | None = None
    version: str | None = None
    entrypoint: str | None = None
    message: Message | None = None
    content: str | list[Block] | None = None
    # User lines.
    is_meta: bool | None = None
    is_compact_summary: bool | None = None
    prompt_id: str | None = None
    prompt_source: str | None = None
    turn_origin: str | None = None
    origin: Details | None = None
    tool_use_result: Report | str | list[msgspec.Raw] | None = None
    tool_denial_kind: str | None = None
    permission_decision: Details | None = None
    user_feedback: str | None = None
    # Assistant lines.
    request_id: str | None = None
    api_block_index: int | None = None
    is_api_error_message: bool | None = None
    is_aborted_mid_stream: bool | None = None
    # Marks of other sessions.
    forked_from: Details | None = None
    request_session_id: str | None = None
    process_session_id: str | None = field(default=None, name="session_id")
    # Attachments, system lines and progress.
    attachment: dict[str, Any] | None = None
    rendered: list[Block] | None = None
    compact_metadata: Details | None = None
    error: Any = None
    data: Progress | None = None
    parent_tool_id: str | None = field(default=None, name="parentToolUseID")
    worktree_session: Details | None = None
    # Titles.
    summary: str | None = None
    leaf_uuid: str | None = None
    ai_title: str | None = None
    agent_name: str | None = None
    custom_title: str | None = None
    # The input queue and workflow journals.
    operation: str | None = None
    reason: str | None = None
    label: str | None = None
    result: Any = None


class Decoded(Struct, gc=False):
    lines: list[Line]  # More than one where writes ran together.
    damaged: bool


_decode = msgspec.json.Decoder(Line).decode
_TYPES: dict[type[Struct], inspect.Type] = {shape: inspect.type_info(shape) for shape in (Line, Message, Tokens)}
_BLANK = "\ufeff \t\r\n".encode()
_SCALARS: dict[type, type] = {
    inspect.StrType: str,
    inspect.BoolType: bool,
    inspect.IntType: int,
    inspect.DictType: dict,
    inspect.NoneType: type(None),
}


def decode(unit: Unit) -> Decoded:
    if unit.parsed is None:
        try:
            unit.parsed = Decoded([_decode(unit.data)], False)
        except (msgspec.MsgspecError, UnicodeError, RecursionError):
            unit.parsed = _decode_damaged(unit.data)
    decoded: Decoded = unit.parsed
    return decoded


def embedded_line(line: Line) -> Line | None:
    """Returns the line of a sub-agent that a progress line repeats."""
    data = line.data
    return data.message if data and data.agent_id and isinstance(data.message, Line) else None


def blocks_of(content: str | list[Block] | Block | None) -> list[Block]:
    if isinstance(content, list):
        return content
    if isinstance(content, str):
        return [Block("text", content)]
    return [] if content is None else [content]


def first_text(result: Block) -> str:
    return next((inner.text for inner in blocks_of(result.content) if inner.text), "")


def message_blocks(line: Line) -> list[Block]:
    """Returns a line's content blocks, wherever its type keeps them."""
    if line.message is not None:
        return blocks_of(line.message.content)
    if line.attachment is not None:
        prompt = fitted(Message, {"content": line.attachment.get("prompt")})
        return blocks_of(prompt.content)
    return blocks_of(line.content)


def fitted(shape: type[Struct], value: object) -> Any:
    """Builds a `shape` from those parts of a JSON value that have the expected type."""
    result = _fit(value, _TYPES[shape])
    return shape() if result is UNSET else result


def _decode_damaged(data: bytes) -> Decoded:
    values, damaged = salvage(data, "type")
    if damaged:
        # What is left of a torn line can end in a whole content block, which has a type too.
        values = [value for value in values if value.keys() & {"uuid", "sessionId", "leafUuid", "agentId"}]
    return Decoded([fitted(Line, value) for value in values], damaged or (not values and bool(data.strip(_BLANK))))


def _fit(value: Any, expected: inspect.Type, depth: int = 0) -> Any:
    """Returns UNSET for a value of another type."""
    if depth > MAX_DEPTH:
        return UNSET
    match expected:
        case inspect.UnionType(types=choices):
            return next((it for choice in choices if (it := _fit(value, choice, depth)) is not UNSET), UNSET)
        case inspect.StructType(cls=shape, fields=fields) if isinstance(value, dict):
            present = (it for it in fields if it.encode_name in value)
            given = {it.name: _fit(value[it.encode_name], it.type, depth + 1) for it in present}
            return shape(**{name: item for name, item in given.items() if item is not UNSET})
        case inspect.ListType(item_type=item_type) if isinstance(value, list):
            return [it for item in value if (it := _fit(item, item_type, depth + 1)) is not UNSET]
        case inspect.AnyType():
            return value
    return value if type(value) is _SCALARS.get(type(expected)) else UNSET
