"""The commands that take evidence in."""

import contextlib
import signal
import sys
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING

import click

from asz_agent.terminal import printable, size
from asz_collector.cli import common, upkeep
from asz_collector.cli.common import F, setting, settings_options, together
from asz_collector.core.figures import counted
from asz_collector.rendering import terminal

if TYPE_CHECKING:
    from asz_collector.core.settings import Settings
    from asz_collector.pipeline.process import WorkerProcess
    from asz_collector.pipeline.unchanged import Outcome
    from asz_collector.queries.types import Json
    from asz_collector.server.running import Listening

_LEFT_TO_DO = ("pending", "faults", "failed", "erasure_owed_since", "damaged_sources", "remask_due")


def _listener_options(function: F) -> F:
    options: list[Callable[[F], F]] = [
        setting("--http", metavar="HOST:PORT", help="Pages and API. [default: 127.0.0.1:8787]"),
        setting("--grpc", metavar="HOST:PORT", help="Session Data, OTLP and health. [default: 127.0.0.1:4317]"),
        setting("--otlp-http", metavar="HOST:PORT", help="OTLP over HTTP. [default: 127.0.0.1:4318]"),
        setting("--tls-cert", metavar="FILE", help="Serve TLS on every listener, with this PEM certificate chain."),
        setting("--tls-key", metavar="FILE", help="The certificate's private key."),
        setting("--log-level", metavar="LEVEL", help="debug, info, warning or error."),
    ]
    return together(*options)(function)


def _project_options(function: F) -> F:
    return together(
        setting("--include", multiple=True, metavar="PATH", help="Only projects in this folder. Repeatable."),
        setting("--exclude", multiple=True, metavar="PATH", help="No projects in this folder. Repeatable."),
    )(function)


@click.command()
@settings_options
@_listener_options
@_project_options
@click.option("--otlp", is_flag=True, help="Also take OTLP and agents, on --grpc and --otlp-http.")
@click.option("--open/--no-open", "browse", default=None, help="Open a browser. [default: if run in a terminal]")
def view(otlp: bool, browse: bool | None) -> None:
    """Follows this machine's history, and serves the pages."""
    import webbrowser

    from asz_collector.access import local_account
    from asz_collector.server import running

    settings = common.settings()

    def started(listening: "Listening") -> None:
        url = local_account.link(settings, f"http{'s' * bool(settings.tls_cert)}://{listening.http}")
        terminal.note(f"asz is at {url} (Ctrl-C stops it)")
        if otlp:
            terminal.note(f"It takes OTLP over gRPC on {listening.grpc}, and over HTTP on {listening.otlp_http}")
        if sys.stdout.isatty() if browse is None else browse:
            threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()

    running.run(settings, receive=otlp, read_files=True, started=started)


@click.command()
@settings_options
@_listener_options
def serve() -> None:
    """Runs the central collector, for agents and OTLP exporters."""
    from asz_agent.logs import log
    from asz_collector.server import running

    def started(listening: "Listening") -> None:
        log.info("listening", **{name: str(it) for name, it in listening._asdict().items()})

    running.run(common.settings(), receive=True, read_files=False, started=started)


@click.command()
@settings_options
@_project_options
@click.option("--once", "-once", is_flag=True, help="Collect what is there, then exit.")
def collect(once: bool) -> None:
    """Follows this machine's history into the store, with no pages."""
    from asz_agent.logs import log
    from asz_collector.pipeline import process
    from asz_collector.pipeline.unchanged import LastCollect

    settings, failed = common.settings(), 0
    last = LastCollect(settings) if once and "://" not in settings.store else None
    if not (outcome := last and last.outcome()):
        # It loads its libraries while this process does.
        is_backfill = last and last.first_bytes > process.BACKFILL_BYTES and process.how_many(settings.workers)
        outcome, standing = _collect(settings, once, process.WorkerProcess() if is_backfill else None)
        failed = standing["failed"]
        if last and not log.has_warned and not any(standing[name] for name in _LEFT_TO_DO):
            last.note(outcome)
    terminal.note(f"{counted(outcome.sessions, 'session')} in {outcome.store}")
    if unreadable := outcome.unreadable_records:
        terminal.note(f"{counted(unreadable, 'record')} kept but unreadable; each session's page lists its own")
    if not outcome.sessions:
        _say_where_it_looked(settings)
    if failed and once:
        missing = f"{counted(failed, 'session')} could not be assembled, so the totals are partial"
        raise click.ClickException(f"{missing}; `asz status` says which and why")


def _collect(settings: "Settings", once: bool, started: "WorkerProcess | None") -> tuple["Outcome", "Json"]:
    from asz_collector.pipeline.local import collect_into
    from asz_collector.pipeline.unchanged import Outcome
    from asz_collector.pipeline.worker import Pipeline
    from asz_collector.queries import store_status
    from asz_collector.queries.parameters import Filters
    from asz_collector.queries.stats import stats
    from asz_collector.queries.view import viewing
    from asz_collector.store import open_store
    from asz_collector.upkeep import damage

    stop = threading.Event()
    with open_store(settings.store) as store:
        pipeline = Pipeline(store, settings)
        if started:
            pipeline.pool.add(started)
        for number in () if once else (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: stop.set())
        with contextlib.nullcontext() if once else pipeline, terminal.progress_bar("Reading") as report:
            collect_into(pipeline, settings, not once, stop, report)
        if once:
            upkeep.assemble(pipeline)
            if damage.note_damage(store):  # That queues the sessions of the damaged sources again.
                pipeline.drain()
        upkeep.catch_up(store, settings)
        with viewing(store, settings) as seen:
            totals, status = stats(seen, Filters()), store_status.status(seen)
    return Outcome(store.name, totals["sessions"], totals["unreadable_records"]), status


@click.command()
@settings_options
@_project_options
@common.as_json
def sources(as_json: bool) -> None:
    """Lists this machine's files, and what is skipped and why."""
    from asz_agent import consent
    from asz_agent.reading.survey import survey

    found = sorted(
        survey(settings := common.settings(reads_only=True)), key=lambda it: (it.runtime, it.session or "", it.path)
    )
    waiting = consent.waiting(settings)
    if as_json:
        terminal.print_json({"sources": found, "waiting": list(waiting)})
        return
    taken, skipped = [it for it in found if not it.skipped], [it for it in found if it.skipped]
    if taken:
        rows = ((it.runtime, it.session, it.kind, it.size and size(it.size), it.path) for it in taken)
        terminal.print_table(("RUNTIME", "SESSION", "KIND", ">SIZE", "PATH"), rows)
    if skipped:
        terminal.print_table(("SKIPPED", "WHY"), ((it.path, it.skipped) for it in skipped))
    if noted := [it for it in taken if it.note]:
        terminal.print_table(("READ IN PART", "WHY"), ((it.path, it.note) for it in noted))
    for name, notice in waiting.items():
        click.echo(printable(f"{notice}: {consent.advice(name)}."))
    if not taken:
        _say_where_it_looked(settings)


def _say_where_it_looked(settings: "Settings") -> None:
    from asz_agent.local import looked_in

    for runtime, path, exists in looked_in(settings):
        terminal.note(f"Looked for {runtime} in {path}{'' if exists else ', which does not exist'}")


COMMANDS = (view, serve, collect, sources)
