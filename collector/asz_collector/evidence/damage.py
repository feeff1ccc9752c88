"""Finds what is wrong with a source, and repairs a damaged block from bytes that are sent again."""

from collections.abc import Iterator, Sequence
from itertools import takewhile

from sqlalchemy import Connection

from asz_collector.evidence import reading, writing
from asz_collector.evidence.heads import Head
from asz_collector.evidence.reading import Block, Ranges
from asz_collector.store.base import Store
from asz_proto.session_data_pb2 import GAP_DAMAGED, SessionData

_CHECKSUM_BYTES = 4


def is_damaged(block: Block) -> bool:
    """Says whether the block is damaged in this store, or was in the store whose bundle it came from."""
    if block.gap:
        return block.gap == GAP_DAMAGED
    try:
        reading.block_bytes(block)
    except reading.Damaged:
        return True
    return False


def damaged_blocks(connection: Connection, head: Head, generation: int = 0) -> Iterator[Block]:
    """Yields the source's damaged blocks, from that generation on."""
    return filter(is_damaged, reading.blocks_from(connection, *head.key, (generation, 0)))


def gaps(connection: Connection, held: Sequence[Head]) -> list[Block]:
    """Returns the recorded gaps and the known damaged blocks of sources that have one owner."""
    found = list(reading.recorded_gaps(connection, held[0].owner, (it.id for it in held))) if held else []
    damaged = (block for head in held if head.damaged for block in damaged_blocks(connection, head) if not block.gap)
    return sorted([*found, *(it._replace(gap=GAP_DAMAGED, data=None) for it in damaged)], key=lambda it: it[:4])


def faults(connection: Connection, head: Head) -> Iterator[str]:
    generation, end = -1, 0
    for block in reading.blocks_from(connection, *head.key):
        expected = end if block.generation == generation else 0
        if block.start != expected:
            yield f"generation {block.generation} has a hole or an overlap at byte {expected}"
        generation, end = block.generation, block.end
        if not block.gap and is_damaged(block):
            yield f"the block at byte {block.start} of generation {generation} is damaged"
    if (max(generation, 0), end) != (head.generation, head.size):
        yield f"{head.size} bytes were acknowledged, and {end} are stored"


def mend(store: Store, connection: Connection, head: Head, batch: SessionData, data: bytes) -> dict[int, bool]:
    """Repairs the damaged blocks that the batch covers. Returns, by each one's offset, whether it is whole again."""
    end = batch.offset + len(data)
    later = reading.blocks_from(connection, *head.key, (batch.generation, batch.offset))
    covered = takewhile(lambda it: it.generation == batch.generation and it.end <= end, later)
    outcomes = {}
    for block in list(filter(is_damaged, covered)):
        ranges = [(it.offset, it.length) for it in batch.masked if block.start <= it.offset < block.end]
        sent = data[block.start - batch.offset : block.end - batch.offset]
        whole = _filled(block, sent, ranges)
        outcomes[block.start] = (end, batch.digest) == (block.end, block.digest) or _is_alike(block, whole, sent)
        if outcomes[block.start]:
            writing.put(store, connection, [whole])
    return outcomes


def _filled(block: Block, sent: bytes, ranges: Ranges) -> Block:
    """Returns the block with the sent bytes. What was masked in the store stays masked."""
    content, held = bytearray(sent), reading.masked_ranges(block)
    for offset, length in set(held) - set(ranges):
        low, high = max(offset - block.start, 0), min(offset + length, block.end) - block.start
        content[low:high] = b"*" * (high - low)
    return block._replace(gap=0, masked=reading.encode_ranges(held + ranges), data=reading.compress(bytes(content)))


def _is_alike(block: Block, whole: Block, sent: bytes) -> bool:
    """Says whether the sent bytes are the damaged block's, by the frame's checksum or body,
    whichever is still intact.
    """
    old, new = block.data or b"", whole.data or b""
    if old and whole.masked == block.masked:
        return old[-_CHECKSUM_BYTES:] == new[-_CHECKSUM_BYTES:] or old[:-_CHECKSUM_BYTES] == new[:-_CHECKSUM_BYTES]
    # With different masks or no frame, the only check left is that a line ends at the same byte.
    return sent.endswith(b"\n")
