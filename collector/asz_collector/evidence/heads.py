"""The rows of `sources`: what each source is called, and how far its newest generation goes."""

from collections.abc import Iterable, Iterator

import msgspec
from sqlalchemy import ColumnElement, Connection, and_, exists, select

from asz_collector.core.keys import Owned, SessionKey
from asz_collector.core.sources import Source
from asz_collector.store.base import Store
from asz_collector.store.schema.base import same_session
from asz_collector.store.schema.evidence import sources
from asz_collector.store.schema.structure import routes, sessions
from asz_proto.session_data_pb2 import SHAPE_LINES

_SOURCES = select(sources)
_IS_ROUTED = and_(sources.c.owner == routes.c.owner, sources.c.id == routes.c.source)


class Head(msgspec.Struct):
    owner: str
    id: int
    host: str
    runtime: str
    kind: str
    name: str
    copy: int
    shape: int
    path: str = ""
    generation: int = 0
    size: int = 0
    readable: int = 0
    digest: bytes = b""
    forgotten: bool = False
    modified: int = 0
    pruned: bool = False
    screened: bool = False
    damaged: bool = False
    attributes: str = ""

    @property
    def key(self) -> Owned:
        return self.owner, self.id

    @property
    def source(self) -> Source:
        return Source(self.id, self.host, self.runtime, self.kind, self.name, self.copy, self.shape, self.path)

    @property
    def has_records(self) -> bool:
        return not (self.forgotten or self.pruned) and bool(self.readable or self.generation)


def load(store: Store, connection: Connection, keys: Iterable[Owned]) -> dict[Owned, Head]:
    return {(row.owner, row.id): Head(*row) for row in store.select_owned(connection, _SOURCES, sources.c.id, keys)}


def put(store: Store, connection: Connection, heads: Iterable[Head]) -> None:
    store.put(connection, sources, [msgspec.structs.astuple(head) for head in heads])


def delete(connection: Connection, head: Head) -> None:
    connection.execute(sources.delete().filter_by(owner=head.owner, id=head.id))


def of_owner(connection: Connection, owner: str, host: str | None = None) -> Iterator[Head]:
    """Yields the owner's sources, including forgotten ones."""
    query = _SOURCES.filter_by(owner=owner, **({} if host is None else {"host": host}))
    return (Head(*row) for row in connection.execute(query))


def of_session(connection: Connection, session: SessionKey) -> list[Head]:
    own = routes.c.owner == session.owner, routes.c.session == session.session
    query = _SOURCES.join(routes, _IS_ROUTED).where(*own).order_by(sources.c.id)
    return [Head(*row) for row in connection.execute(query)]


def held(connection: Connection) -> list[Head]:
    """Returns every source that is not forgotten."""
    return [
        Head(*row) for row in connection.execute(_SOURCES.where(~sources.c.forgotten).order_by(*sources.primary_key))
    ]


def newest_files(connection: Connection, owner: str) -> Iterator[tuple[str, str]]:
    """Yields the host and path of the files that grew most recently."""
    files = select(sources.c.host, sources.c.path).where(sources.c.owner == owner, sources.c.shape == SHAPE_LINES)
    yield from connection.execute(files.order_by(sources.c.modified.desc()).limit(1000)).all()


def count_damaged(connection: Connection, visible: ColumnElement[bool]) -> int:
    """Counts the damaged sources. `visible` is a condition on `routes`."""
    damaged = select(sources.c.id).where(sources.c.damaged, exists().where(_IS_ROUTED, visible))
    return len(connection.execute(damaged).all())


def changed_since(moment_ms: int) -> ColumnElement[bool]:
    """Returns the condition on `sessions` that one of the session's sources has changed since that time."""
    return exists().where(same_session(routes, sessions), _IS_ROUTED, sources.c.modified >= moment_ms)
