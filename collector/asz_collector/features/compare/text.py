"""How answers on comparisons read in a terminal."""

import math
from collections.abc import Callable

import click

from asz_collector.core import figures
from asz_collector.core.figures import counted
from asz_collector.features.compare.intervals import Interval
from asz_collector.features.compare.types import Compared, Sides, Summary
from asz_collector.queries.types import Json
from asz_collector.rendering import terminal

_TEXT_COLUMNS = 110


def written(key: str, amount: float | None, *, signed: bool = False) -> str:
    """A mean can be far below a cent, or a part of an error."""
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
        "active_ms": lambda: f"{size / 1000:.1f} s" if 1000 <= size < 120_000 else figures.duration(size),
    }
    return ("-" if amount < 0 else "+" * (signed and amount > 0)) + writers.get(key, lambda: plain)()


def written_interval(key: str, interval: Interval | None, *, signed: bool = False) -> str | None:
    return interval and " to ".join(written(key, it, signed=signed) for it in interval)


def print_comparison(found: Json, sides: Sides) -> None:
    for name in "ab":
        terminal.print_line(f"{name.upper()}: {found[name]['given']} ({counted(found[name]['sessions'], 'session')})")
    click.echo()
    if sides.measure:
        _print_members(found, sides.measure)
    elif found["talks"] is not None:
        _print_pair(found)
    else:
        _print_groups(found)
    for note in (*found["a"]["notes"], *found["b"]["notes"]):
        terminal.note(note)
    if found["in_both"]:
        terminal.note(
            f"{figures.counted(found['in_both'], 'session')} in both groups, which makes them look more alike."
        )


def _print_groups(found: Json) -> None:
    def side(key: str, it: Summary) -> tuple[object, ...]:
        return written(key, it["mean"]) + "+" * it["lower_bound"], it["sessions"]

    def row(it: Compared) -> tuple[object, ...]:
        change = (
            written(it["key"], it["difference"], signed=True),
            written_interval(it["key"], it["interval"], signed=True),
        )
        return it["name"], *side(it["key"], it["a"]), *side(it["key"], it["b"]), *change, it["verdict"]

    headings = ("PER SESSION", ">A", ">N", ">B", ">N", ">B - A", ">INTERVAL", "B IS")
    terminal.print_table(headings, map(row, found["measures"]))
    click.echo(
        f"\nThe intervals hold together at {found['confidence']:.0%}. --measure cost lists the sessions of a figure."
    )


def _print_pair(found: Json) -> None:
    rows = (
        (it["name"], *(written(it["key"], it[side]["mean"]) + "+" * it[side]["lower_bound"] for side in "ab"))
        for it in found["measures"]
    )
    terminal.print_table(("MEASURE", ">A", ">B"), rows)
    for number, pair in enumerate(found["talks"], 1):
        click.echo()
        terminal.print_heading(f"Talk {number}")
        for name, it in ((name, it) for name, it in pair.items() if it):
            terminal.print_line(f"  {name.upper()}  {figures.one_line(it['prompt'], _TEXT_COLUMNS) or ''}")
            ending = figures.one_line(it["reply"], _TEXT_COLUMNS) or f"({it['ending']})"
            terminal.print_line(f"     {figures.cost(it['totals'])}: {ending}")


def _print_members(found: Json, measure: str) -> None:
    rows = (
        (name.upper(), it["link_id"], written(measure, it["value"]), it["title"])
        for name in "ab"
        for it in found[name]["members"]
    )
    terminal.print_table(("SIDE", "SESSION", f">{measure.upper()}", "TITLE"), rows)
