"""What the filter bar shows: the filters in force, the periods on offer, and what is wrong with a value."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from urllib.parse import unquote

from msgspec.structs import replace

from asz_collector.core.errors import BadRequest
from asz_collector.queries import filter_values, store_status
from asz_collector.queries.arguments import parse
from asz_collector.queries.lookup import session_conditions
from asz_collector.queries.parameters import Filters
from asz_collector.queries.types import Upgrade
from asz_collector.rendering.pages import BANNERS, Given, PageRequest

ZONE_COOKIE = "asz_zone"
PERIODS = {"Today": 1, "7 days": 7, "30 days": 30, "90 days": 90}


@dataclass
class FilterBar:
    filters: Filters
    given: Given  # The filters as they are in the URL.
    problems: dict[str, str] = field(default_factory=dict)  # Invalid values, which prevent any query.
    notes: dict[str, str] = field(default_factory=dict)
    failed: int = 0  # How many of the selected sessions failed to assemble.
    maintenance: tuple[str, ...] = ()  # Maintenance notices, for an admin only.
    banners: tuple[str, ...] = ()
    upgrade: Upgrade | None = None

    @property
    def periods(self) -> dict[str, str | None]:
        """The first day of each period."""
        today = datetime.now(self.filters.zone).date()
        firsts = {name: (today - timedelta(days=days - 1)).isoformat() for name, days in PERIODS.items()}
        return {**firsts, "All time": None}

    @property
    def zone(self) -> str:
        return self.filters.tz or datetime.now().astimezone().strftime("%Z (UTC%z)").replace("UTC (UTC+0000)", "UTC")


def filter_bar(request: PageRequest) -> FilterBar:
    """Builds the filter bar. Days are counted in the browser's time zone, unless the URL names another."""
    filters = parse(Filters, request.arguments)
    named = {name: value for name, value in request.given.items() if name in Filters.__struct_fields__}
    bar = FilterBar(replace(filters, tz=None), named)
    with contextlib.suppress(BadRequest):
        own = Filters(tz=unquote(request.cookies.get(ZONE_COOKIE, "")))
        bar.filters = replace(filters, tz=own.tz if own.zone else None)
    with _noting(bar, "tz"):
        bar.filters = filters if filters.zone else bar.filters
    bar.filters = filter_values.resolved(request.view, bar.filters)
    since = until = None
    with _noting(bar, "since"):
        since = bar.filters.since_ms
    with _noting(bar, "until"):
        until = bar.filters.until_ms
    if not bar.problems:
        bar.notes = filter_values.notes(request.view, bar.filters)
        bar.failed = store_status.failed(request.view, *session_conditions(request.view, bar.filters))
        bar.maintenance = (
            tuple(store_status.sentences(store_status.maintenance_due(request.view)))
            if request.caller.may("admin")
            else ()
        )
        bar.banners = tuple(banner(request) for banner in BANNERS)
        bar.upgrade = store_status.upgrade(request.view)
        if since is not None and until is not None and since >= until:
            bar.problems["until"] = bar.notes.pop("until")
    return bar


@contextlib.contextmanager
def _noting(bar: FilterBar, name: str) -> Iterator[None]:
    try:
        yield
    except BadRequest as error:
        bar.problems[name] = str(error).removeprefix(f"{name}: ").replace("expected", "Expected", 1)
