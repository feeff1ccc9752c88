"""Recognises JSON lines files, and tells a complete record from an unfinished one."""

import codecs
import json
import re
from collections.abc import Iterator
from typing import BinaryIO

import msgspec

from asz_agent.reading.files import OpenFile

# This is small because a page decompresses a whole batch to show one record of it.
BATCH_BYTES = 512 << 10
MAX_RECORD_BYTES = 256 << 20

_BOM = codecs.BOM_UTF8
_PEEK_BYTES = 64 << 10
_WIDE = re.compile(rb"\xff\xfe|\xfe\xff|[\[{]\0|\0{1,3}[\[{]\0")
_ARRAY = re.compile(rb"\s*\[\s*(?:\{|$)")
# This is lenient, since a dialect can still read part of a damaged line.
_RECORD = re.compile(rb'[\s\0]*\{\s*"')
_OBJECT_START = re.compile(r'\{\s*"')
_AFTER_RECORD = "{\0 \t\r\n"
# Bounds the search in a damaged line, which would otherwise be quadratic.
_MAX_FAILURES = 64
_LENIENT = json.JSONDecoder(strict=False)


class NoRecords(Exception):
    """A file is not JSON lines. It is not read, since masking could not find the secrets in some such files."""


def is_json(data: bytes) -> bool:
    data = data.removeprefix(_BOM)
    if not data[:256].lstrip().startswith((b"{", b"[")):
        return False
    try:
        # The decoder refuses lone surrogates, which JavaScript writes.
        msgspec.json.decode(data.replace(b"\\ud", b"\\u0").replace(b"\\uD", b"\\u0"), type=msgspec.Raw)
    except (msgspec.DecodeError, RecursionError):
        return False
    return True


def is_whole_record(line: bytes) -> bool:
    return line[-256:].rstrip().endswith(b"}") and is_json(line)


def whole_lines(stream: BinaryIO) -> Iterator[bytes]:
    """Yields runs of complete lines. A long line comes alone, and one over the limit is cut short."""
    rest = b""
    while more := stream.read(BATCH_BYTES - len(rest)):
        block = rest + more
        end = block.rfind(b"\n") + 1
        rest = block[end:]
        if end:
            yield block[:end]
        elif len(block) == BATCH_BYTES:
            line, rest = block + stream.readline(MAX_RECORD_BYTES + 1 - BATCH_BYTES), b""
            if not line.endswith(b"\n") and len(line) <= MAX_RECORD_BYTES:
                rest = line
                break
            yield line
    # Nothing but white space can follow a whole object on its line, and a blank line is no record.
    if is_whole_record(rest):
        yield rest


def whole_objects(line: bytes) -> Iterator[tuple[int, int]]:
    """Yields the spans of the records in a line that is truncated, joined or padded. Dialects read those too."""
    text, position, failures = line.decode("latin-1"), 0, 0
    while failures < _MAX_FAILURES and (start := _OBJECT_START.search(text, position)):
        try:
            position = _LENIENT.raw_decode(text, start.start())[1]
        except (ValueError, RecursionError):
            position, failures = start.end(), failures + 1
            continue
        if text[position : position + 1] in _AFTER_RECORD:
            yield start.start(), position


def why_no_records(stream: BinaryIO) -> str | None:
    """Returns why a file is not JSON lines, or None if it is or may become so.

    It reads only the start of a valid file.
    """
    line = stream.readline(_PEEK_BYTES).removeprefix(_BOM)
    if _WIDE.match(line):
        return "no line is a JSON record: it is UTF-16; save it as UTF-8"
    if b"}\r{" in line:
        return "no line is a JSON record: its lines end in CR alone; save it with LF"
    is_array, has_record, last = bool(_ARRAY.match(line)), False, b""
    while line and (is_array or not has_record):
        has_record = has_record or bool(_RECORD.match(line))
        if line.strip() and line != b"{":
            last = line
        line = stream.readline(_PEEK_BYTES)
    if is_array and last.rstrip().endswith(b"]"):
        return "no line is a JSON record: it is one JSON array; `jq -c '.[]'` converts it to lines"
    return "no line is a JSON record" if last and not has_record else None


def ends_in_half_a_line(file: OpenFile) -> bool:
    size, length = file.stat().st_size, 256
    while b"\n" not in (tail := file.at(max(size - length, 0)).read(length)) and length < size:
        length *= 8
    last = tail.rpartition(b"\n")[2]
    return bool(last.strip()) and not is_whole_record(last)
