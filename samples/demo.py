"""`make demo`: made-up history, served from a temporary home so that none of the user's own is read."""

import contextlib
import signal
import tempfile
import webbrowser
from datetime import UTC, datetime
from pathlib import Path

import click

from samples.app_runs import send
from samples.demo_graph import tickets
from samples.demo_history import BUG, write_history
from samples.processes import Machine

TOUR = {
    "A session with sub-agents, tests and a commit": f"/sessions/{BUG}",
    "What that session changed": f"/sessions/{BUG}/changes",
    "The prompts behind a file": "/files?path=cart.py",
    "Totals over time": "/dashboard",
    "Why it cost that": "/cost",
    "Failures and failed tests, by cause": "/errors",
    "Lessons for CLAUDE.md or AGENTS.md": "/lessons",
    "The work of a week": "/digest?since=7d",
    "An app's latency and failures, by node": "/apps/support",
    "One run's path through the graph": "/sessions/ticket-148",
    "Two versions, compared": "/compare?a=attr=service.version=1&b=attr=service.version=2",
}


def start(machine, http=None):
    now = datetime.now(UTC)
    write_history(machine, now)
    machine.configure(alerts=[{"spending": 5, "per": "month", "by": "project"}])
    machine.collect()
    note = "The invoice was right all along. Keep the two roundings in step."
    machine.asz("annotate", BUG, "--star", "--tag", "rounding", "--note", note, "--score", "solved=1")
    server = machine.view("--otlp", http=http)
    for version, answered in tickets(now).items():
        send(server, answered, "support", version)
    server.settle()
    return server


@click.command()
@click.option("--http", default="127.0.0.1:8787", show_default=True, help="Where to serve the pages.")
@click.option("--open/--no-open", "browse", default=True, help="Open them in a browser.")
def main(http, browse):
    # Leaving the block below stops the server and removes the folder, so SIGTERM is handled like Ctrl-C.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with (
        contextlib.suppress(KeyboardInterrupt),
        tempfile.TemporaryDirectory() as folder,
        Machine(Path(folder) / "laptop") as machine,
    ):
        try:
            server = start(machine, http)
        except AssertionError as error:
            raise click.ClickException(str(error)) from None
        click.echo(f"The demo is at {server.url} (Ctrl-C stops it)\n")
        for name, path in TOUR.items():
            click.echo(f"  {name:<48}{server.url}{path}")
        if browse:
            webbrowser.open(server.url)
        server.process.wait()


if __name__ == "__main__":
    main()
