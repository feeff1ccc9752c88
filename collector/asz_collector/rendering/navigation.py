"""Where the site's bar and a session's tabs lead. A new page adds its line here."""

from typing import NamedTuple

from asz_collector.access.tokens import Scope


class Place(NamedTuple):
    path: str
    name: str
    scope: Scope = Scope.READ  # Only a caller who has it sees the link.
    filtered: bool = False  # It has the filter bar, so the filters in force go along.


PAGES = (
    Place("/", "Sessions", filtered=True),
    Place("/dashboard", "Dashboard", filtered=True),
    Place("/apps", "Apps", filtered=True),
    Place("/errors", "Errors", filtered=True),
    Place("/digest", "Digest", filtered=True),
    Place("/judge", "Judge", filtered=True),
    Place("/files", "Files"),
    Place("/compare", "Compare", filtered=True),
    Place("/agents", "Agents"),
    Place("/alerts", "Alerts"),
)

# Their paths follow /sessions/ID.
SESSION_TABS = (
    Place("", "Replay"),
    Place("/steps", "Steps"),
    Place("/changes", "Changes"),
    Place("/context", "Context"),
    Place("/brief", "Brief"),
    Place("/annotations", "Annotations"),
    Place("/sharing", "Sharing", Scope.MANAGE),
)

# Folds at the side of the replay. Each is fetched from its path after /parts/sessions/ID when it is unfolded.
SESSION_PANELS: tuple[Place, ...] = ()
