"""Prints comparisons in a terminal."""

import math
from collections.abc import Callable

import click

from asz_collector.core import figures
from asz_collector.core.figures import counted
from asz_collector.features.compare.intervals import Interval
from asz_collector.features.compare.types import NOUNS, Compared, Comparison, Side, Summary, TalkPair
from asz_collector.rendering import terminal

_TEXT_COLUMNS = 110


def written(key: str, amount: float | None, *, signed: bool = False) -> str:
    """Formats a mean, which can be far below a cent, or a fraction of an error."""
    if amount is None:
        return "unknown"
    size = abs(amount)
    plain = f"{size:,.2f}".rstrip("0").rstrip(".") if size >= 1 or not size else f"{size:.2g}"
    writers: dict[str, Callable[[], str]] = {
        "cost": lambda: (
            figures.dollars(size)
            if size >= 0.1 or not size
            else f"${size:.{min(2 - math.floor(math.log10(size)), 9)}f}"
        ),
        "tokens": lambda: figures.compact(size),
        "latency": lambda: figures.latency(size),
        "active_ms": lambda: f"{size / 1000:.1f} s" if 1000 <= size < 120_000 else figures.duration(size),
    }
    return ("-" if amount < 0 else "+" * (signed and amount > 0)) + writers.get(key, lambda: plain)()


def written_interval(key: str, interval: Interval | None, *, signed: bool = False) -> str | None:
    return interval and " to ".join(written(key, it, signed=signed) for it in interval)


def print_comparison(found: Comparison) -> None:
    if found["talks"] is None:
        terminal.print_text(f"{found['summary']}\n\n")
    for name, side in _sides(found):
        sizes = f"{counted(side['sessions'], 'session')}, {counted(side['talks'], 'Talk')}"
        terminal.print_line(f"{name}: {side['given']} ({sizes})")
    click.echo()
    if found["measure"]:
        _print_members(found, found["measure"])
    elif found["talks"] is not None:
        _print_pair(found, found["talks"])
    else:
        _print_groups(found)
    if gate := found["gate"]:
        terminal.print_text(f"\nThe gate {'passed' if gate['passed'] else 'failed'}. {gate['reason']}")
    for note in (*found["a"]["notes"], *found["b"]["notes"]):
        terminal.note(note)
    if found["in_both"]:
        shared = counted(found["in_both"], NOUNS[found["unit"]])
        terminal.note(f"The groups share {shared}, which makes them look more alike.")


def _sides(found: Comparison) -> list[tuple[str, Side]]:
    return [("A", found["a"]), ("B", found["b"])]


def _print_groups(found: Comparison) -> None:
    def side(key: str, it: Summary) -> tuple[object, ...]:
        return written(key, it["mean"]) + "+" * it["lower_bound"], it["sessions"]

    def row(it: Compared) -> tuple[object, ...]:
        change = (
            written(it["key"], it["difference"], signed=True),
            written_interval(it["key"], it["interval"], signed=True),
        )
        return it["name"], *side(it["key"], it["a"]), *side(it["key"], it["b"]), *change, it["verdict"]

    headings = (f"PER {found['unit'].upper()}", ">A", ">N", ">B", ">N", ">B - A", ">INTERVAL", "B IS")
    terminal.print_table(headings, map(row, found["measures"]))
    click.echo(
        f"\nThe intervals hold jointly at {found['confidence']:.0%}. --measure cost lists what a figure is made of."
    )


def _print_pair(found: Comparison, talks: list[TalkPair]) -> None:
    rows = (
        (it["name"], *(written(it["key"], side["mean"]) + "+" * side["lower_bound"] for side in (it["a"], it["b"])))
        for it in found["measures"]
    )
    terminal.print_table(("MEASURE", ">A", ">B"), rows)
    for number, pair in enumerate(talks, 1):
        click.echo()
        terminal.print_heading(f"Talk {number}")
        for name, it in ((name, it) for name, it in (("A", pair["a"]), ("B", pair["b"])) if it):
            terminal.print_line(f"  {name}  {figures.one_line(it['prompt'], _TEXT_COLUMNS) or ''}")
            ending = figures.one_line(it["reply"], _TEXT_COLUMNS) or f"({it['ending']})"
            terminal.print_line(f"     {figures.cost(it['totals'])}: {ending}")


def _print_members(found: Comparison, measure: str) -> None:
    rows = (
        (name, it["link_id"], it["talk"], written(measure, it["value"]), it["title"])
        for name, side in _sides(found)
        for it in side["members"]
    )
    terminal.print_table(("SIDE", "SESSION", "TALK", f">{measure.upper()}", "TITLE"), rows)
