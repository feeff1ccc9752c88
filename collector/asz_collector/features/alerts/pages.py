"""The page of alerts, and the banner that shows the latest one on other pages."""

from asz_collector.features.alerts.history import latest_alerts, list_alerts
from asz_collector.queries.parameters import Paging
from asz_collector.rendering.pages import BANNERS, Html, PageRequest, page
from asz_collector.rendering.responses import part, render


@page("/alerts", Paging)
def alerts_page(request: PageRequest) -> Html:
    found = list_alerts(request.view, request.parameters(Paging))
    return render(request, "alerts/alerts.html", has_rules=bool(request.settings.alerts), **found)


@BANNERS.append
def latest_alert_banner(request: PageRequest) -> str:
    """Renders the newest current alert. On an app's pages, any other alert would read as that app's."""
    app = request.arguments["app"] if request.address.startswith("/apps/") else None
    return part("alerts/banner.html", "latest", latest_alerts(request.view, app)).text
