"""Titles that one session's evidence holds for another: Claude Code writes a summary into a later session's file."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from sqlalchemy import Connection, and_, select

from asz_assembler.model import OfferedTitle, Talk
from asz_assembler.records import MAIN, Location, SessionFacts
from asz_collector.core.keys import Owned, SessionKey, digest
from asz_collector.core.sources import SessionName
from asz_collector.dialects.claude_code.sources import RUNTIME
from asz_collector.dialects.kit.decoding import looks_unique
from asz_collector.projections.base import Change, Projection, Subject
from asz_collector.store import bodies, queue
from asz_collector.store.base import Lock, Store
from asz_collector.store.schema.base import of_bound_session, of_session
from asz_collector.store.schema.structure import sessions
from asz_collector.store.schema.work import offered_titles, talk_ends
from asz_collector.store.sql import select_in, select_of_owner

Offer = tuple[int, str, int]
"""The Talk that it names, the title and its rank. The greatest is the one to take."""

_MATCH = and_(offered_titles.c.owner == talk_ends.c.owner, offered_titles.c.record == talk_ends.c.record)
_MATCHED = select(*talk_ends.c["owner", "session", "talk"], offered_titles.c.body).join(offered_titles, _MATCH)
_OFFERED = select(*offered_titles.c["record", "body"])
_MATCHED_IN_SESSION = _MATCHED.where(of_bound_session(talk_ends))
_SESSION = select(*sessions.c["runtime", "native_id", "title", "body"]).where(of_bound_session(sessions))


class Titles(Projection):
    name, version = "titles", 1
    tables = (talk_ends, offered_titles)

    def __init__(self, subject: Subject, connection: Connection, has_rows: bool) -> None:
        super().__init__(subject, connection, has_rows)
        self._offers: dict[int, list[Offer]] = defaultdict(list)

    def project(self, change: Change) -> None:
        subject, structure = self.subject, self.subject.structure
        if subject.name.runtime != RUNTIME:
            return
        gone: set[int] = set()
        new: dict[int, int] = {}
        for place, old in structure.talks.before.items():
            stream, number = place
            if stream == MAIN:
                before, after = _ends(old), _ends(structure.talks.get(place))
                gone |= before - after
                new |= dict.fromkeys(after - before, number)
        for record in gone | new.keys():
            change.rows[talk_ends][record,] = (new[record],) if record in new else None
            self._offers.pop(record, None)
        for leaf in structure.offered_titles.before:
            offered = structure.offered_titles.get(leaf)
            change.rows[offered_titles][digest(leaf),] = (bodies.encode(offered),) if offered else None
        change.items += [(subject.key.owner, it) for it in (*new, *map(digest, structure.offered_titles.before))]
        # A record that was just written seldom has a title yet. If it has, `write` finds it, with one query for all.
        asked = () if change.is_append else new
        for row in select_of_owner(change.connection, _OFFERED, offered_titles.c.record, subject.key.owner, asked):
            self._offers[row.record].append(_offer(new[row.record], row.body))
        subject.columns.pop("title", None)
        if title := _chosen(structure.facts, (it for offers in self._offers.values() for it in offers)):
            subject.columns["title"] = title

    @classmethod
    def write(cls, store: Store, connection: Connection, items: Sequence[Owned]) -> None:
        """Has a session assembled again if its title came after it, or in the same commit."""
        matched = store.select_owned(connection, _MATCHED, talk_ends.c.record, items)
        for key in {SessionKey.in_row(row) for row in matched}:
            offers = [_offer(it.talk, it.body) for it in connection.execute(_MATCHED_IN_SESSION, key._asdict())]
            row = connection.execute(_SESSION, key._asdict()).one()
            if _chosen(bodies.decode(SessionFacts, row.body), offers) not in (None, row.title):
                store.lock(connection, {key.owner}, Lock.EVIDENCE)
                request = queue.Request(key.owner, SessionName(row.runtime, row.native_id), stale=True)
                queue.enqueue(store, connection, [request])


def held_elsewhere(connection: Connection, key: SessionKey) -> list[tuple[SessionKey, Location]]:
    """The records in other sessions that hold a title of this one."""
    query = _MATCHED.add_columns(offered_titles.c.session.label("holder")).where(of_session(talk_ends, key))
    return [
        (SessionKey(key.owner, row.holder), bodies.decode(OfferedTitle, row.body).location)
        for row in connection.execute(query.where(offered_titles.c.session != key.session))
    ]


def withdraw(store: Store, connection: Connection, key: SessionKey) -> None:
    """Before a session is removed: those whose titles it holds are assembled again."""
    named = select(talk_ends.c.session).join(offered_titles, _MATCH).where(of_session(offered_titles, key))
    others = set(connection.scalars(named)) - {key.session}
    query = select(*sessions.c["runtime", "native_id"]).where(sessions.c.owner == key.owner)
    names = select_in(connection, lambda some: query.where(sessions.c.session.in_(some)), others)
    queue.enqueue(store, connection, [queue.Request(key.owner, SessionName(*it), stale=True) for it in names])


def _ends(talk: Talk | None) -> set[int]:
    return {digest(it) for it in talk.ends if looks_unique(it)} if talk and not talk.inherited else set()


def _offer(talk: int, body: bytes) -> Offer:
    offered = bodies.decode(OfferedTitle, body)
    return talk, offered.title, offered.rank


def _chosen(facts: SessionFacts, offers: Iterable[Offer]) -> str | None:
    _, title, rank = max(offers, default=(0, None, 0))
    return title if facts.title is None or facts.title_rank < rank else None
