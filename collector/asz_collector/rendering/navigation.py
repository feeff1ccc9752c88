"""The links in the navigation bar and in a session's tabs. A new page adds its line here."""

from collections.abc import Callable
from typing import NamedTuple

from sqlalchemy import select

from asz_collector.core.scopes import Scope
from asz_collector.dialects.runtimes import OVER_OTLP
from asz_collector.queries.request import Request
from asz_collector.store.schema.structure import sessions

_LATEST_SESSIONS = 200


class Place(NamedTuple):
    path: str
    name: str
    scope: Scope = Scope.READ  # Only a caller who has it sees the link.
    filtered: bool = False  # The page has the filter bar, so the link keeps the current filters.
    # Whether the link is in the bar itself. Otherwise it is in the "More" menu.
    applies: Callable[[Request], object] = lambda _: True


def _never(_: Request) -> bool:
    return False


def _has_apps(request: Request) -> bool:
    latest = select(sessions.c.runtime).where(request.view.visible(sessions)).order_by(sessions.c.last_activity.desc())
    return not set(OVER_OTLP).isdisjoint(request.view.connection.scalars(latest.limit(_LATEST_SESSIONS)))


PAGES = (
    Place("/", "Sessions", filtered=True),
    Place("/dashboard", "Dashboard", filtered=True),
    Place("/errors", "Failures", filtered=True),
    Place("/files", "Code"),
    Place("/digest", "Digest", filtered=True),
    Place("/apps", "Apps", filtered=True, applies=_has_apps),
    Place("/alerts", "Alerts", applies=lambda request: request.settings.alerts),
    Place("/judge", "Judge", filtered=True, applies=lambda request: request.settings.judge.name),
    Place("/cost", "Cost", filtered=True, applies=_never),
    Place("/lessons", "Lessons", filtered=True, applies=_never),
    Place("/compare", "Compare", filtered=True, applies=_never),
    Place("/agents", "Machines", applies=_never),
)

# Their paths follow /sessions/ID.
SESSION_TABS = (
    Place("", "Replay"),
    Place("/changes", "Changes"),
    Place("/context", "Context"),
    Place("/brief", "Brief"),
    Place("/steps", "Steps"),
    Place("/annotations", "Annotations"),
    Place("/sharing", "Sharing", Scope.MANAGE),
)


def in_bar(request: Request) -> list[str]:
    """Returns the paths of the pages that apply to this store and its settings."""
    return [it.path for it in PAGES if it.applies(request)]
