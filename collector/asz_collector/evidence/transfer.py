"""Moves a source to an owner who may already hold part of it. Nothing is deleted before its copy is verified."""

from collections.abc import Iterable, Iterator
from itertools import zip_longest
from typing import NamedTuple

from msgspec.structs import replace
from sqlalchemy import Connection

from asz_collector.core.errors import StoreError
from asz_collector.core.keys import Owned
from asz_collector.evidence import damage, fingerprints, heads, reading, writing
from asz_collector.evidence.heads import Head
from asz_collector.evidence.reading import Block
from asz_collector.store.base import Store
from asz_proto.session_data_pb2 import GAP_PRUNED, SHAPE_TELEMETRY

# This is above every generation that a sender can name, which leaves room to renumber.
_ASIDE = 1 << 40


class _Generation(NamedTuple):
    source: Owned
    number: int


def move(store: Store, connection: Connection, old: Head, owner: str) -> Head:
    """Moves the source, and returns it as the new owner then holds it."""
    target = (owner, old.id)
    held = heads.load(store, connection, [target]).get(target)
    if held and old.shape == SHAPE_TELEMETRY:
        new = _append_telemetry(store, connection, old, held)
    else:
        new = _merge_generations(store, connection, old, held, target)
    if held:
        new.pruned, new.screened = old.pruned and held.pruned, old.screened or held.screened
        new.modified, new.damaged = max(old.modified, held.modified), old.damaged or held.damaged
    heads.put(store, connection, [new])
    writing.put_ids(store, connection, ((*target, it) for it in writing.ids_of(connection, old.key)))
    fingerprints.hand_over(store, connection, old, owner)
    writing.delete(connection, old.key)
    writing.delete_ids(connection, old.key)
    heads.delete(connection, old)
    return new


def _merge_generations(store: Store, connection: Connection, old: Head, held: Head | None, target: Owned) -> Head:
    """Merges two copies of a source.

    The moved generations keep their numbers, which ids can depend on, and the owner's other generations follow them.
    """
    kept = [_Generation(old.key, it) for it in reading.generations(connection, old.key)]
    numbers = [it.number for it in kept]
    for number in reading.generations(connection, target):
        writing.renumber_generation(connection, target, number, own := _ASIDE + number)
        mine = _Generation(target, own)
        # The newest generation must stay the last, since its sender goes on from there.
        others = kept[-1:] if held and number == held.generation else kept
        if any(_is_prefix(connection, mine, it) for it in others):
            writing.delete_generation(connection, *mine)
        elif kept and kept[-1].source == old.key and _is_prefix(connection, kept[-1], mine):
            kept[-1] = mine
        else:
            kept.append(mine)
            numbers.append(max(number, numbers[-1] + 1) if numbers else number)
    for it, number in zip(kept, numbers, strict=True):
        if it.source == target:
            writing.renumber_generation(connection, *it, number)
        else:
            _copy(store, connection, it, target)
    if not kept:
        return replace(old, owner=target[0])
    newest = held if held and kept[-1] == (target, _ASIDE + held.generation) else old
    return replace(newest, owner=target[0], generation=numbers[-1])


def _append_telemetry(store: Store, connection: Connection, old: Head, held: Head) -> Head:
    """Appends the spans to the owner's trace. A span that both hold is stored twice and read once."""
    is_whole = not any(it.gap or damage.is_damaged(it) for it in reading.blocks_from(connection, *held.key))
    if is_whole and writing.ids_of(connection, old.key) <= writing.ids_of(connection, held.key):
        return held
    _copy(store, connection, _Generation(old.key, 0), held.key, held.size)
    return replace(held, size=held.size + old.size, readable=held.size + old.size)


def _copy(store: Store, connection: Connection, generation: _Generation, target: Owned, shift: int = 0) -> None:
    """Copies the blocks without decoding them, so that a damaged block does not affect the others."""

    def copies() -> Iterator[Block]:
        for block in reading.blocks_of_generation(connection, *generation):
            masked = reading.encode_ranges((at + shift, length) for at, length in reading.masked_ranges(block))
            yield block._replace(owner=target[0], start=block.start + shift, masked=masked)

    for block in copies():
        writing.put(store, connection, [block])
    stored = (it for it in reading.blocks_of_generation(connection, target, generation.number) if it.start >= shift)
    if any(copy != read for copy, read in zip_longest(copies(), stored)):
        raise StoreError(f"the copy of source {target[1]:x} is incomplete, so its session was not moved")


def _is_prefix(connection: Connection, short: _Generation, long: _Generation) -> bool:
    """Says whether `long` begins with all the bytes of `short`. Pruned bytes match anything."""
    theirs = reading.blocks_of_generation(connection, *long)
    other: Block | None = None
    try:
        for block in reading.blocks_of_generation(connection, *short):
            at = block.start
            while at < block.end:
                while other is None or other.end <= at:
                    if (other := next(theirs, None)) is None:
                        return False
                end = min(block.end, other.end)
                if other.start > at or not _agree((block, other), at, end):
                    return False
                at = end
    except reading.Damaged:
        return False
    return True


def _agree(both: Iterable[Block], start: int, end: int) -> bool:
    one, other = (it.gap or reading.block_bytes(it)[start - it.start : end - it.start] for it in both)
    return one in (other, GAP_PRUNED)
