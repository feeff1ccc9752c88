"""`asz alerts`."""

import click

from asz_collector.cli import common, output
from asz_collector.core.errors import AszError


@click.command()
@click.option("--limit", "-n", type=click.IntRange(1), default=50, show_default=True, help="At most this many.")
@click.option("--test", is_flag=True, help="Send a test message to `alert_webhook`, and list nothing.")
@common.zone_option
@common.as_json
@common.settings_options
def alerts(limit: int, test: bool, as_json: bool) -> None:
    """Lists the alerts that have fired, newest first."""
    from asz_collector.features.alerts.history import list_alerts
    from asz_collector.queries.parameters import Paging

    if test:
        _send_test()
        return
    with common.reading() as view:
        found = list_alerts(view, Paging(limit=limit))
    if as_json:
        output.print_json(found)
    elif found["alerts"]:
        rows = ((output.local_time(it["time"]), it["delivery"], it["text"]) for it in found["alerts"])
        output.print_table(("TIME", "WEBHOOK", "ALERT"), rows)
    else:
        output.note("No alert has fired. `asz serve` and `asz view` apply the rules of the setting `alerts`.")


def _send_test() -> None:
    import asyncio

    from asz_collector.core.clock import now_ms, rfc3339
    from asz_collector.features.alerts.history import Described
    from asz_collector.features.alerts.task import payload, post

    settings = common.settings()
    if settings.alert_webhook is None:
        raise common.WrongCall("there is no webhook; set `alert_webhook` or ASZ_ALERT_WEBHOOK")
    text = "This is a test of asz's alerts."
    alert = Described(id="test", kind="test", time=rfc3339(now_ms()), text=text, link="/alerts", details={})
    if error := asyncio.run(post(settings.alert_webhook, payload(settings, alert))):
        raise AszError(error)
    output.note("The webhook took the test message.")


COMMANDS = (alerts,)
