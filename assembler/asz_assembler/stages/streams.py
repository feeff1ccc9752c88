"""Stage 2: partition records into streams.

Facts and amendments go into lanes of their own. They come from side files and telemetry, which sort among the
transcripts, and would otherwise make a long stream be read again each time one of them changed.
"""

from collections import defaultdict
from collections.abc import Iterable
from enum import Enum, auto

from asz_assembler.records import Kind, Record


class Side(Enum):
    FACTS = auto()
    AMENDMENTS = auto()


LaneName = str | Side

_SIDES = {Kind.FACTS: Side.FACTS, Kind.MEASUREMENT: Side.AMENDMENTS, Kind.ATTACHMENT: Side.AMENDMENTS}


def partition(records: Iterable[Record]) -> dict[LaneName, list[Record]]:
    lanes: dict[LaneName, list[Record]] = defaultdict(list)
    for record in records:
        lanes[_SIDES.get(record.kind) or record.stream].append(record)
    return lanes
