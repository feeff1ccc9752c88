"""Stores the status that each agent last reported."""

from collections.abc import Iterable

from sqlalchemy import Connection, select

from asz_collector.core.clock import now_ms
from asz_collector.dialects.kit.decoding import label
from asz_collector.store.base import Store
from asz_collector.store.schema.access import agents
from asz_proto.ingest_pb2 import AgentStatus

MAX_ERROR_LENGTH = 1000
# This is longer than two of an agent's report intervals, and shorter than the time after which a machine is listed as
# silent.
ENDED_AFTER_MS = 75_000
_MAX_NUMBER = 2**63 - 1


def note_statuses(store: Store, connection: Connection, owned: Iterable[tuple[str, AgentStatus]]) -> None:
    store.put(connection, agents, [_row(owner, status) for owner, status in owned])


def _row(owner: str, status: AgentStatus) -> tuple[object, ...]:
    numbers = (min(number, _MAX_NUMBER) for number in (status.sources, status.lag_bytes, status.spool_bytes))
    error = status.last_error[:MAX_ERROR_LENGTH].replace("\x00", "")
    return (owner, label(status.host), label(status.version) or "", *numbers, error, now_ms(), status.ephemeral)


def remove_ended(store: Store) -> None:
    """Takes the short-lived machines that have stopped reporting off the list."""
    has_ended = agents.c.ephemeral & (agents.c.last_contact < now_ms() - ENDED_AFTER_MS)
    with store.read() as connection:
        owners = set(connection.scalars(select(agents.c.owner).where(has_ended)))
    if owners:
        with store.write(owners, durable=False) as connection:
            connection.execute(agents.delete().where(agents.c.owner.in_(owners), has_ended))
