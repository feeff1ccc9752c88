"""Cuts a source's bytes into the units that a dialect reads."""

from collections.abc import Iterable, Iterator

from asz_assembler.records import Location
from asz_collector.core.sources import Source, Unit
from asz_proto.session_data_pb2 import SHAPE_DOCUMENT, SHAPE_TELEMETRY

LENGTH_PREFIX = 4


def frame(messages: Iterable[bytes]) -> bytes:
    """Returns the bytes of a telemetry source that holds these messages."""
    return b"".join(len(message).to_bytes(LENGTH_PREFIX, "big") + message for message in messages)


def split(source: Source, generation: int, offset: int, data: bytes) -> Iterator[Unit]:
    """Yields the units in `data`, which begins at `offset` and at the start of a unit. Blank lines are skipped."""
    if source.shape == SHAPE_DOCUMENT:
        yield Unit(Location(source.id, generation, offset, len(data)), data)
    elif source.shape == SHAPE_TELEMETRY:
        position = 0
        while position < len(data):
            start = position + LENGTH_PREFIX
            position = start + int.from_bytes(data[position:start], "big")
            message = data[start:position]
            yield Unit(Location(source.id, generation, offset + start, len(message)), message)
    else:
        for line in data.split(b"\n"):
            if line and not line.isspace():
                yield Unit(Location(source.id, generation, offset, len(line)), line)
            offset += len(line) + 1
