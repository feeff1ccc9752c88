"""The questions on apps."""

from typing import TYPE_CHECKING

from asz_collector.features.apps import text
from asz_collector.features.apps.types import App, AppName, AppRuns, Apps, RunListing
from asz_collector.queries.declarations import Command, question
from asz_collector.queries.parameters import Filters, Paging

if TYPE_CHECKING:
    from asz_collector.queries.request import Request


@question("/api/apps", command=Command("apps", text.print_apps))
def get_apps(request: "Request", filters: Filters) -> Apps:
    """Lists the apps that send traces.

    Each has its runs, failure rate, latency and cost.
    """
    from asz_collector.features.apps.figures import list_apps

    return list_apps(request.view, filters)


@question("/api/apps/{app}", command=Command("app", text.print_app, arguments=("app",)))
def get_app(request: "Request", named: AppName, filters: Filters) -> App:
    """Shows one app's runs, failures and latency.

    They are split by version, node, model and tool.
    """
    from asz_collector.features.apps.figures import app_figures

    return app_figures(request.view, named.app, filters)


@question("/api/apps/{app}/runs", command=Command("runs", text.print_runs, arguments=("app",), defaults={"limit": 20}))
def get_app_runs(request: "Request", named: AppName, listing: RunListing, filters: Filters, paging: Paging) -> AppRuns:
    """Lists the runs of an app.

    It can also list the runs of one node, tool or model. The slowest come first.
    """
    from asz_collector.features.apps.runs import list_runs

    return list_runs(request.view, named.app, filters, listing, paging)
