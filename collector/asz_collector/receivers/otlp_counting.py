"""Counts a request's records before it is decoded: two bytes that hold an empty one take 200 in memory."""

import re
from collections.abc import Iterator

from google.protobuf.descriptor import Descriptor

from asz_collector.core.errors import TooLarge
from asz_collector.ingest.otlp_messages import MAX_RECORDS

MAX_PARTS = 2_000_000  # Records, attributes, values, events and links.
_RECORD_DEPTH = 3  # Resource, scope, record.
_LEAST_BYTES = 2
_VARINT, _LENGTH_PREFIXED = 0, 2
_FIXED_BYTES = {1: 8, 5: 4}
_JSON_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)


def too_many() -> TooLarge:
    return TooLarge(
        f"a request holds {MAX_RECORDS:,} records and {MAX_PARTS:,} attributes, values and events at most;"
        " send smaller batches"
    )


def check_protobuf(data: bytes, request: Descriptor) -> None:
    """Looks only as deep as a request of this size could break a limit. Malformed data is left to the decoder."""
    if len(data) <= MAX_RECORDS * _LEAST_BYTES:
        return
    level, parts = [(request, 0, len(data))], 0
    for depth in range(1, 100 if len(data) > MAX_PARTS * _LEAST_BYTES else _RECORD_DEPTH + 1):
        room = MAX_RECORDS if depth <= _RECORD_DEPTH else MAX_PARTS - parts
        below = []
        for message in level:
            for member in _members(data, *message):
                parts, room = parts + 1, room - 1
                if room < 0:
                    raise too_many()
                if member[1] < member[2]:
                    below.append(member)
        level = below


def check_json(data: bytes) -> None:
    if _brackets(data) > MAX_PARTS and _brackets(_JSON_STRING.sub(b"", data)) > MAX_PARTS:
        raise too_many()


def _brackets(data: bytes) -> int:
    return data.count(b"{") + data.count(b"[")


def _members(data: bytes, message: Descriptor, at: int, end: int) -> Iterator[tuple[Descriptor, int, int]]:
    fields = message.fields_by_number
    while at < end:
        tag, at = _varint(data, at, end)
        if (kind := tag & 7) == _LENGTH_PREFIXED:
            length, at = _varint(data, at, end)
            if (field := fields.get(tag >> 3)) and field.message_type:
                yield field.message_type, at, min(at + length, end)
            at += length
        elif kind == _VARINT:
            at = _varint(data, at, end)[1]
        else:
            at += _FIXED_BYTES.get(kind, 0)


def _varint(data: bytes, at: int, end: int) -> tuple[int, int]:
    value = shift = 0
    while at < end and shift < 70:
        value, at = value | (data[at] & 0x7F) << shift, at + 1
        if data[at - 1] < 0x80:
            break
        shift += 7
    return value, at
