"""Prints answers about apps in a terminal."""

from collections.abc import Sequence

import click

from asz_collector.core import figures
from asz_collector.features.apps.types import App, AppRun, AppRuns, Apps, Figures, NamedFigures, NamedRuns
from asz_collector.queries.totals.types import RunFigures
from asz_collector.rendering import terminal
from asz_collector.rendering.terminal import print_table

_HEADINGS = (">RUNS", ">FAILED", ">RATE", ">RETRIES", ">MEDIAN", ">P95")
_TEXT_COLUMNS = 80


def print_apps(found: Apps) -> None:
    if found["apps"]:
        _print_with_cost("APP", found["apps"])
    else:
        terminal.note("No apps. An app appears when it sends OpenTelemetry traces with a service.name.")


def print_app(app: App) -> None:
    _print_with_cost("APP", [NamedFigures(name=app["name"], **app["totals"])])
    if app["nodes"]:
        click.echo()
        _print_with_cost("NODE", app["nodes"])
    for noun, rows in (("VERSION", app["versions"]), ("MODEL", app["models"]), ("TOOL", app["tools"])):
        _print_plain(noun, rows)


def print_runs(page: AppRuns) -> None:
    headings = ("SESSION", "STEP", "TIME", "VERSION", ">DURATION", "INPUT OR ERROR")
    terminal.print_page(page, "runs", lambda runs: print_table(headings, map(_run_row, runs)))


def cost(it: Figures) -> str:
    return figures.bounded_dollars(it["cost_usd"], it["cost_is_lower_bound"])


def _print_with_cost(noun: str, rows: Sequence[NamedFigures]) -> None:
    print_table((noun, *_HEADINGS, ">EST. COST"), ((it["name"], *_cells(it), cost(it)) for it in rows))


def _print_plain(noun: str, rows: Sequence[NamedRuns]) -> None:
    if rows:
        click.echo()
        print_table((noun, *_HEADINGS), ((it["name"] or "(none)", *_cells(it)) for it in rows))


def _cells(it: RunFigures) -> tuple[str, ...]:
    counts = (f"{it['runs']:,}", f"{it['failures']:,}", figures.percent(it["failure_rate"]), f"{it['retries']:,}")
    return *counts, figures.latency(it["p50_ms"]), figures.latency(it["p95_ms"])


def _run_row(run: AppRun) -> tuple[object, ...]:
    place = f" in {run['name']}" if run["name"] else ""
    text = f"failed{place}: {run['error'] or 'no message'}" if run["failed"] else run["input"]
    when = terminal.local_time(run["time"])
    duration = figures.latency(run["duration_ms"])
    return run["link_id"], run["step"], when, run["version"], duration, figures.one_line(text, _TEXT_COLUMNS)
