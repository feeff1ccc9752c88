"""Whose sessions a caller may see."""

from collections import defaultdict
from typing import NamedTuple

from sqlalchemy import ColumnElement, FromClause, and_, or_, true

from asz_collector.core.keys import SessionKey


class Visibility(NamedTuple):
    """The sessions that a caller may see.

    It is computed at authentication, so that no query has to join across owners.
    """

    owners: frozenset[str] | None = None  # The owners whose sessions are all visible. None means everyone.
    shared: frozenset[SessionKey] = frozenset()  # Single sessions of other owners.

    @classmethod
    def of(cls, owner: str | None) -> "Visibility":
        return cls(None if owner is None else frozenset({owner}))

    @property
    def is_everything(self) -> bool:
        return self.owners is None

    def includes_owner(self, owner: str) -> bool:
        return self.owners is None or owner in self.owners

    def includes(self, session: SessionKey) -> bool:
        return self.includes_owner(session.owner) or session in self.shared

    def condition(self, table: FromClause) -> ColumnElement[bool]:
        """Returns the SQL condition for the visible rows. In a table without `session`, shared sessions add no rows."""
        if self.owners is None:
            return true()
        by_owner = defaultdict(list)
        for owner, session in sorted(self.shared) if "session" in table.c else ():
            by_owner[owner].append(session)
        single = (and_(table.c.owner == owner, table.c.session.in_(ids)) for owner, ids in by_owner.items())
        return or_(table.c.owner.in_(sorted(self.owners)), *single)


EVERYTHING = Visibility()
