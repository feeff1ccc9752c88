"""Decides who a caller is and what it may do."""

from enum import StrEnum, auto
from typing import NamedTuple

from asz_collector.keys import NO_OWNER


class Scope(StrEnum):
    INGEST = auto()
    READ = auto()
    ADMIN = auto()


class Caller(NamedTuple):
    owner: str = NO_OWNER  # Of what it writes.
    sees: str | None = None  # The one owner whose sessions it reads, or None for all.


class Gate:
    async def admit(self, authorization: str | None, scope: Scope) -> Caller:
        """Takes the value of the Authorization header. Raises Unauthenticated, Forbidden or Overloaded."""
        return Caller()
