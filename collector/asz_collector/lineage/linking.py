"""Keeps the links between sessions, their conversations, and the credit for the history that they share."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

from sqlalchemy import Column, Connection, select

from asz_assembler.lineage import Family, Holding, Link, Member, named_link
from asz_assembler.records import Origin, SessionFacts
from asz_collector.core.keys import SessionKey, digest
from asz_collector.core.sources import SessionName
from asz_collector.lineage import shared_history
from asz_collector.store import bodies, queue
from asz_collector.store.base import Store
from asz_collector.store.schema.base import delete_session
from asz_collector.store.schema.kinship import conversations, inheritance, links
from asz_collector.store.schema.structure import sessions
from asz_collector.store.sql import AnyRow, AnySelect, select_of_owner

_RELATED = select(inheritance.c.session)
_LINKS = select(links.c.session, links.c.body)
_KNOWN = select(*sessions.c["session", "runtime", "native_id", "body", "last_activity"])


class _Known(NamedTuple):
    name: SessionName
    facts: SessionFacts
    last_activity: int


def lineage_facts(facts: SessionFacts) -> tuple[object, ...]:
    """Returns the facts that a session's links, and those of its children, depend on."""
    return (
        facts.origin,
        facts.conversation,
        facts.started,
        facts.ended,
        facts.end_reason,
        facts.handed_over,
        facts.channel,
    )


