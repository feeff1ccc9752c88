"""Reads the state of each destination of forwarding."""

from sqlalchemy import Connection, select

from asz_collector.core.clock import now_ms, rfc3339
from asz_collector.queries.destination_state import DestinationState
from asz_collector.store.schema.forwarding import destinations


def destination_states(connection: Connection) -> list[DestinationState]:
    """Returns the state of each destination that the collector's setting `forward` lists."""
    return [
        DestinationState(
            destination=row.label,
            waiting_sessions=row.waiting_sessions,
            lag_seconds=max(now_ms() - row.waiting_since, 0) // 1000 if row.waiting_since else 0,
            paused=row.paused,
            spans_sent=row.sent,
            spans_refused=row.refused,
            last_sent_at=rfc3339(row.last_sent),
            last_error=row.error,
            last_error_at=rfc3339(row.error_time),
        )
        for row in connection.execute(
            select(destinations).where(destinations.c.configured).order_by(destinations.c.label)
        )
    ]
