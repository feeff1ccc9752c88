"""Recognises a source by its first bytes, even under another owner or host."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from hashlib import sha256
from itertools import takewhile
from typing import NamedTuple

from sqlalchemy import Connection

from asz_agent.privacy.redaction import Masker
from asz_assembler.records import Kind
from asz_collector.core import units
from asz_collector.core.sources import SessionName, Unit
from asz_collector.dialects import dialect_for
from asz_collector.evidence import reading
from asz_collector.evidence.fingerprints import Mark, record_digest
from asz_collector.evidence.heads import Head
from asz_collector.evidence.reading import Block, Ranges
from asz_proto.session_data_pb2 import SHAPE_DOCUMENT, SHAPE_TELEMETRY

# A claim must show this much of a transcript, or all of it: enough to hold ids that cannot be guessed.
PROOF_BYTES = 4096
# Only this many bytes are examined.
OPENING_BYTES = 64 << 10

_CONVERSATION = frozenset({Kind.INPUT, Kind.QUEUED_INPUT, Kind.COMMAND, Kind.RESPONSE, Kind.TOOL_RESULT})
_masker = cache(Masker)


class Opening(NamedTuple):
    """The first bytes of a generation, up to a gap."""

    data: bytes
    masked: Ranges

    @classmethod
    def of(cls, blocks: Iterable[Block]) -> "Opening":
        data, masked = b"", []
        with suppress(reading.Damaged):
            for block in blocks:
                if block.gap or block.start != len(data) or len(data) >= OPENING_BYTES:
                    break
                data += reading.block_bytes(block)
                masked += reading.masked_ranges(block)
        return cls(data[:OPENING_BYTES], masked)

    def bears(self, mark: Mark) -> bool:
        return len(self.data) >= mark.length and _digest(self.data[: mark.length], mark.masked) == mark.digest

    def could_bear(self, mark: Mark) -> bool:
        """Like `bears`, but also true if the source was rewritten or a new pattern masked more.

        That proves no ownership.
        """
        is_masked_more = any(it[0] < mark.length and it not in mark.masked for it in self.masked)
        ends_alike = is_masked_more and self.data[mark.length - 1 : mark.length] == b"\n"
        return ends_alike or self.bears(mark) or mark.record in map(record_digest, self.data.split(b"\n"))


def marks_of(connection: Connection, head: Head, session: SessionName, generation: int) -> list[Mark]:
    """Returns the marks by which a generation is recognised.

    One covers the bytes up to the first conversation record, and a longer one proves ownership. A source without
    conversation gets one mark for its whole opening.
    """
    opening = Opening.of(reading.blocks_of_generation(connection, head.key, generation))
    size = len(opening.data)

    def mark(length: int, names_session: bool, proves_ownership: bool, record: bytes = b"") -> Mark:
        masked = [it for it in opening.masked if it[0] < length]
        return Mark(length, masked, _digest(opening.data[:length], masked), names_session, proves_ownership, record)

    if not size:
        return []
    if head.shape == SHAPE_TELEMETRY:
        first = units.LENGTH_PREFIX + int.from_bytes(opening.data[: units.LENGTH_PREFIX], "big")
        return [mark(min(first, size), True, False)]
    spoken = next(_conversation(connection, head, session, generation), None)
    if spoken is None:
        is_long_transcript = head.shape != SHAPE_DOCUMENT and size == OPENING_BYTES
        return [mark(size, is_long_transcript, is_long_transcript)]
    end = spoken.location.offset + spoken.location.length + (head.shape != SHAPE_DOCUMENT)
    return [
        mark(min(end, size), True, False, record_digest(spoken.data)),
        mark(min(max(end, PROOF_BYTES), size), True, True),
    ]


def _conversation(connection: Connection, head: Head, session: SessionName, generation: int) -> Iterator[Unit]:
    """Yields the units that hold a prompt, reply or result. A side file, such as a title, has none."""
    chunks = reading.chunks_of(reading.blocks_of_generation(connection, head.key, generation))
    reader = dialect_for(session.runtime).reader(session)
    for unit in reading.units_of(head.source, takewhile(lambda it: not it.gap, chunks)):
        if unit.location.offset >= OPENING_BYTES:
            return
        # A fault in a dialect must not keep a session from being forgotten.
        with suppress(Exception):
            reader.read(head.source, (unit,))
            if any(record.kind in _CONVERSATION for section in reader.sections() for record in section.records):
                yield unit


def _digest(data: bytes, masked: Ranges) -> bytes:
    """Returns a digest that is the same whether or not the sender masked what the built-in patterns find."""
    content = bytearray(_masker().mask(data)[0])
    for offset, length in masked:
        content[offset : offset + length] = b"*" * len(content[offset : offset + length])
    return sha256(content).digest()
