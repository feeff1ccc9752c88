"""An alert as it is stored, and a lasting condition that opens one and later clears it."""

from collections.abc import Callable
from typing import NamedTuple

from msgspec import Struct

from asz_collector.features.alerts.types import Details

RECENT_MS = 3_600_000
CLEARED = "cleared"  # The kind of the message that follows an alert.


class Alert(Struct, frozen=True, omit_defaults=True):
    """An alert holds names and figures, and no transcript text. upkeep/removal.py reads `owners` and `details`."""

    id: str
    kind: str
    text: str
    owners: tuple[str, ...]  # Only a reader who sees all of them may see it.
    link: str  # For an alert about one session, the part after that session's address.
    details: Details
    session: int = 0


class Condition(NamedTuple):
    """The present state of one cause, such as a node that fails. An open alert whose cause has none is cleared."""

    cause: str
    is_breached: bool  # False if it is too near the limit, or has too few runs, to open or to clear an alert.
    alert: Callable[[], Alert]  # Called only when an alert opens, since it reads more.
