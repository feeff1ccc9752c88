"""Prints comparisons in a terminal."""

import math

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
    sign = "-" if amount < 0 else "+" if signed and amount > 0 else ""
    return sign + _unsigned(key, abs(amount))


def _unsigned(key: str, size: float) -> str:
    if key == "cost":
        if size >= 0.1 or not size:
            return figures.dollars(size)
        decimals = min(2 - math.floor(math.log10(size)), 9)  # For three significant digits.
        return f"${size:.{decimals}f}"
    if key == "tokens":
        return figures.compact(size)
    if key == "latency":
        return figures.latency(size)
    if key == "active_ms":
        return f"{size / 1000:.1f} s" if 1000 <= size < 120_000 else figures.duration(size)
    return f"{size:,.2f}".rstrip("0").rstrip(".") if size >= 1 or not size else f"{size:.2g}"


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


def _mean(key: str, side: Summary) -> str:
    return written(key, side["mean"]) + ("+" if side["lower_bound"] else "")


def _print_groups(found: Comparison) -> None:
    def row(measure: Compared) -> tuple[object, ...]:
        key, a, b = measure["key"], measure["a"], measure["b"]
        sides = _mean(key, a), a["sessions"], _mean(key, b), b["sessions"]
        difference = written(key, measure["difference"], signed=True)
        interval = written_interval(key, measure["interval"], signed=True)
        return measure["name"], *sides, difference, interval, measure["verdict"]

    headings = (f"PER {found['unit'].upper()}", ">A", ">N", ">B", ">N", ">B - A", ">INTERVAL", "B IS")
    terminal.print_table(headings, map(row, found["measures"]))
    click.echo(
        f"\nThe intervals hold jointly at {found['confidence']:.0%}. --measure cost lists what a figure is made of."
    )


def _print_pair(found: Comparison, talks: list[TalkPair]) -> None:
    rows = ((it["name"], _mean(it["key"], it["a"]), _mean(it["key"], it["b"])) for it in found["measures"])
    terminal.print_table(("MEASURE", ">A", ">B"), rows)
    for number, pair in enumerate(talks, 1):
        click.echo()
        terminal.print_heading(f"Talk {number}")
        for name, talk in (("A", pair["a"]), ("B", pair["b"])):
            if talk:
                terminal.print_line(f"  {name}  {figures.one_line(talk['prompt'], _TEXT_COLUMNS) or ''}")
                ending = figures.one_line(talk["reply"], _TEXT_COLUMNS) or f"({talk['ending']})"
                terminal.print_line(f"     {figures.cost(talk['totals'])}: {ending}")


def _print_members(found: Comparison, measure: str) -> None:
    rows = (
        (name, it["link_id"], it["talk"], written(measure, it["value"]), it["title"])
        for name, side in _sides(found)
        for it in side["members"]
    )
    terminal.print_table(("SIDE", "SESSION", "TALK", f">{measure.upper()}", "TITLE"), rows)