class Linker:
    """Updates the links between one owner's sessions, inside one transaction."""

    def __init__(self, store: Store, connection: Connection, owner: str) -> None:
        self._store, self._connection, self._owner = store, connection, owner
        self._known: dict[int, _Known | None] = {}
        self._relinked: set[int] = set()

    def update(self, unsettled: set[int], facts: Mapping[int, SessionFacts]) -> None:
        """Relinks sessions after they are written.

        `unsettled` are those whose family must be re-evaluated, and `facts` has those whose lineage facts changed.
        """
        unsettled |= {session for (session,) in self._select(_RELATED, inheritance.c.session, facts)}
        linked = self._links("session", facts)
        stating = {session for session, it in facts.items() if it.origin or it.conversation or session in linked}
        self._relinked |= stating
        self._settle(unsettled, stating | self._links("parent", facts).keys())

    @contextmanager
    def removing(self, session: int) -> Iterator[None]:
        """Wraps the deletion of a session's rows. Its relatives may then be credited with its history."""
        keys = shared_history.keys_of(self._connection, self._owner, [session])[session]
        relatives = shared_history.holders(self._connection, self._owner, keys) - {session}
        named = set(self._links("parent", [session]))
        if (parent := self._named_parent(session)) and (own := self._links("session", [session]).get(session)):
            # If only one other session of the chain is left, its link is no longer ambiguous.
            named |= self._linked_alike(parent, [own], 3)
        named.discard(session)
        yield
        self._known.clear()
        self._settle(relatives, named)

    def _settle(self, unsettled: set[int], to_link: set[int]) -> None:
        """Re-evaluates the families and links. If a session names no parent, only its family can show which it is."""
        self._load(to_link)
        named = {session for session in to_link if self._named_parent(session) is not None}
        for family in shared_history.families(self._connection, self._owner, unsettled | (to_link - named)):
            self._evaluate_family(family)
        by_origin = defaultdict(set)
        for session in named:
            by_origin[self._named_parent(session), self._origin(session)].add(session)
        for (parent, origin), group in by_origin.items():
            if parent and origin:
                self._link_by_name(group, parent, origin)
        self._regroup()

    def _evaluate_family(self, held: dict[int, dict[int, Holding]]) -> None:
        self._load(held)
        present = {known.name.id: (session, known) for session in held if (known := self._known[session])}
        family = Family(Member(name, known.facts, held[session]) for name, (session, known) in present.items())
        for name, inherited in family.inherited().items():
            session, known = present[name]
            key = SessionKey(self._owner, session)
            if shared_history.credit(self._store, self._connection, key, family.has_own_calls[name], inherited):
                request = queue.Request(self._owner, known.name, known.last_activity, stale=True)
                queue.enqueue(self._store, self._connection, [request])
            if self._named_parent(session) is None:
                self._set_link(session, known.name.runtime, family.unnamed_link(name))

    def _named_parent(self, session: int) -> int | None:
        known = self._get(session)
        origin = known.facts.origin if known else None
        return digest(known.name.runtime, origin.parent) if known and origin and origin.parent else None

    def _origin(self, session: int) -> Origin | None:
        return known.facts.origin if (known := self._get(session)) else None

    def _link_by_name(self, group: set[int], parent: int, origin: Origin) -> None:
        parent_facts = found.facts if (found := self._get(parent)) else None
        if origin.names_chain:
            # A chain's members have equal links, which change only when it gets a second member, so two are enough.
            some = SessionFacts()
            possible = [named_link(some, origin, *case) for case in ((None, False), (some, False), (some, True))]
            group |= {it for it in self._linked_alike(parent, possible, len(group) + 2) if self._origin(it) == origin}
        for member in group:
            if known := self._get(member):
                link = named_link(known.facts, origin, parent_facts, len(group) > 1)
                self._set_link(member, known.name.runtime, link)

    def _linked_alike(self, parent: int, wanted: Iterable[Link], limit: int) -> set[int]:
        children = select(links.c.session).where(links.c.owner == self._owner, links.c.parent == parent)
        alike = children.where(links.c.body.in_([bodies.encode(it) for it in wanted]))
        return set(self._connection.scalars(alike.limit(limit)))

    def _set_link(self, session: int, runtime: str, link: Link | None) -> None:
        if self._links("session", [session]).get(session) == link:
            return
        self._relinked.add(session)
        if link is None:
            delete_session(self._connection, [links], SessionKey(self._owner, session))
        else:
            parent = None if link.parent is None else digest(runtime, link.parent)
            self._store.put(self._connection, links, [(self._owner, session, parent, bodies.encode(link))])

    def _regroup(self) -> None:
        """Assigns the relinked sessions to conversations.

        A conversation has the id that the application gave it, or else that of its first session.
        """
        while self._relinked:
            first = self._first_of_chain(self._relinked.pop())
            ids = {first: known.facts.conversation or known.name.id} if (known := self._get(first)) else {}
            waiting = list(ids)
            for parent in waiting:
                for child, link in self._links("parent", [parent]).items():
                    if link.joins_conversation and child not in ids and (known := self._get(child)):
                        ids[child] = known.facts.conversation or ids[parent]
                        waiting.append(child)
            self._relinked -= ids.keys()
            self._store.put(self._connection, conversations, [(self._owner, *pair) for pair in ids.items()])

    def _first_of_chain(self, session: int) -> int:
        path: dict[int, None] = {}
        while session not in path:
            path[session] = None
            link, known = self._links("session", [session]).get(session), self._get(session)
            if not (known and link and link.parent and link.joins_conversation):
                return session
            session = digest(known.name.runtime, link.parent)
        walked = list(path)
        return min(walked[walked.index(session) :])  # Any fixed member of a cycle will do.

    def _links(self, column: str, values: Iterable[int]) -> dict[int, Link]:
        return {session: bodies.decode(Link, body) for session, body in self._select(_LINKS, links.c[column], values)}

    def _select(self, query: AnySelect, column: Column[int], values: Iterable[int]) -> Iterator[AnyRow]:
        return select_of_owner(self._connection, query, column, self._owner, values)

    def _get(self, session: int) -> _Known | None:
        self._load([session])
        return self._known[session]

    def _load(self, wanted: Iterable[int]) -> None:
        unknown = set(wanted) - self._known.keys()
        self._known |= dict.fromkeys(unknown)
        for row in self._select(_KNOWN, sessions.c.session, unknown):
            name = SessionName(row.runtime, row.native_id)
            self._known[row.session] = _Known(name, bodies.decode(SessionFacts, row.body), row.last_activity)
