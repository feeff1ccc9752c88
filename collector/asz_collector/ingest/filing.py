"""Files sources under sessions. The link is derived and can change: a thread id may come with a trace's last span."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from sqlalchemy import Connection, select

from asz_agent.logs import log
from asz_collector.annotations import storage
from asz_collector.core.keys import Owned, SessionKey
from asz_collector.core.sources import SessionName, Source, Unit
from asz_collector.dialects import dialect_for
from asz_collector.dialects.base import Filing
from asz_collector.dialects.otlp_rules import OtlpRules
from asz_collector.evidence import adoptions, fingerprints, heads, tombstones
from asz_collector.evidence.heads import Head
from asz_collector.ingest import removing
from asz_collector.ingest.otlp_rules import stored_otlp_rules
from asz_collector.store import queue
from asz_collector.store.base import Lock, Store
from asz_collector.store.schema.base import of_session
from asz_collector.store.schema.structure import aliases, routes
from asz_collector.store.sql import AnyRow
from asz_proto.session_data_pb2 import SHAPE_TELEMETRY


class Arrival(NamedTuple):
    """The part of a source that has just landed."""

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
# The first release filed the spans of every framework under this runtime.
_EARLY_TRACES = "langgraph"
# An id this long is random, so another owner who has it has the same session.
_RANDOM_ID_LENGTH = 20


class Router:
    def __init__(self, store: Store, connection: Connection) -> None:
        self._store, self._connection = store, connection
        self._aliases: dict[_Name, _Name | None] = {}
        self._requests: list[queue.Request] = []
        self._moves: dict[_Name, set[_Name]] = defaultdict(set)
        self.partly_forgotten: set[Owned] = set()  # Traces that hold a forgotten session beside a live one.

    def file(self, arrivals: Sequence[Arrival], *, afresh: bool = False, are_stored: bool = True) -> set[Owned]:
        """Queues the sessions that the arrivals belong to, and returns the sources of forgotten ones.

        With `afresh`, each arrival holds its whole source, and its current filing is ignored. If the arrivals' blocks
        are not stored yet, the caller has to remove the spans of `partly_forgotten` later.
        """
        current = self._current(arrival.key for arrival in arrivals)
        former = self._former(it.key for it in arrivals if afresh or not current[it.key])
        rules = _rules_for(self._connection, arrivals)
        found = [_owned_filing(it, former[it.key] or (set() if afresh else current[it.key]), rules) for it in arrivals]
        self._load_aliases(name for filing in found for name in (*filing.sessions, *filing.aliases))
        renamed = self._add_aliases(found, afresh)
        targets = [set(map(self._resolve, filing.sessions)) for filing in found]
        forgotten = self._forgotten(arrivals, targets, current)
        links: dict[tuple[_Name, int], int] = {}
        for arrival, names in zip(arrivals, targets, strict=True):
            if live := names - forgotten:
                if live != names:
                    self.partly_forgotten.add(arrival.key)
                links |= {(name, arrival.source.id): arrival.modified for name in live}
                for name in current[arrival.key] - names:
                    self._unlink(name, [arrival.source.id], arrival.modified, min(live))
        for name, sources in self._filed_under(renamed).items():
            if (target := self._resolve(name)) in forgotten:
                removing.forget_on_arrival(self._store, self._connection, *name)
            else:
                self._unlink(name, sources, 0, target)
                links = {(target, source): 0 for source in sources} | links
        gone = {arrival.key for arrival, names in zip(arrivals, targets, strict=True) if names <= forgotten}
        if afresh:
            self._forget_remains(gone, current)
        rows = [(*name.key, source, *name.session, 0, 0, 1) for name, source in links]
        self._store.put(self._connection, routes, rows, update="behind = routes.behind + 1")
        self._requests += [queue.Request(*name, modified) for (name, _), modified in links.items()]
        queue.enqueue(self._store, self._connection, self._requests)
        self._requests = []
        self._follow_moves(afresh)
        if are_stored:
            traces = heads.load(self._store, self._connection, self.partly_forgotten)
            removing.remove_forgotten_spans(self._store, self._connection, traces.values())
        return gone

    def _forget_remains(self, gone: set[Owned], current: dict[Owned, set[_Name]]) -> None:
        """Forgets each session whose sources all belong to forgotten sessions.

        It was a part of them, such as a sub-agent.
        """
        for name, sources in self._filed_under({name for source in gone for name in current[source]}).items():
            if all((name.owner, source) in gone for source in sources):
                removing.forget_on_arrival(self._store, self._connection, *name)

    def _former(self, sources: Iterable[Owned]) -> dict[Owned, set[_Name]]:
        """Returns where sources were filed before they were pruned, since their remaining bytes may not show it."""
        former = defaultdict(set)
        for row in fingerprints.former_routes_of(self._store, self._connection, sources):
            former[row.owner, row.source].add(_name_in(row))
        return former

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

    def _add_aliases(self, found: Sequence[_OwnedFiling], afresh: bool) -> list[_Name]:
        """Stores the new aliases. An alias never points at another alias, so there is no cycle."""
        if afresh:
            for alias in {alias for filing in found for alias in filing.aliases if self._aliases[alias]}:
                self._aliases[alias] = None
                self._connection.execute(aliases.delete().filter_by(owner=alias.owner, alias=alias.key.session))
        added = {}
        for filing in found:
            for alias in sorted(filing.aliases):
                target = min(map(self._resolve, filing.sessions))
                if self._aliases[alias] is None and alias != target:
                    self._aliases[alias] = added[alias] = target
        rows = [(*alias.key, alias.session.id, *target.session) for alias, target in added.items()]
        self._store.put(self._connection, aliases, rows)
        return list(added)

    def _forgotten(
        self, arrivals: Sequence[Arrival], targets: Sequence[set[_Name]], current: dict[Owned, set[_Name]]
    ) -> set[_Name]:
        store, connection = self._store, self._connection
        keys = {name.key: name for names in targets for name in names}
        forgotten = {keys[key] for key in tombstones.among(store, connection, keys)}
        new = [(it, name) for it, names in zip(arrivals, targets, strict=True) for name in names - current[it.key]]
        traced = {name for it, name in new if it.source.shape == SHAPE_TELEMETRY}
        as_early = {name: SessionKey.of(name.owner, _EARLY_TRACES, name.session.id) for name in traced}
        early = tombstones.among(store, connection, as_early.values(), only_early=True)
        suspects = {name for name, key in as_early.items() if key in early}
        unique = {name.key for _, name in new if name not in traced and len(name.session.id) >= _RANDOM_ID_LENGTH}
        suspects |= {keys[key] for key in tombstones.early_under_another(connection, unique)}
        return forgotten | (suspects - self._filed_under(suspects).keys())

    def _unlink(self, name: _Name, sources: list[int], priority: int, target: _Name) -> None:
        self._connection.execute(routes.delete().where(of_session(routes, name.key), routes.c.source.in_(sources)))
        self._requests.append(queue.Request(*name, priority, stale=True))
        self._moves[name].add(target)

    def _follow_moves(self, afresh: bool) -> None:
        """Moves the annotations and aliases of a session that has lost its last source to the session that took the
        source.
        """
        moves, self._moves = self._moves, defaultdict(set)
        for name in moves.keys() - self._filed_under(moves).keys():
            target = min(moves[name])
            storage.move(self._store, self._connection, name.key, target.key)
            if afresh:
                pointing = aliases.update().where(removing.is_alias_of(*name), aliases.c.alias != target.key.session)
                self._connection.execute(pointing.values(runtime=target.session.runtime, native_id=target.session.id))


@contextmanager
def annotations_following(store: Store, connection: Connection) -> Iterator[None]:
    """Keeps annotations with their sessions while the block files everything again, which can rename a session."""
    annotated = store.select_owned(connection, _ROUTES, routes.c.session, storage.annotated(connection))
    sources = defaultdict(list)
    for row in annotated:
        sources[_name_in(row).key].append((row.owner, row.source))
    yield
    for key, held in sources.items():
        if (now := sessions_of(store, connection, held)) and key not in now:
            storage.move(store, connection, key, min(now, key=now.__getitem__))


def adopters_of(store: Store, connection: Connection, ownerless: Sequence[Arrival]) -> dict[int, str]:
    """Returns who adopted these sources, or the sessions that new ones belong to, and takes those owners' locks."""
    adopters = adoptions.adopters(store, connection, (it.source.id for it in ownerless))
    first = {it.source.id: it for it in reversed(ownerless) if it.source.id not in adopters}
    rules = _rules_for(connection, first.values())
    filings = {source: _owned_filing(it, set(), rules).sessions for source, it in first.items()}
    taken = adoptions.adopters(store, connection, (name.key.session for names in filings.values() for name in names))
    for source, names in filings.items():
        if len(owners := {taken.get(name.key.session) for name in names}) == 1 and (owner := owners.pop()):
            adopters[source] = owner
            adoptions.add(store, connection, [source], owner)
    store.lock(connection, set(adopters.values()), Lock.EVIDENCE)
    return adopters


