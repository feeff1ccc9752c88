"""Files sources under sessions. The link is derived and can change: a thread id may come with a trace's last span."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from sqlalchemy import Connection, select

from asz_agent.logs import log
from asz_collector.dialects import dialect_for
from asz_collector.dialects.base import Route, SessionName, Source, Unit
from asz_collector.keys import SessionKey, digest
from asz_collector.store import queue
from asz_collector.store.base import Store
from asz_collector.store.schema.base import of_session
from asz_collector.store.schema.evidence import tombstones
from asz_collector.store.schema.structure import aliases, routes
from asz_collector.store.sql import AnyRow, select_in


class Arrival(NamedTuple):
    """What has newly landed of a source."""

    source: Source
    units: Iterable[Unit]
    modified: int


class Router:
    def __init__(self, store: Store, connection: Connection, owner: str) -> None:
        self._store, self._connection, self._owner = store, connection, owner
        self._aliases: dict[SessionName, SessionName | None] = {}
        self._requests: list[queue.Request] = []

    def file(self, arrivals: Sequence[Arrival]) -> set[int]:
        """Queues the sessions that the arrivals belong to, and returns the sources of forgotten ones."""
        current = self._current(arrival.source.id for arrival in arrivals)
        found = [_route(arrival, frozenset(current[arrival.source.id])) for arrival in arrivals]
        self._load_aliases(name for route in found for name in (*route.sessions, *route.aliases))
        renamed = self._add_aliases(found)
        targets = [set(map(self._resolve, route.sessions)) for route in found]
        forgotten = self._forgotten(set().union(*targets))
        links: dict[tuple[SessionName, int], int] = {}
        for arrival, names in zip(arrivals, targets, strict=True):
            if names - forgotten:
                links |= {(name, arrival.source.id): arrival.modified for name in names - forgotten}
                for name in current[arrival.source.id] - names:
                    self._unlink(name, [arrival.source.id], arrival.modified)
        for name, sources in self._filed_under(renamed).items():
            if (target := self._resolve(name)) not in forgotten:
                self._unlink(name, sources, 0)
                links = {(target, source): 0 for source in sources} | links
        rows = [(*self._key(name), source, *name, 0, 0, 1) for name, source in links]
        self._store.put(self._connection, routes, rows, update="behind = routes.behind + 1")
        self._requests += [queue.Request(self._owner, name, modified) for (name, _), modified in links.items()]
        queue.enqueue(self._store, self._connection, self._requests)
        self._requests = []
        return {arrival.source.id for arrival, names in zip(arrivals, targets, strict=True) if names <= forgotten}

    def _key(self, name: SessionName) -> SessionKey:
        return SessionKey.of(self._owner, *name)

    def _routes_where(self, column: str, values: Iterable[int]) -> Iterator[AnyRow]:
        query = select(routes.c.source, routes.c.runtime, routes.c.native_id).where(routes.c.owner == self._owner)
        return select_in(self._connection, lambda some: query.where(routes.c[column].in_(some)), values)

    def _current(self, sources: Iterable[int]) -> dict[int, set[SessionName]]:
        current = defaultdict(set)
        for source, runtime, native_id in self._routes_where("source", sources):
            current[source].add(SessionName(runtime, native_id))
        return current

    def _filed_under(self, names: Iterable[SessionName]) -> dict[SessionName, list[int]]:
        filed = defaultdict(list)
        for source, runtime, native_id in self._routes_where("session", (digest(*name) for name in names)):
            filed[SessionName(runtime, native_id)].append(source)
        return filed

    def _load_aliases(self, names: Iterable[SessionName]) -> None:
        query = select(aliases).where(aliases.c.owner == self._owner)
        while unknown := {digest(*name): name for name in set(names) - self._aliases.keys()}:
            self._aliases |= dict.fromkeys(unknown.values())
            rows = select_in(self._connection, lambda some: query.where(aliases.c.alias.in_(some)), unknown)
            found = {unknown[row.alias]: SessionName(row.runtime, row.native_id) for row in rows}
            self._aliases |= found
            names = found.values()

    def _resolve(self, name: SessionName) -> SessionName:
        while (target := self._aliases.get(name)) is not None:
            name = target
        return name

    def _add_aliases(self, found: Iterable[Route]) -> list[SessionName]:
        """An alias points at a name that is no alias itself, so there is never a cycle."""
        added = {}
        for route in found:
            for alias in sorted(route.aliases):
                target = min(map(self._resolve, route.sessions))
                if self._aliases[alias] is None and alias != target:
                    self._aliases[alias] = added[alias] = target
        rows = [(self._owner, digest(*alias), alias.id, *target) for alias, target in added.items()]
        self._store.put(self._connection, aliases, rows)
        return list(added)

    def _forgotten(self, names: set[SessionName]) -> set[SessionName]:
        keys = {digest(*name): name for name in names}
        query = select(tombstones.c.session).where(tombstones.c.owner == self._owner)
        rows = select_in(self._connection, lambda some: query.where(tombstones.c.session.in_(some)), keys)
        return {keys[row.session] for row in rows}

    def _unlink(self, name: SessionName, sources: list[int], priority: int) -> None:
        self._connection.execute(
            routes.delete().where(of_session(routes, self._key(name)), routes.c.source.in_(sources))
        )
        self._requests.append(queue.Request(self._owner, name, priority, stale=True))


def _route(arrival: Arrival, current: frozenset[SessionName]) -> Route:
    source = arrival.source
    try:
        return dialect_for(source.runtime).route(source, current, arrival.units)
    except Exception as error:
        # The evidence must land whatever a dialect makes of it; `asz rebuild` files it again.
        log.error("cannot tell the session of a source", source=f"{source.id:x}", error=type(error).__name__)
        return Route(current or frozenset({SessionName(source.runtime, source.name)}))
