"""The commands that move sessions out of a store and into one."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import IO, Any

import click

from asz_collector.cli import common, output
from asz_collector.cli.common import settings_options
from asz_collector.core.figures import counted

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
@click.option("--output", "-o", "path", type=click.Path(dir_okay=False, allow_dash=True, path_type=Path), default="-")
def export(session_id: str | None, everything: bool, chosen: Any, path: Path) -> None:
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
            _write(bundles.export(view.connection, None), path)
            return
        pieces = exports.export(common.session(view, session_id), chosen)
        if on_terminal:
            output.print_text(b"".join(pieces).decode())
        else:
            _write(pieces, path)


def _write(pieces: Iterable[bytes], path: Path) -> None:
    with click.open_file(path, "wb") as file:
        file.writelines(pieces)


@click.command("import")
@click.argument("file", type=click.File("rb"))
@settings_options
@click.option("--owner", metavar="NAME", help="Whose sessions they become. Give the owner of that machine's token.")
def import_(file: IO[bytes], owner: str | None) -> None:
    """Adds a bundle's sessions to the store. What is there already is not doubled."""
    from asz_collector.access.tokens import check_name
    from asz_collector.core.keys import NO_OWNER
    from asz_collector.ingest import bundles
    from asz_collector.pipeline.worker import Pipeline
    from asz_collector.upkeep import adoption

    owner = NO_OWNER if owner is None else check_name("owner", owner)
    with common.writing() as (store, settings):
        pipeline = Pipeline(store, settings, apply_rules=False)
        try:
            outcomes = bundles.land(store, owner, bundles.read(file), adoption.adopt_resent)
        finally:
            output.assemble(pipeline)
    output.note(f"Imported {counted(outcomes['stored'], 'block')} of evidence into {store.name}")
    if outcomes["forgotten"]:
        output.note(f"Left out {counted(outcomes['forgotten'], 'block')} of sessions that this store has forgotten")
    if failed := outcomes["refused"] + outcomes["out_of_step"]:
        raise click.ClickException(f"left out {counted(failed, 'block')}: damaged, or at odds with what is stored")


@click.command()
@click.argument("owner")
@settings_options
@click.option("--host", "only_host", help="Only the sessions from this host.")
def adopt(owner: str, only_host: str | None) -> None:
    """Gives OWNER the sessions that were stored without an owner."""
    from asz_collector.access.tokens import check_name
    from asz_collector.pipeline.worker import Pipeline
    from asz_collector.upkeep import adoption

    with common.writing() as (store, settings):
        pipeline = Pipeline(store, settings, apply_rules=False)
        moved = adoption.adopt(store, check_name("owner", owner), only_host)
        output.assemble(pipeline)
    output.note(f"{owner} now owns {counted(moved, 'more session')}")


COMMANDS = (export, import_, adopt)
