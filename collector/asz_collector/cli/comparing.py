"""`asz compare`."""

from typing import TYPE_CHECKING

import click

from asz_collector.cli import common, output
from asz_collector.core import figures

if TYPE_CHECKING:
    from asz_collector.features.compare.comparison import Compared, Summary
    from asz_collector.queries.view import Json

_TEXT_COLUMNS = 110


@click.command()
@click.argument("a")
@click.argument("b")
@common.settings_options
@common.filter_options
@click.option("--measure", help="List each side's sessions with this figure, such as cost or errors.")
@common.as_json
def compare(a: str, b: str, measure: str | None, as_json: bool) -> None:
    """Sets two groups of sessions side by side, or two sessions. The filter options hold for both.

    A side is a session's id, or filters as NAME=VALUE:

    \b
      asz compare attr=service.version=1 attr=service.version=2
      asz compare 'since=14d until=7d' since=7d --project shop
    """
    from asz_collector.features.compare.comparison import Sides, compare
    from asz_collector.queries.parameters import parse

    with common.reading() as view:
        found = compare(view, parse(Sides, {"a": a, "b": b, "measure": measure}), common.filters(view))
    if as_json:
        output.print_json(found)
        return
    with output.paged():
        for name in "ab":
            output.print_line(
                f"{name.upper()}: {found[name]['given']} ({figures.counted(found[name]['sessions'], 'session')})"
            )
        click.echo()
        if measure:
            _print_members(found, measure)
        elif found["talks"] is not None:
            _print_pair(found)
        else:
            _print_groups(found)
    for note in (*found["a"]["notes"], *found["b"]["notes"]):
        output.note(note)
    if found["in_both"]:
        output.note(f"{figures.counted(found['in_both'], 'session')} in both groups, which makes them look more alike.")


def _print_groups(found: "Json") -> None:
    from asz_collector.features.compare.comparison import written, written_interval

    def side(key: str, it: "Summary") -> tuple[object, ...]:
        return written(key, it["mean"]) + "+" * it["lower_bound"], it["sessions"]

    def row(it: "Compared") -> tuple[object, ...]:
        change = (
            written(it["key"], it["difference"], signed=True),
            written_interval(it["key"], it["interval"], signed=True),
        )
        return it["name"], *side(it["key"], it["a"]), *side(it["key"], it["b"]), *change, it["verdict"]

    headings = ("PER SESSION", ">A", ">N", ">B", ">N", ">B - A", ">INTERVAL", "B IS")
    output.print_table(headings, map(row, found["measures"]))
    click.echo(
        f"\nThe intervals hold together at {found['confidence']:.0%}. --measure cost lists the sessions of a figure."
    )


def _print_pair(found: "Json") -> None:
    from asz_collector.features.compare.comparison import written

    rows = (
        (it["name"], *(written(it["key"], it[side]["mean"]) + "+" * it[side]["lower_bound"] for side in "ab"))
        for it in found["measures"]
    )
    output.print_table(("MEASURE", ">A", ">B"), rows)
    for number, pair in enumerate(found["talks"], 1):
        click.echo()
        output.print_heading(f"Talk {number}")
        for name, it in ((name, it) for name, it in pair.items() if it):
            output.print_line(f"  {name.upper()}  {figures.one_line(it['prompt'], _TEXT_COLUMNS) or ''}")
            ending = figures.one_line(it["reply"], _TEXT_COLUMNS) or f"({it['ending']})"
            output.print_line(f"     {figures.cost(it['totals'])}: {ending}")


def _print_members(found: "Json", measure: str) -> None:
    from asz_collector.features.compare.comparison import written

    rows = (
        (name.upper(), it["link_id"], written(measure, it["value"]), it["title"])
        for name in "ab"
        for it in found[name]["members"]
    )
    output.print_table(("SIDE", "SESSION", f">{measure.upper()}", "TITLE"), rows)


COMMANDS = (compare,)
