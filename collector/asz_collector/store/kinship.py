"""Keeps the links between sessions, and decides which session is credited with the history that they share."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from sqlalchemy import Connection

from asz_collector.keys import SessionKey
from asz_collector.store.base import Store

if TYPE_CHECKING:
    from asz_collector.pipeline.rounds import Round


def inherited_keys(connection: Connection, session: SessionKey) -> frozenset[str]:
    """The shared keys in a session that another session is credited with."""
    return frozenset()


def record(store: Store, connection: Connection, rounds: Sequence["Round"]) -> None:
    """Notes what the rounds changed, and queues as stale every session whose inherited keys change by it."""


def remove(store: Store, connection: Connection, session: SessionKey) -> None:
    """Takes a session out of its family, whose other members may then be credited with its history."""
