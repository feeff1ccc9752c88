"""Erases a removed session's title from the files of later sessions, into which Claude Code wrote it."""

import re
from collections import defaultdict
from contextlib import suppress

from sqlalchemy import Connection

from asz_collector.core.errors import NotFound
from asz_collector.core.keys import SessionKey
from asz_collector.evidence import heads, reading
from asz_collector.evidence.heads import Head
from asz_collector.evidence.reading import Block
from asz_collector.ingest import masking
from asz_collector.ingest.shared_sources import LEAF_ID
from asz_collector.projections import titles
from asz_collector.store.base import Store
from asz_collector.upkeep import remasking

_TITLE = re.compile(rb'"summary"\s*:\s*"((?:[^"\\\n]|\\.)+)"')


def remove(store: Store, connection: Connection, session: SessionKey) -> None:
    """Masks the session's title in other sessions' files. Call it before the session's derived rows are deleted."""
    titles.withdraw(store, connection, session)
    leaves, reader = defaultdict(set), reading.UnitReader(connection, session.owner)
    for holder, location in titles.held_elsewhere(connection, session):
        with suppress(NotFound):
            leaves[holder].update(LEAF_ID.findall(reader.unit(location).data))
    for holder, named in leaves.items():
        for head in heads.of_session(connection, holder):
            remasking.overwrite(store, connection, head, _without_titles(connection, head, named))


def _without_titles(connection: Connection, head: Head, leaves: set[bytes]) -> list[Block]:
    """Masks every title of those leaf records, since a file can also hold earlier wordings and copies."""
    changed = []
    for pieces in reading.in_records(reading.blocks_from(connection, *head.key)):
        for chunk in reading.chunks_of(pieces):
            data, ranges = bytearray(chunk.data), []
            for unit in reading.units_of(head.source, [chunk]):
                if leaves.intersection(LEAF_ID.findall(unit.data)) and (title := _TITLE.search(unit.data)):
                    start, length = unit.location.offset - chunk.start + title.start(1), len(title[1])
                    data[start : start + length] = b"*" * length
                    ranges.append((start, length))
            if ranges:
                changed += masking.overwritten(pieces, bytes(data), ranges)
    return changed
