"""Lists the sources that are filed under a session, and how far each has been read."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from sqlalchemy import Connection, func, literal_column, select

from asz_collector.core.keys import Owned, SessionKey
from asz_collector.core.sources import Source
from asz_collector.evidence.reading import SOURCE_COLUMNS, Position
from asz_collector.store.base import Store
from asz_collector.store.schema.base import of_bound_session, of_session
from asz_collector.store.schema.evidence import sources
from asz_collector.store.schema.structure import routes
from asz_collector.store.sql import AnyRow, select_of_owner

_JOINED = routes.join(sources, (sources.c.owner == routes.c.owner) & (sources.c.id == routes.c.source))
_FILED = select(
    *routes.c["owner", "session", "read_generation", "read_offset", "behind"], sources.c.modified, *SOURCE_COLUMNS
).select_from(_JOINED)
_OF_SESSION = _FILED.where(of_bound_session(routes))
_NATIVE_IDS = select(routes.c.native_id)
# The 0 is a literal, so that the query can use the partial index.
_UNREAD = _FILED.where(routes.c.behind > literal_column("0"))


class Filed(NamedTuple):
    source: Source
    modified: int
    position: Position
    landings: int  # The number of landings that are not read yet.


def _source_in(row: AnyRow) -> Source:
    return Source(*row[-len(SOURCE_COLUMNS) :])


def _filed(row: AnyRow) -> Filed:
    return Filed(_source_in(row), row.modified, (row.read_generation, row.read_offset), row.behind)


def under(connection: Connection, session: SessionKey) -> list[Filed]:
    return list(map(_filed, connection.execute(_OF_SESSION, session._asdict())))


def unread(store: Store, connection: Connection, sessions: Iterable[Owned]) -> dict[Owned, list[Filed]]:
    found = defaultdict(list)
    for row in store.select_owned(connection, _UNREAD, routes.c.session, sessions):
        found[row.owner, row.session].append(_filed(row))
    return found


def native_ids(connection: Connection, sessions: Sequence[SessionKey]) -> dict[str, set[str]]:
    """Returns the runtimes' own ids of these sessions, by owner."""
    found: dict[str, set[str]] = defaultdict(set)
    for owner in {it.owner for it in sessions}:
        numbers = [it.session for it in sessions if it.owner == owner]
        rows = select_of_owner(connection, _NATIVE_IDS, routes.c.session, owner, numbers)
        found[owner].update(row.native_id for row in rows)
    return found


def last_modified(connection: Connection, session: SessionKey) -> int:
    latest = select(func.max(sources.c.modified)).select_from(_JOINED).where(of_session(routes, session))
    return connection.scalar(latest) or 0


def owners(connection: Connection) -> list[str]:
    return list(connection.scalars(select(sources.c.owner).distinct()))


def readable(connection: Connection) -> Iterator[tuple[str, Source, int]]:
    """Yields each source that holds a record, with its owner and the time of its last change."""
    held = select(sources.c.owner, sources.c.modified, *SOURCE_COLUMNS).where(
        ~sources.c.forgotten, ~sources.c.pruned, (sources.c.readable > 0) | (sources.c.generation > 0)
    )
    return ((row.owner, _source_in(row), row.modified) for row in connection.execute(held).all())
