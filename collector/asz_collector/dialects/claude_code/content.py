"""Extracts the text and other content that a Ref points at."""

import re

import msgspec

from asz_collector.core.sources import Source, Unit
from asz_collector.dialects.base import Content, Image
from asz_collector.dialects.claude_code import markup, refusals, setup, signals, sources
from asz_collector.dialects.claude_code.draft import CONTEXT, EMBEDDED, RAW, REASON, SPOKEN
from asz_collector.dialects.claude_code.lines import Block, Line, blocks_of, decode, embedded_line, message_blocks
from asz_collector.dialects.claude_code.results import FETCHED
from asz_collector.dialects.claude_code.tools import TOOLS
from asz_collector.dialects.kit.decoding import values_text
from asz_proto.session_data_pb2 import SHAPE_TELEMETRY

_LANGUAGES = {sources.SCRIPT: "javascript", sources.MANIFEST: "json"}
_EXIT_CODE = re.compile(r"(?:Error: )?Exit code:? (\d{1,10})\b")
_FETCHED_EXIT_CODE = re.compile(rf"{FETCHED}.{{0,300}}?<exit_code>(-?\d{{1,10}})<", re.DOTALL)


def content(source: Source, unit: Unit, part: str) -> Content:
    if source.shape == SHAPE_TELEMETRY:
        return signals.content(source, unit, part)
    if part.endswith(RAW):
        text = unit.data.decode("utf-8-sig", errors="replace")
        language = _LANGUAGES.get(source.kind)
        return Content(text, command=text if language else None, language=language)
    index, _, part = part.rpartition("/")
    line = decode(unit).lines[int(index or 0)]
    if part.startswith(EMBEDDED):
        line, part = embedded_line(line) or Line(), part.removeprefix(EMBEDDED)
    if part.isdecimal():
        return _block_content(message_blocks(line)[int(part)])
    if part.startswith(REASON):
        return Content(refusals.reason_in(line, message_blocks(line)[int(part.removeprefix(REASON))]))
    if part == CONTEXT:
        return Content(markup.split(message_blocks(line))[0])
    if part == SPOKEN:
        return _spoken(message_blocks(line))
    whole = _whole(line)
    whole.setup, whole.is_sent = setup.items_in(line, whole.text or ""), setup.is_sent(line)
    return whole


def _block_content(block: Block) -> Content:
    if block.type.endswith("tool_use"):
        return TOOLS.content(block.name, block.input)
    if block.type.endswith("tool_result"):
        result = Content(block.content) if isinstance(block.content, str) else _all_of(blocks_of(block.content))
        if stated := (_EXIT_CODE if block.is_error else _FETCHED_EXIT_CODE).match(result.text or ""):
            result.exit_code = int(stated[1])
        return result
    return Content(block.text or block.thinking)


def _spoken(blocks: list[Block]) -> Content:
    (context, text), images = markup.split(blocks), _images(blocks)
    return Content(markup.readable(text if text or images else context), command=markup.shell_line(text), images=images)


def _whole(line: Line) -> Content:
    if line.rendered:
        return _all_of([inner for block in line.rendered for inner in blocks_of(block.content)])
    if line.attachment is not None:
        # The definitions of the tools are most of a file, and the same in each.
        return Content(values_text([value for key, value in line.attachment.items() if key not in ("type", "tools")]))
    if line.type == "result":
        return Content(line.result if isinstance(line.result, str) else _json_text(line.result))
    if line.subtype == "api_error":
        return Content(_error_text(line.error))
    whole = _all_of(message_blocks(line))
    return Content(markup.without_colour(whole.text or ""), images=whole.images)


def _all_of(blocks: list[Block]) -> Content:
    texts = [text for block in blocks for text in (block.text, block.tool_name, block.title, block.url) if text]
    return Content("\n".join(texts), images=_images(blocks))


def _images(blocks: list[Block]) -> tuple[Image, ...]:
    found = [block.source for block in blocks if block.source and block.type == "image"]
    return tuple(Image(source.media_type, source.data) for source in found if source.media_type and source.data)


def _json_text(value: object) -> str:
    try:
        return msgspec.json.encode(value).decode()
    except RecursionError:
        return values_text(value)


def _error_text(error: object) -> str:
    """Returns an error's text. Older clients nest the provider's error within their own."""
    if not isinstance(error, dict):
        return values_text(error)
    inner = error
    while isinstance(inner.get("error"), dict):
        inner = inner["error"]
    words = [error["formatted"]] if error.get("formatted") else [error.get("status"), inner.get("message")]
    return " ".join(filter(None, map(values_text, words))) or values_text(error)