def sessions_of(store: Store, connection: Connection, sources: Iterable[Owned]) -> dict[SessionKey, SessionName]:
    names = map(_name_in, store.select_owned(connection, _ROUTES, routes.c.source, sources))
    return {name.key: name.session for name in names}


def sharing_sources(store: Store, connection: Connection, keys: Iterable[SessionKey]) -> dict[SessionKey, SessionName]:
    """Returns those of the sessions that are filed, and all the sessions that are tied to them by shared sources."""
    found: dict[SessionKey, SessionName] = {}
    while rows := list(store.select_owned(connection, _ROUTES, routes.c.session, keys)):
        reached = sessions_of(store, connection, {(row.owner, row.source) for row in rows})
        keys = reached.keys() - found.keys()
        found |= reached
    return found


def derive_again(store: Store, connection: Connection, head: Head) -> None:
    """Queues the sessions of a source whose stored bytes have changed."""
    names = sessions_of(store, connection, [head.key]).values()
    queue.enqueue(store, connection, [queue.Request(head.owner, it, head.modified, stale=True) for it in names])


def _name_in(row: AnyRow) -> _Name:
    return _Name(row.owner, SessionName(row.runtime, row.native_id))


def _rules_for(connection: Connection, arrivals: Iterable[Arrival]) -> OtlpRules | None:
    return stored_otlp_rules(connection) if any(it.source.shape == SHAPE_TELEMETRY for it in arrivals) else None


def _owned_filing(arrival: Arrival, current: set[_Name], rules: OtlpRules | None) -> _OwnedFiling:
    filing = _filing(arrival, frozenset(name.session for name in current), rules)
    return _OwnedFiling(
        *({_Name(arrival.owner, name) for name in names} for names in (filing.sessions, filing.aliases))
    )


def _filing(arrival: Arrival, current: frozenset[SessionName], rules: OtlpRules | None = None) -> Filing:
    source = arrival.source
    try:
        return dialect_for(source.runtime, rules).route(source, current, arrival.units)
    except Exception as error:
        # The evidence must land even if a dialect fails on it. `asz rebuild` files it again.
        log.error("cannot determine the session of a source", source=f"{source.id:x}", error=type(error).__name__)
        return Filing(current or frozenset({SessionName(source.runtime, source.name)}))
