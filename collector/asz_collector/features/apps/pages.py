"""The list of apps, the page of one app, and the runs behind its figures."""

from functools import partial
from typing import Any
from urllib.parse import quote

from asz_collector.features.apps import figures, graph, runs, text
from asz_collector.features.apps.charts import charts
from asz_collector.features.apps.types import RunListing
from asz_collector.projections.attribute_sets import VERSION
from asz_collector.queries.parameters import Filters, Paging
from asz_collector.rendering.pages import Html, PageRequest, page
from asz_collector.rendering.responses import render_filtered


def app_url(name: str) -> str:
    return f"/apps/{quote(name, safe='')}"


_render = partial(render_filtered, app_url=app_url, cost=text.cost)


@page("/apps", Filters)
def apps_page(request: PageRequest) -> Html:
    return _render(request, "apps/list.html", lambda filters: figures.list_apps(request.view, filters))


@page("/apps/{app}", Filters)
def app_page(request: PageRequest) -> Html:
    name = request.arguments["app"]

    def results(filters: Filters) -> dict[str, Any]:
        app = figures.app_figures(request.view, name, filters)
        return {
            **app,
            "charts": charts(app, filters),
            "drawing": graph.drawing(app["nodes"], app["edges"]),
            "app_attributes": figures.of_app(filters, name).values("attr"),
            "other_attributes": [it for it in filters.values("attr") if not it.startswith(f"{VERSION}=")],
        }

    return _render(request, "apps/app.html", results, name=name)


@page("/apps/{app}/runs", RunListing, Filters, Paging)
def runs_page(request: PageRequest) -> Html:
    app, listing, paging = request.arguments["app"], request.parameters(RunListing), request.parameters(Paging)
    return _render(
        request, "apps/runs.html", lambda it: runs.list_runs(request.view, app, it, listing, paging), app=app
    )
