"""One snapshot of the store, as far as a reader may see it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from sqlalchemy import ColumnElement, Connection, FromClause

from asz_collector.access.visibility import EVERYTHING, Visibility
from asz_collector.core import clock
from asz_collector.core.settings import Settings
from asz_collector.store.base import Store


@dataclass(frozen=True)
class View:
    store: Store
    connection: Connection
    settings: Settings
    visibility: Visibility = EVERYTHING
    # The owner and id of each session that was looked up by its id or whose text was read, for the audit log.
    opened: set[tuple[str, str]] = field(default_factory=set, compare=False)
    now_ms: int = field(default_factory=clock.now_ms)  # Relative periods count back from it.

    def visible(self, table: FromClause) -> ColumnElement[bool]:
        """Returns the condition that limits a table to the rows that the reader may see.

        Every query needs it, unless it reads only the rows of a session from `find_session`. A session can be shared
        alone, so seeing one gives no right to its parent, its children or its owner's other sessions.
        """
        return self.visibility.condition(table)


@contextmanager
def viewing(store: Store, settings: Settings, owner: Visibility | str | None = None) -> Iterator[View]:
    with store.read() as connection:
        yield View(store, connection, settings, owner if isinstance(owner, Visibility) else Visibility.of(owner))
