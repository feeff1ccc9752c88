"""Keeps what was forgotten or pruned from coming back under another owner or host, or in a rewritten file."""

from collections.abc import Container, Iterator, Sequence
from itertools import chain, groupby

from sqlalchemy import Connection

from asz_collector.core.sources import SessionName
from asz_collector.evidence import fingerprints, reading
from asz_collector.evidence.fingerprints import Fingerprint
from asz_collector.evidence.heads import Head
from asz_collector.evidence.reading import Block, Chunk
from asz_collector.ingest import removing
from asz_collector.ingest.openings import OPENING_BYTES, Opening
from asz_collector.store.base import Store
from asz_proto.session_data_pb2 import GAP_PRUNED, SHAPE_DOCUMENT, SHAPE_TELEMETRY


def is_forgotten(
    store: Store, connection: Connection, head: Head, new: Sequence[Block], known: Sequence[Fingerprint]
) -> bool:
    """Says whether the source begins as a forgotten one did.

    If that was a transcript, its session is banned here too.
    """
    suspects = [it for it in known if it.forgotten and it.key[0] != head.owner and head.owner not in it.marks.spared]
    for generation, blocks in groupby(new if suspects else (), key=lambda it: it.generation):
        opening = Opening.of(chain(reading.blocks_of_generation(connection, head.key, generation), blocks))
        for fingerprint in suspects:
            marks = fingerprint.marks.marks
            if any(opening.could_bear(it) for it in marks if it.names_session):
                for row in list(fingerprints.former_routes_of(store, connection, [fingerprint.key])):
                    removing.forget_on_arrival(store, connection, head.owner, SessionName(row.runtime, row.native_id))
                return True
            if head.shape == SHAPE_DOCUMENT and any(opening.bears(it) for it in marks):
                return True
    return False


def is_in_opening(new: Sequence[Block]) -> bool:
    return any(it.start < OPENING_BYTES for it in new)


def without(pruned: Container[bytes], head: Head, blocks: Sequence[Block]) -> Iterator[Block]:
    """Yields the blocks, with a gap in place of each record that was pruned."""
    for pieces in reading.in_records(blocks):
        chunk = next(reading.chunks_of(pieces), None)
        runs = list(_runs(pruned, head, chunk)) if chunk else []
        if chunk is None or not any(is_pruned for *_, is_pruned in runs):
            yield from pieces
            continue
        masked = [it for piece in pieces for it in reading.masked_ranges(piece)]
        for start, end, is_pruned in runs:
            # The sender's digest is known only for the end of a batch.
            digest = pieces[-1].digest if end == chunk.end else b""
            gap = Block(*head.key, chunk.generation, start, end - start, GAP_PRUNED, False, digest, None, None)
            if is_pruned:
                yield gap
            else:
                data = reading.compress(chunk.data[start - chunk.start : end - chunk.start])
                own = reading.encode_ranges(it for it in masked if start <= it[0] < end)
                yield gap._replace(gap=0, masked=own, data=data)


def _runs(pruned: Container[bytes], head: Head, chunk: Chunk) -> Iterator[tuple[int, int, bool]]:
    """Divides the chunk into stretches of records that are all pruned or all new."""
    newline = head.shape not in (SHAPE_DOCUMENT, SHAPE_TELEMETRY)
    found = reading.units_of(head.source, [chunk])
    runs = [
        ([*run][-1].location, is_pruned)
        for is_pruned, run in groupby(found, key=lambda it: fingerprints.is_pruned(it.data, pruned))
    ]
    start = chunk.start
    for number, (last, is_pruned) in enumerate(runs, 1):
        end = chunk.end if number == len(runs) else last.offset + last.length + newline
        yield start, end, is_pruned
        start = end
