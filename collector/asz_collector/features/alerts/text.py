"""Prints alerts in a terminal."""

from asz_collector.features.alerts.types import Alerts, AlertTest
from asz_collector.rendering import terminal
from asz_collector.rendering.terminal import local_time, print_table


def print_alerts(found: Alerts, wanted: AlertTest) -> None:
    if found["alerts"]:
        rows = ((local_time(it["time"]), it["state"], it["delivery"], it["text"]) for it in found["alerts"])
        print_table(("TIME", "STATE", "WEBHOOK", "ALERT"), rows)
    elif not wanted.test:
        terminal.note("No alert has fired. `asz serve` and `asz view` apply the rules of the setting `alerts`.")
