"""Prints results on standard output and progress on standard error.

Transcript text never becomes a control sequence.
"""

import contextlib
import io
import json
import re
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextvars import ContextVar
from datetime import datetime, tzinfo
from typing import Any

import click

from asz_agent.terminal import printable

# JSON escapes only the C0 controls, but terminals obey these characters too.
_RAW_CONTROLS = re.compile("[\x7f-\x9f\u202a-\u202e\u2066-\u2069]")

ZONE: ContextVar[tzinfo | None] = ContextVar("zone", default=None)
"""The time zone of --tz, or None for this machine's."""
_held_notes: ContextVar[list[str] | None] = ContextVar("held_notes", default=None)


def print_json(value: Any) -> None:
    import msgspec

    text = msgspec.json.format(msgspec.json.encode(value)).decode()
    if not (sys.stdout.encoding or "").lower().startswith("utf"):
        text = re.sub(r"[^\x00-\x7f]+", lambda match: json.dumps(match[0])[1:-1], text)
    click.echo(_RAW_CONTROLS.sub(lambda match: printable(match[0]), text))


def print_line(text: str) -> None:
    click.echo(printable(text))


def print_heading(text: str) -> None:
    click.secho(printable(text), bold=True)


def print_text(text: str | None, indent: str = "") -> None:
    for line in (text or "").splitlines():
        click.echo(indent + printable(line))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Prints a table. A heading that begins with ">" aligns its column right. The last column is never padded."""
    from rich.cells import cell_len

    lines = [
        [it.lstrip(">") for it in headings],
        *([printable("-" if it is None else str(it)) for it in row] for row in rows),
    ]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for number, line in enumerate(lines):
        gaps = (" " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True))
        cells = (
            gap + cell if heading[:1] == ">" else cell + gap
            for heading, cell, gap in zip(headings, line, gaps, strict=True)
        )
        click.secho("  ".join(cells).rstrip(), bold=not number or None)


def print_page(page: Mapping[str, Any], name: str, print_items: Callable[[list[Any]], None]) -> None:
    if not page[name]:
        note(f"No {name}.")
        return
    print_items(page[name])
    if page["next"]:
        note(f"There are more: add --cursor {page['next']}")


def note(text: str) -> None:
    """Writes a line to standard error. While output waits for the pager, the line waits too."""
    if (held := _held_notes.get()) is None:
        click.echo(printable(text), err=True)
    else:
        held.append(text)


def local_time(moment: str | None) -> str | None:
    """Formats a time in the zone of --tz, or else that of TZ or the machine."""
    return moment and datetime.fromisoformat(moment).astimezone(ZONE.get()).strftime("%Y-%m-%d %H:%M")


class _Screen(io.StringIO):
    def isatty(self) -> bool:
        return True


@contextlib.contextmanager
def paged() -> Iterator[None]:
    """Sends what the block prints to the pager, if the output is a terminal and is longer than the screen."""
    if not sys.stdout.isatty():
        yield
        return
    notes: list[str] = []
    before = _held_notes.set(notes)
    try:
        with contextlib.redirect_stdout(_Screen()) as screen:
            yield
    finally:
        _held_notes.reset(before)
    columns, lines = shutil.get_terminal_size()
    text = screen.getvalue()
    if sum(len(line) // columns + 1 for line in text.splitlines()) < lines:
        click.echo(text, nl=False)
    else:
        click.echo_via_pager(text.removesuffix("\n"))
    for it in notes:
        note(it)


@contextlib.contextmanager
def progress_bar(description: str) -> Iterator[Callable[[int, int], None]]:
    if not sys.stderr.isatty():
        yield lambda *_: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as progress:
        task = progress.add_task(description, total=None)
        yield lambda done, total: progress.update(task, completed=done, total=total)
