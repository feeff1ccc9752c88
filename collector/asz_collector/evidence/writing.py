"""Adds, replaces and deletes a source's blocks, and the ids of the spans and log records in them."""

from collections.abc import Collection, Iterable, Mapping

from sqlalchemy import Connection, select, tuple_

from asz_collector.core.keys import Owned
from asz_collector.evidence.heads import Head
from asz_collector.evidence.reading import Block, Position
from asz_collector.store.base import Store
from asz_collector.store.schema.evidence import blocks, telemetry_ids
from asz_collector.store.sql import select_in

# For a shorter source, all ids are read. For a longer one, only the incoming ids are looked up.
_SHORT_BYTES = 1 << 20


def put(store: Store, connection: Connection, new: Iterable[Block]) -> None:
    store.put(connection, blocks, list(new))


def delete(connection: Connection, source: Owned, position: Position = (0, 0)) -> int:
    """Deletes the source's blocks from that position on, and returns how many there were."""
    later = tuple_(blocks.c.generation, blocks.c.start) >= position
    return connection.execute(blocks.delete().filter_by(owner=source[0], source=source[1]).where(later)).rowcount


def delete_generation(connection: Connection, source: Owned, generation: int) -> None:
    connection.execute(blocks.delete().filter_by(owner=source[0], source=source[1], generation=generation))


def renumber_generation(connection: Connection, source: Owned, old: int, new: int) -> None:
    connection.execute(
        blocks.update().filter_by(owner=source[0], source=source[1], generation=old).values(generation=new)
    )


def put_ids(store: Store, connection: Connection, ids: Iterable[tuple[str, int, bytes]]) -> None:
    store.put(connection, telemetry_ids, list(ids))


def ids_of(connection: Connection, source: Owned) -> set[bytes]:
    return set(connection.scalars(select(telemetry_ids.c.id).filter_by(owner=source[0], source=source[1])))


def ids_held(
    connection: Connection, owner: str, held: Collection[Head], coming: Mapping[int, Iterable[bytes]]
) -> set[tuple[int, bytes]]:
    """Returns stored pairs of source and id. They include every id in `coming` that is already stored."""
    query = select(telemetry_ids.c.source, telemetry_ids.c.id).where(telemetry_ids.c.owner == owner)
    short = {head.id for head in held if head.size < _SHORT_BYTES}
    long = {head.id for head in held} - short
    rows = list(select_in(connection, lambda some: query.where(telemetry_ids.c.source.in_(some)), short))
    of_long, ids = query.where(telemetry_ids.c.source.in_(long)), {it for source in long for it in coming[source]}
    rows += select_in(connection, lambda some: of_long.where(telemetry_ids.c.id.in_(some)), ids)
    return {(row.source, row.id) for row in rows}


def delete_ids(connection: Connection, source: Owned) -> None:
    connection.execute(telemetry_ids.delete().filter_by(owner=source[0], source=source[1]))
