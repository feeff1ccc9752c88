"""Files sources under sessions. The link is derived and can change: a thread id may come with a trace's last span."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from sqlalchemy import Connection, select

from asz_agent.logs import log
from asz_collector.core.keys import Owned, SessionKey
from asz_collector.core.sources import SessionName, Source, Unit
from asz_collector.dialects import dialect_for
from asz_collector.dialects.base import Filing
from asz_collector.store import queue
from asz_collector.store.base import Store
from asz_collector.store.schema.base import of_session
from asz_collector.store.schema.evidence import tombstones
from asz_collector.store.schema.structure import aliases, routes
from asz_collector.store.sql import AnyRow


class Arrival(NamedTuple):
    """What has newly landed of a source."""

    owner: str
    source: Source
    units: Iterable[Unit]
    modified: int

    @property
    def key(self) -> Owned:
        return self.owner, self.source.id


class _Name(NamedTuple):
    owner: str
    session: SessionName

    @property
    def key(self) -> SessionKey:
        return SessionKey.of(self.owner, *self.session)


class _OwnedFiling(NamedTuple):
    sessions: set[_Name]
    aliases: set[_Name]


_ROUTES = select(*routes.c["owner", "source", "runtime", "native_id"])
_ALIASES = select(aliases)
_TOMBSTONES = select(tombstones.c.owner, tombstones.c.session)


class Router:
    def __init__(self, store: Store, connection: Connection) -> None:
        self._store, self._connection = store, connection
        self._aliases: dict[_Name, _Name | None] = {}
        self._requests: list[queue.Request] = []

    def file(self, arrivals: Sequence[Arrival]) -> set[Owned]:
        """Queues the sessions that the arrivals belong to, and returns the sources of forgotten ones."""
        current = self._current(arrival.key for arrival in arrivals)
        found = [_owned_filing(arrival, current[arrival.key]) for arrival in arrivals]
        self._load_aliases(name for filing in found for name in (*filing.sessions, *filing.aliases))
        renamed = self._add_aliases(found)
        targets = [set(map(self._resolve, filing.sessions)) for filing in found]
        forgotten = self._forgotten(set().union(*targets))
        links: dict[tuple[_Name, int], int] = {}
        for arrival, names in zip(arrivals, targets, strict=True):
            if names - forgotten:
                links |= {(name, arrival.source.id): arrival.modified for name in names - forgotten}
                for name in current[arrival.key] - names:
                    self._unlink(name, [arrival.source.id], arrival.modified)
        for name, sources in self._filed_under(renamed).items():
            if (target := self._resolve(name)) not in forgotten:
                self._unlink(name, sources, 0)
                links = {(target, source): 0 for source in sources} | links
        rows = [(*name.key, source, *name.session, 0, 0, 1) for name, source in links]
        self._store.put(self._connection, routes, rows, update="behind = routes.behind + 1")
        self._requests += [queue.Request(*name, modified) for (name, _), modified in links.items()]
        queue.enqueue(self._store, self._connection, self._requests)
        self._requests = []
        return {arrival.key for arrival, names in zip(arrivals, targets, strict=True) if names <= forgotten}

    def _current(self, sources: Iterable[Owned]) -> dict[Owned, set[_Name]]:
        current = defaultdict(set)
        for row in self._store.select_owned(self._connection, _ROUTES, routes.c.source, sources):
            current[row.owner, row.source].add(_name_in(row))
        return current

    def _filed_under(self, names: Iterable[_Name]) -> dict[_Name, list[int]]:
        filed = defaultdict(list)
        for row in self._store.select_owned(self._connection, _ROUTES, routes.c.session, (it.key for it in names)):
            filed[_name_in(row)].append(row.source)
        return filed

    def _load_aliases(self, names: Iterable[_Name]) -> None:
        while unknown := {name.key: name for name in set(names) - self._aliases.keys()}:
            self._aliases |= dict.fromkeys(unknown.values())
            rows = self._store.select_owned(self._connection, _ALIASES, aliases.c.alias, unknown)
            found = {unknown[SessionKey(row.owner, row.alias)]: _name_in(row) for row in rows}
            self._aliases |= found
            names = found.values()

    def _resolve(self, name: _Name) -> _Name:
        while (target := self._aliases.get(name)) is not None:
            name = target
        return name

    def _add_aliases(self, found: Iterable[_OwnedFiling]) -> list[_Name]:
        """An alias points at a name that is no alias itself, so there is never a cycle."""
        added = {}
        for filing in found:
            for alias in sorted(filing.aliases):
                target = min(map(self._resolve, filing.sessions))
                if self._aliases[alias] is None and alias != target:
                    self._aliases[alias] = added[alias] = target
        rows = [(*alias.key, alias.session.id, *target.session) for alias, target in added.items()]
        self._store.put(self._connection, aliases, rows)
        return list(added)

    def _forgotten(self, names: set[_Name]) -> set[_Name]:
        keys = {name.key: name for name in names}
        rows = self._store.select_owned(self._connection, _TOMBSTONES, tombstones.c.session, keys)
        return {keys[SessionKey(*row)] for row in rows}

    def _unlink(self, name: _Name, sources: list[int], priority: int) -> None:
        self._connection.execute(routes.delete().where(of_session(routes, name.key), routes.c.source.in_(sources)))
        self._requests.append(queue.Request(*name, priority, stale=True))


def _name_in(row: AnyRow) -> _Name:
    return _Name(row.owner, SessionName(row.runtime, row.native_id))


def _owned_filing(arrival: Arrival, current: set[_Name]) -> _OwnedFiling:
    filing = _filing(arrival, frozenset(name.session for name in current))
    return _OwnedFiling(
        *({_Name(arrival.owner, name) for name in names} for names in (filing.sessions, filing.aliases))
    )


def _filing(arrival: Arrival, current: frozenset[SessionName]) -> Filing:
    source = arrival.source
    try:
        return dialect_for(source.runtime).route(source, current, arrival.units)
    except Exception as error:
        # The evidence must land whatever a dialect makes of it; `asz rebuild` files it again.
        log.error("cannot tell the session of a source", source=f"{source.id:x}", error=type(error).__name__)
        return Filing(current or frozenset({SessionName(source.runtime, source.name)}))
