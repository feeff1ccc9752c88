"""The alerts that have fired."""

from aiohttp import web

from asz_collector.features.alerts.history import list_alerts
from asz_collector.queries.parameters import Paging
from asz_collector.queries.view import Json
from asz_collector.web.responses import render
from asz_collector.web.routing import HTML, JSON, Call, Routes

routes = Routes(HTML)


@routes.on("/api/alerts", Paging, media_type=JSON)
def get_alerts(call: Call) -> Json:
    """The alerts of the last 90 days, newest first, each with how its delivery to the webhook stands."""
    return list_alerts(call.view, call.query(Paging))


@routes.on("/alerts", Paging)
def alerts_page(call: Call) -> web.Response:
    return render(call, "alerts.html", has_rules=bool(call.services.settings.alerts), **get_alerts(call))
