"""The commands that move sessions out of a store and into one."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import click

from asz_collector.cli import common, importing, output
from asz_collector.cli.common import settings_options

_BY_SUFFIX = {".md": "markdown", ".json": "json", ".asz": "bundle", ".bundle": "bundle"}


@click.command()
@click.argument("session_id", metavar="[ID]", required=False)
@settings_options
@click.option("--all", "everything", is_flag=True, help="Every session, as one bundle.")
@click.option(
    "--format",
    "chosen",
    type=click.Choice(["html", "markdown", "json", "bundle"], case_sensitive=False),
    help="[default: by the file's suffix, else html]",
)
@click.option(
    "--detail",
    type=click.Choice(["talks", "work", "full"], case_sensitive=False),
    default="work",
    show_default=True,
    help="Of Markdown: prompts and replies; with commands, edits and failures; or all the text.",
)
@click.option("--output", "-o", "path", type=click.Path(dir_okay=False, allow_dash=True, path_type=Path), default="-")
def export(session_id: str | None, everything: bool, chosen: Any, detail: Any, path: Path) -> None:
    """Writes a session to one file: a page that works offline, Markdown, JSON, or a bundle for `asz import`."""
    from asz_collector import exports
    from asz_collector.ingest import bundles

    chosen = chosen or _BY_SUFFIX.get(path.suffix.lower(), "bundle" if everything else "html")
    if everything == (session_id is not None) or (everything and chosen != "bundle"):
        raise click.UsageError("give a session's ID, or --all with --format bundle")
    on_terminal = str(path) == "-" and sys.stdout.isatty()
    if on_terminal and chosen == "bundle":
        raise click.UsageError("a bundle is not text; give -o FILE")
    with common.reading() as view:
        if session_id is None:
            pieces = bundles.export(view.connection, None)
        else:
            pieces = exports.export(common.session(view, session_id), chosen, detail)
        if on_terminal:
            output.print_text(b"".join(pieces).decode())
        else:
            _write(pieces, path)
    importing.say_if_damaged()


def _write(pieces: Iterable[bytes], path: Path) -> None:
    with click.open_file(path, "wb") as file:
        file.writelines(pieces)


COMMANDS = (export, importing.import_, importing.adopt)
