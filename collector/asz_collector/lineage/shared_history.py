"""Finds the sessions that hold the same history, and credits one of them with it."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping

from sqlalchemy import Connection, bindparam, func, select

from asz_assembler.lineage import Holding
from asz_collector.core.keys import SessionKey, digest
from asz_collector.store import bodies
from asz_collector.store.base import Store
from asz_collector.store.schema.base import of_bound_session, of_session
from asz_collector.store.schema.kinship import inheritance, shared_keys
from asz_collector.store.sql import select_of_owner

KeyChanges = Mapping[int, Holding | None]
"""The digests that a session has gained, and with None those that it has lost."""

_KEYS = select(*shared_keys.c["session", "digest", "is_call", "copied"])
_HOLDERS = select(shared_keys.c.session)
_CONTESTED = select(*shared_keys.c["owner", "digest"]).group_by("owner", "digest").having(func.count() > 1)
_CALLLESS = select(inheritance.c.owner, inheritance.c.session).where(~inheritance.c.has_own_calls)
_INHERITED = select(inheritance.c.inherited).where(of_bound_session(inheritance))


class InheritedKeys:
    """The shared keys of a session that another session is credited with."""

    def __init__(self, digests: Iterable[int] = ()) -> None:
        self._digests = frozenset(digests)

    def __contains__(self, key: object) -> bool:
        return isinstance(key, str) and digest(key) in self._digests

    def __bool__(self) -> bool:
        return bool(self._digests)


def inherited_keys(connection: Connection, session: SessionKey) -> InheritedKeys:
    return InheritedKeys(_inherited_digests(connection, session))


def _inherited_digests(connection: Connection, session: SessionKey) -> list[int]:
    body = connection.scalar(_INHERITED, session._asdict())
    return bodies.decode(list[int], body) if body else []


def keys_of(connection: Connection, owner: str, sessions: Iterable[int]) -> dict[int, dict[int, Holding]]:
    held: dict[int, dict[int, Holding]] = defaultdict(dict)
    for session, key, *how in select_of_owner(connection, _KEYS, shared_keys.c.session, owner, sessions):
        held[session][key] = Holding(*how)
    return held


def own_keys(connection: Connection, session: SessionKey) -> set[int]:
    """Returns the digests of the history that the session made itself, and did not copy from a stored session."""
    held = keys_of(connection, session.owner, [session.session])[session.session]
    return held.keys() - _inherited_digests(connection, session)


def holders(connection: Connection, owner: str, digests: Iterable[int]) -> set[int]:
    return {session for (session,) in select_of_owner(connection, _HOLDERS, shared_keys.c.digest, owner, digests)}


def against_stored(connection: Connection, session: SessionKey, whole: KeyChanges) -> KeyChanges:
    """Takes all the keys of a session, and returns how they differ from the stored ones."""
    stored = keys_of(connection, session.owner, [session.session])[session.session]
    return {key: whole.get(key) for key in stored.keys() | whole.keys() if stored.get(key) != whole.get(key)}


def apply(store: Store, connection: Connection, changes: Mapping[SessionKey, KeyChanges]) -> set[SessionKey]:
    """Stores the changes of several sessions, and returns those whose family must be re-evaluated."""
    gained = [(session, key, how) for session, keys in changes.items() for key, how in keys.items() if how]
    store.put(connection, shared_keys, [(*session, key, *how) for session, key, how in gained])
    unsettled = set()
    for session, keys in changes.items():
        if lost := [{"lost": key} for key, how in keys.items() if how is None]:
            others = holders(connection, session.owner, (it["lost"] for it in lost))
            unsettled |= {SessionKey(session.owner, other) for other in others}
            this = of_session(shared_keys, session)
            connection.execute(shared_keys.delete().where(this, shared_keys.c.digest == bindparam("lost")), lost)
    digests = ((session.owner, key) for session, key, _ in gained)
    contested = set(map(tuple, store.select_owned(connection, _CONTESTED, shared_keys.c.digest, digests)))
    unsettled |= {session for session, key, _ in gained if (session.owner, key) in contested}
    # Once a session makes a call of its own, it is no longer a prefix of another.
    callless = store.select_owned(connection, _CALLLESS, inheritance.c.session, {session for session, _, _ in gained})
    return unsettled | {SessionKey(*row) for row in callless}


def families(connection: Connection, owner: str, sessions: Collection[int]) -> Iterator[dict[int, dict[int, Holding]]]:
    """Yields the keys of each member, for every family that one of `sessions` is in.

    A session may be its only member.
    """
    left = set(sessions)
    while left:
        family: dict[int, dict[int, Holding]] = {}
        frontier, asked = {left.pop()}, set[int]()
        while frontier:
            held = keys_of(connection, owner, frontier)
            family |= {session: held[session] for session in frontier}
            new = {key for keys in held.values() for key in keys} - asked
            asked |= new
            frontier = holders(connection, owner, new) - family.keys()
        left -= family.keys()
        yield family


def credit(store: Store, connection: Connection, session: SessionKey, has_own: bool, inherited: set[int]) -> bool:
    """Stores which keys the session inherited, and returns whether they have changed."""
    body = bodies.encode(sorted(inherited))
    stored = connection.scalar(_INHERITED, session._asdict()) or bodies.encode([])
    store.put(connection, inheritance, [(*session, has_own, body)])
    return stored != body
