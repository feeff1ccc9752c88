"""Parses a line as an asz.v1.Record, leaving out only the fields that cannot be read."""

import functools
import zlib
from typing import Any

from google.protobuf import json_format
from google.protobuf.descriptor import Descriptor, FieldDescriptor
from msgspec import Struct

from asz_assembler.records import Location
from asz_collector.core.sources import Unit
from asz_collector.dialects.kit.lines import decode
from asz_collector.dialects.kit.loose import Object
from asz_proto import record_pb2 as pb


class Line(Struct):
    location: Location
    index: int  # Its place among the records that a torn write joined.
    fingerprint: int
    message: pb.Record
    readable: bool = True
    invalid: list[str] = []  # The paths of fields whose value does not fit.
    unknown: list[str] = []  # The paths of fields that this version does not have.


def lines_of(unit: Unit) -> list[Line]:
    if unit.parsed is None:
        unit.parsed = _decode(unit)
    lines: list[Line] = unit.parsed
    return lines


def _decode(unit: Unit) -> list[Line]:
    fingerprint, lines = zlib.crc32(unit.data.strip()), []
    for found in sorted(decode(unit, "kind"), key=lambda found: found.index):
        readable = bool(found.value) or unit.data.strip() == b"{}"
        lines.append(line := Line(unit.location, found.index, fingerprint, pb.Record(), readable))
        _fill(line.message, found.value, line, "")
    return lines


def _fill(message: Any, value: Object, line: Line, prefix: str) -> None:
    """Fills a message field by field, since protobuf's own parser rejects a whole message for one bad value."""
    fields = _fields(message.DESCRIPTOR)
    for key, item in value.items():
        if (field := fields.get(key)) is None:
            line.unknown.append(prefix + key)
        elif item is not None and not _set(message, field, item, line, prefix + key):
            line.invalid.append(prefix + key)


def _set(message: Any, field: FieldDescriptor, item: object, line: Line, path: str) -> bool:
    if field.message_type and field.message_type.file is pb.DESCRIPTOR:
        items = item if field.is_repeated and isinstance(item, list) else [item]
        for each in items:
            if isinstance(each, dict):
                target = getattr(message, field.name)
                _fill(target.add() if field.is_repeated else target, each, line, f"{path}.")
        return all(isinstance(each, dict) for each in items)
    if field.enum_type and isinstance(item, str):
        # "tool_result" is taken for "KIND_TOOL_RESULT".
        prefix = field.enum_type.values[0].name.removesuffix("UNSPECIFIED")
        item = prefix + item.strip().upper().removeprefix(prefix)
    try:
        json_format.ParseDict({field.name: item}, message)
    except (json_format.ParseError, OverflowError, RecursionError):
        message.ClearField(field.name)
        return False
    return True


@functools.cache
def _fields(descriptor: Descriptor) -> dict[str, FieldDescriptor]:
    return {name: field for field in descriptor.fields for name in (field.name, field.json_name)}
