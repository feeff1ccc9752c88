"""Times as the store keeps them (Unix milliseconds) and as the API gives them (RFC 3339)."""

import time
from datetime import UTC, datetime, timedelta

_EPOCH = datetime.fromtimestamp(0, UTC)

EARLIEST_PLAUSIBLE_MS = 946_684_800_000  # The year 2000.
CLOCK_SKEW_MS = 3_600_000


def now_ms() -> int:
    return time.time_ns() // 1_000_000


def rfc3339(milliseconds: int | None) -> str | None:
    if not milliseconds:
        return None
    return (_EPOCH + timedelta(milliseconds=milliseconds)).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def is_plausible(time: int, now: int) -> bool:
    """Says whether a clock that is about right could have given this time."""
    return EARLIEST_PLAUSIBLE_MS <= time <= now + CLOCK_SKEW_MS
