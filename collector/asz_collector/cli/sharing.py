"""The commands that move sessions out of a store and into one."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from asz_collector.cli import common, importing, output
from asz_collector.cli.common import settings_options

if TYPE_CHECKING:
    from asz_collector.queries.parameters import Filters
    from asz_collector.queries.view import View

_BY_SUFFIX = {
    ".md": "markdown",
    ".json": "json",
    ".asz": "bundle",
    ".bundle": "bundle",
    ".jsonl": "jsonl",
    ".parquet": "parquet",
}
_FLAT = ("jsonl", "parquet")


@click.command()
@click.argument("session_id", metavar="[ID]", required=False)
@settings_options
@click.option("--all", "everything", is_flag=True, help="Every session that the filters select.")
@common.filter_options
@click.option(
    "--format",
    "chosen",
    type=click.Choice(["html", "markdown", "json", "bundle", *_FLAT], case_sensitive=False),
    help="[default: by the file's suffix, else html]",
)
@click.option(
    "--rows",
    "kind",
    type=click.Choice(["sessions", "talks", "steps"], case_sensitive=False),
    help="What a row of jsonl or parquet is. [default: sessions]",
)
@click.option(
    "--detail",
    type=click.Choice(["talks", "work", "full"], case_sensitive=False),
    default="work",
    show_default=True,
    help="Of Markdown: prompts and replies; with commands, edits and failures; or all the text.",
)
@click.option("--output", "-o", "path", type=click.Path(dir_okay=False, allow_dash=True, path_type=Path), default="-")
def export(session_id: str | None, everything: bool, chosen: Any, kind: Any, detail: Any, path: Path) -> None:
    """Writes sessions to a file. One becomes a page that works offline, Markdown, JSON, or a bundle for `asz import`.

    With --all, it writes the sessions that the filters select: as a bundle, or as flat rows in jsonl or parquet.
    """
    from msgspec.structs import replace

    from asz_collector import exports
    from asz_collector.exports import row_files, rows
    from asz_collector.queries.lookup import qualified_id
    from asz_collector.queries.parameters import Filters

    chosen = chosen or _BY_SUFFIX.get(path.suffix.lower(), "jsonl" if kind else "bundle" if everything else "html")
    if everything == (session_id is not None) or (everything and chosen not in ("bundle", *_FLAT)):
        raise click.UsageError("give a session's ID, or --all with --format bundle, jsonl or parquet")
    if kind and chosen not in _FLAT:
        raise click.UsageError("--rows goes with --format jsonl or parquet")
    on_terminal = str(path) == "-" and sys.stdout.isatty()
    if on_terminal and chosen in ("bundle", "parquet"):
        raise click.UsageError(f"a {chosen}{' file' * (chosen == 'parquet')} is not text; give -o FILE")
    row_files.check_installed(chosen)
    with common.reading() as view:
        filters, session = common.filters(view), None if session_id is None else common.session(view, session_id)
        if session and (filters.session or (chosen not in _FLAT and filters != Filters(tz=filters.tz))):
            raise click.UsageError("filters go with --all")
        if chosen in _FLAT:
            filters, kind = (
                replace(filters, session=qualified_id(session.row)) if session else filters,
                kind or "sessions",
            )
            found, columns = rows.rows(view, filters, kind), rows.COLUMNS[kind]
            if chosen == "parquet":
                with click.open_file(path, "wb") as file:
                    row_files.write_parquet(found, columns, file)
            else:
                _write(row_files.json_lines(found, columns), path, on_terminal)
        elif session:
            pieces = exports.export(session, chosen, detail, filters.zone)
            _write([b"".join(pieces)] if on_terminal else pieces, path, on_terminal)
        else:
            _write(_bundle(view, filters), path, on_terminal)
    importing.say_if_damaged()


def _bundle(view: "View", filters: "Filters") -> Iterable[bytes]:
    from sqlalchemy import select

    from asz_collector.core.keys import SessionKey
    from asz_collector.ingest import bundles
    from asz_collector.queries.lookup import activity_conditions, session_conditions
    from asz_collector.store.schema.structure import sessions

    if len(selected := [*session_conditions(view, filters), *activity_conditions(filters)]) == 1:
        return bundles.export(view.connection, None)
    keys = view.connection.execute(select(sessions.c.owner, sessions.c.session).where(*selected)).all()
    return bundles.export_some(view.connection, [SessionKey(*it) for it in keys])


def _write(pieces: Iterable[bytes], path: Path, on_terminal: bool) -> None:
    if on_terminal:
        for piece in pieces:
            output.print_text(piece.decode())
        return
    with click.open_file(path, "wb") as file:
        file.writelines(pieces)


COMMANDS = (export, importing.import_, importing.adopt)
