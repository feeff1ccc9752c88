"""Fetches the bytes appended to many sessions in one query, which saves a round trip for each session."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from sqlalchemy import Connection, literal_column, select

from asz_collector.core.keys import Owned
from asz_collector.evidence.reading import Block, Position
from asz_collector.store.base import Store
from asz_collector.store.schema.evidence import blocks, sources
from asz_collector.store.schema.structure import routes

# More than this is read piece by piece, to bound memory.
MAX_BYTES = 64 << 10

Appended = Mapping[tuple[int, Position], Iterable[Block]]
"""For a source and a position in it, all the blocks from there on."""

_BLOCKS = (
    select(routes.c.session, routes.c.read_offset, blocks)
    .join_from(routes, sources, (sources.c.owner == routes.c.owner) & (sources.c.id == routes.c.source))
    .join(blocks, (blocks.c.owner == routes.c.owner) & (blocks.c.source == routes.c.source))
    .where(
        routes.c.behind > literal_column("0"),
        routes.c.read_offset > 0,
        routes.c.read_generation == sources.c.generation,
        sources.c.size - routes.c.read_offset <= MAX_BYTES,
        blocks.c.generation == routes.c.read_generation,
        blocks.c.start >= routes.c.read_offset,
    )
)


def fetch(store: Store, connection: Connection, keys: Iterable[Owned]) -> Mapping[Owned, Appended]:
    found: dict[Owned, dict[tuple[int, Position], list[Block]]] = defaultdict(lambda: defaultdict(list))
    for row in sorted(store.select_owned(connection, _BLOCKS, routes.c.session, keys), key=lambda row: row.start):
        block = Block._make(row[-len(Block._fields) :])
        found[row.owner, row.session][row.source, (row.generation, row.read_offset)].append(block)
    return found
