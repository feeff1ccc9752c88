"""The questions on totals and prices."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, cast

from asz_collector.core.errors import BadRequest
from asz_collector.features.totals import text
from asz_collector.features.totals.types import Encoding, Grouping, Refresh
from asz_collector.queries.client import Client
from asz_collector.queries.declarations import Command, Download, Tool, client_question, question
from asz_collector.queries.parameters import Filters
from asz_collector.queries.totals.types import Dashboard, Prices, Stats
from asz_collector.queries.types import Json
from asz_collector.rendering import terminal

if TYPE_CHECKING:
    from asz_collector.queries.request import Request


def _stats_defaults(given: Mapping[str, Any]) -> Json:
    return {"explain": not given.get("json")}


@question(
    "/api/stats",
    command=Command("stats", text.print_stats, hidden=("format", "explain"), defaults=_stats_defaults),
    tool=Tool("stats", text.describe_stats, hidden=("format", "explain")),
)
def get_stats(request: "Request", filters: Filters, grouping: Grouping, encoding: Encoding) -> Stats | Download:
    """Adds up calls, tokens, failures and estimated cost. With `by` it also gives groups that add up to them."""
    from asz_collector.exports.tables import stats_csv
    from asz_collector.queries.stats import stats
    from asz_collector.queries.totals.notes import what_is_missing

    found = stats(request.view, filters, grouping.by)
    if encoding.format == "csv":
        return Download("text/csv", "asz-stats.csv", [stats_csv(found).encode()])
    if encoding.explain:
        found["notes"] = list(what_is_missing(request.view, filters, found))
    return cast(Stats, found)


@question("/api/dashboard")
def get_dashboard(request: "Request", filters: Filters) -> Dashboard:
    """Returns a period's totals by day, project, model, tool, runtime and owner, and those of the period before."""
    from asz_collector.queries.dashboard import dashboard

    return cast(Dashboard, dashboard(request.view, filters))


@question("/api/prices", reads_local_files=True)
def get_prices(request: "Request", filters: Filters) -> Prices:
    """Lists each model that was called, its price and where that came from."""
    from asz_collector.queries.totals.prices import prices

    return prices(request.view, filters)


@client_question(command=Command("prices", text.print_prices, flags={"source": "--from"}))
def prices(client: Client, filters: Filters, wanted: Refresh) -> Prices:
    """Lists each model seen, its price and where that came from."""
    if wanted.refresh or wanted.source:
        from asz_collector.projections import price_list

        if client.is_remote:
            raise BadRequest("--refresh changes this machine's price list; run it on the collector's machine")
        count = price_list.refresh(wanted.source)
        terminal.note(f"The list now has {count:,} models. `asz rebuild` applies it to stored calls.")
    return client.ask(get_prices, filters)
