"""Counts a request's records before it is decoded, because an empty record takes 2 bytes to send and 200 in memory."""

import re
from collections.abc import Iterator
from typing import TypeVar

from google.protobuf.descriptor import Descriptor
from google.protobuf.message import DecodeError, Message

from asz_collector.core.errors import BadRequest, TooLarge
from asz_collector.ingest.otlp_messages import MAX_RECORDS

M = TypeVar("M", bound=Message)

MAX_PARTS = 2_000_000  # Records, attributes, values, events and links.
_FIELDS_PER_PART = 3  # Bounds the time of the count itself.
_MIN_PART_BYTES = 2
_VARINT, _LENGTH_PREFIXED = 0, 2
_FIXED_BYTES = {1: 8, 5: 4}
_JSON_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)


def _too_many() -> TooLarge:
    return TooLarge(
        f"a request may hold {MAX_RECORDS:,} records and {MAX_PARTS:,} attributes, values and events at most;"
        " send smaller batches"
    )


def parse(request: type[M], data: bytes, record_depth: int) -> M:
    """Checks the limits and decodes the request. `record_depth` is the level at which it holds its records."""
    _check_protobuf(data, request.DESCRIPTOR, record_depth)  # type: ignore[arg-type]
    try:
        return request.FromString(data)
    except DecodeError:
        raise BadRequest(f"the body is not a valid {request.__name__} in protobuf") from None


def _check_protobuf(data: bytes, request: Descriptor, record_depth: int) -> None:
    """Checks the limits, only as deep as a request of this size could break one.

    Malformed data is left to the decoder.
    """
    if len(data) <= MAX_RECORDS * _MIN_PART_BYTES:
        return
    level, parts, fields = [(request, 0, len(data))], 0, 0
    for depth in range(1, 100 if len(data) > MAX_PARTS * _MIN_PART_BYTES else record_depth + 1):
        room = MAX_RECORDS if depth <= record_depth else MAX_PARTS - parts
        below = []
        for message in level:
            for member in _members(data, *message):
                if (fields := fields + 1) > MAX_PARTS * _FIELDS_PER_PART:
                    raise _too_many()
                if member is None:
                    continue
                parts, room = parts + 1, room - 1
                if room < 0:
                    raise _too_many()
                _, start, end = member
                if start < end:
                    below.append(member)
        level = below


def check_records(count: int) -> None:
    if count > MAX_RECORDS:
        raise _too_many()


def check_json(data: bytes) -> None:
    if _is_crowded(data) and _is_crowded(_JSON_STRING.sub(b"", data)):
        raise _too_many()


def _is_crowded(data: bytes) -> bool:
    return data.count(b"{") + data.count(b"[") > MAX_PARTS or data.count(b",") > MAX_PARTS * _FIELDS_PER_PART


def _members(data: bytes, message: Descriptor, at: int, end: int) -> Iterator[tuple[Descriptor, int, int] | None]:
    """Yields the type and byte range of each field, or None for a field that is not a message."""
    fields = message.fields_by_number
    while at < end:
        tag, at = _varint(data, at, end)
        if (kind := tag & 7) == _LENGTH_PREFIXED:
            length, start = _varint(data, at, end)
            at, field = min(start + length, end), fields.get(tag >> 3)
            yield (field.message_type, start, at) if field and field.message_type else None
        else:
            at = _varint(data, at, end)[1] if kind == _VARINT else at + _FIXED_BYTES.get(kind, 0)
            yield None


def _varint(data: bytes, at: int, end: int) -> tuple[int, int]:
    value = shift = 0
    while at < end and shift < 70:
        byte = data[at]
        value |= (byte & 0x7F) << shift
        at += 1
        if byte < 0x80:
            break
        shift += 7
    return value, at
