"""Finds the JSON objects in a unit: usually one, several if a torn write joined lines, and none in a damaged line."""

import zlib

from msgspec import Struct

from asz_assembler.records import MAIN, Kind, Location, Record, Ref
from asz_collector.core.sources import Unit
from asz_collector.dialects.kit.decoding import label, loads, salvage
from asz_collector.dialects.kit.loose import Object


class Line(Struct, gc=False):
    location: Location
    index: int  # Its place among the objects of its unit.
    value: Object  # Empty for what could not be read.

    def ref(self, part: str = "") -> Ref:
        """Returns a Ref that `line_at` can resolve. `part` is the dialect's own, and holds no colon."""
        return Ref(self.location, f"{part}:{self.index}" if self.index else part)


def lines_of(unit: Unit, marker: str = "type") -> list[Line]:
    """Returns a unit's lines, damaged parts first. `marker` is a key that tells a record from the objects within it."""
    if unit.parsed is None:
        unit.parsed = decode(unit, marker)
    lines: list[Line] = unit.parsed
    return lines


def decode(unit: Unit, marker: str) -> list[Line]:
    """Like `lines_of`, for a dialect that keeps its own form in `unit.parsed`."""
    try:
        value = loads(unit.data)
    except ValueError:
        found, damaged = salvage(unit.data, marker)
    else:
        return [Line(unit.location, 0, value if isinstance(value, dict) else {})]
    lines = [Line(unit.location, index, value) for index, value in enumerate(found)]
    return [Line(unit.location, len(lines), {}), *lines] if damaged or not lines else lines


def line_at(unit: Unit, part: str, marker: str = "type") -> tuple[Object, str]:
    """Returns the object that a Ref points at, and the dialect's own part of the Ref."""
    own, _, index = part.partition(":")
    return next((line.value for line in lines_of(unit, marker) if str(line.index) == (index or "0")), {}), own


def unread(unit: Unit, kind: object = None, stream: str = MAIN, time: int | None = None) -> Record:
    """Returns a record of the unknown type `kind`, or with no type an unreadable one. Either is counted and listed."""
    name = label(kind)
    return Record(
        Kind.UNKNOWN if name else Kind.UNREADABLE,
        unit.location,
        stream=stream,
        time=time,
        name=name,
        fingerprint=zlib.crc32(unit.data),
    )
