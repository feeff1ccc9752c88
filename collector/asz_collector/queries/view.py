"""One snapshot of the store, as far as a reader may see it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Connection, Table, true

from asz_collector.core.settings import Settings
from asz_collector.store.base import Store

Json = dict[str, Any]


@dataclass(frozen=True)
class View:
    store: Store
    connection: Connection
    settings: Settings
    owner: str | None = None  # None sees every owner's sessions.

    def visible(self, table: Table) -> ColumnElement[bool]:
        """Every query that does not start from a session found by `find_session` needs this condition."""
        return true() if self.owner is None else table.c.owner == self.owner


@contextmanager
def viewing(store: Store, settings: Settings, owner: str | None = None) -> Iterator[View]:
    with store.read() as connection:
        yield View(store, connection, settings, owner)
