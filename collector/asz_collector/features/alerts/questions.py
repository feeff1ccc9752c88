"""The questions on alerts."""

from typing import TYPE_CHECKING

from asz_collector.core.errors import BadRequest
from asz_collector.features.alerts import text
from asz_collector.features.alerts.types import Alerts, AlertTest
from asz_collector.queries.client import Client
from asz_collector.queries.declarations import Command, client_question, question
from asz_collector.queries.parameters import Paging
from asz_collector.rendering import terminal

if TYPE_CHECKING:
    from asz_collector.queries.request import Request


@question("/api/alerts")
def get_alerts(request: "Request", paging: Paging) -> Alerts:
    """Lists the alerts of the last 90 days, newest first, each with the state of its delivery to the webhook."""
    from asz_collector.features.alerts.history import list_alerts

    return list_alerts(request.view, paging)


@client_question(command=Command("alerts", text.print_alerts))
def alerts(client: Client, paging: Paging, wanted: AlertTest) -> Alerts:
    """Lists the alerts that have fired, newest first."""
    if not wanted.test:
        return client.ask(get_alerts, paging)
    from asz_collector.features.alerts.task import send_test

    if client.is_remote:
        raise BadRequest("--test uses this machine's settings; run it on the collector's machine")
    send_test(client.settings)
    terminal.note("The webhook accepted the test message.")
    return {"alerts": [], "next": None}
