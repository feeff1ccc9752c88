"""`make demo`: made-up history, served from a temporary home so that none of the user's own is read."""

import contextlib
import tempfile
import webbrowser
from datetime import UTC, datetime
from pathlib import Path

import click

from samples.demo_graph import tickets
from samples.demo_history import BUG, write_history
from samples.processes import Machine
from samples.spans import post

TOUR = {
    "A session with children, a commit and notes": f"/sessions/{BUG}",
    "Costs and failures": "/dashboard",
    "Errors that recur": "/errors",
    "Who changed a file": "/files?path=cart.py",
    "The work of a week": "/digest?since=7d",
    "A path through a graph": "/sessions/ticket-116",
    "Two versions, compared": "/compare?a=attr=version=1&b=attr=version=2",
}


def start(machine, http=None):
    now = datetime.now(UTC)
    write_history(machine, now)
    machine.configure(alerts=[{"spending": 5, "per": "month", "by": "project"}])
    machine.collect()
    note = "The invoice was right all along. Keep the two roundings in step."
    machine.asz("annotate", BUG, "--star", "--tag", "rounding", "--note", note, "--score", "solved=1")
    server = machine.view("--otlp", http=http)
    post(server, tickets(now))
    server.settle()
    return server


@click.command()
@click.option("--http", default="127.0.0.1:8787", show_default=True, help="Where to serve the pages.")
@click.option("--open/--no-open", "browse", default=True, help="Open them in a browser.")
def main(http, browse):
    with tempfile.TemporaryDirectory() as folder, Machine(Path(folder) / "laptop") as machine:
        try:
            server = start(machine, http)
        except AssertionError as error:
            raise click.ClickException(str(error)) from None
        click.echo(f"The demo is at {server.url} (Ctrl-C stops it)\n")
        for name, path in TOUR.items():
            click.echo(f"  {name:<46}{server.url}{path}")
        if browse:
            webbrowser.open(server.url)
        with contextlib.suppress(KeyboardInterrupt):
            server.process.wait()


if __name__ == "__main__":
    main()
