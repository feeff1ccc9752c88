"""Masks existing blocks: those in the store, and those of a bundle."""

from collections.abc import Sequence

from opentelemetry.proto.logs.v1.logs_pb2 import ResourceLogs
from opentelemetry.proto.trace.v1.trace_pb2 import ResourceSpans

from asz_agent.privacy.redaction import Masker
from asz_agent.runtimes import fields_of
from asz_collector.core import units
from asz_collector.core.sources import Source
from asz_collector.dialects.telemetry import LOGS
from asz_collector.evidence import reading
from asz_collector.evidence.reading import Block, Ranges
from asz_collector.ingest import otlp_masking
from asz_proto.session_data_pb2 import SHAPE_TELEMETRY


def masked(source: Source, pieces: Sequence[Block], masker: Masker) -> tuple[int, list[Block]]:
    """Returns the number of secrets in the blocks, and the masked blocks.

    A secret can span two pieces of a long record.
    """
    before = b"".join(map(reading.block_bytes, pieces))
    if source.shape == SHAPE_TELEMETRY:
        after, ranges = _telemetry(source, before, masker)
    else:
        after, ranges = masker.mask(before, fields=fields_of(source.runtime, source.kind))
    return (0, list(pieces)) if after == before else (len(ranges), overwritten(pieces, after, ranges))


def overwritten(pieces: Sequence[Block], data: bytes, ranges: Ranges) -> list[Block]:
    """Returns the blocks with `data` in place of theirs. `ranges` are where it differs, from its start."""
    origin, blocks = pieces[0].start, []
    for block in pieces:
        start, end = block.start - origin, block.end - origin
        added = [(origin + offset, length) for offset, length in ranges if offset < end and start < offset + length]
        known = reading.encode_ranges(added + reading.masked_ranges(block))
        blocks.append(block._replace(masked=known, data=reading.compress(data[start:end])))
    return blocks


def _telemetry(source: Source, data: bytes, masker: Masker) -> tuple[bytes, Ranges]:
    messages, ranges = [], []
    for unit in units.split(source, 0, 0, data):
        message = ResourceLogs.FromString(unit.data) if source.kind == LOGS else ResourceSpans.FromString(unit.data)
        content, found = otlp_masking.masked(message, masker)
        messages.append(content)
        ranges += [(unit.location.offset + offset, length) for offset, length in found]
    return units.frame(messages), ranges
