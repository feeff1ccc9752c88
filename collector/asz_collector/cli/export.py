"""Declares the `asz export` command."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import click

from asz_agent.atomic import atomic_write
from asz_collector.cli import common
from asz_collector.cli.common import settings_options
from asz_collector.rendering import terminal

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
@common.url_option
@click.option("--all", "everything", is_flag=True, help="Every session that the filters select.")
@common.filter_options
@click.option(
    "--format",
    "chosen",
    type=click.Choice(["html", "markdown", "json", "atif", "bundle", *_FLAT], case_sensitive=False),
    help="The file format. [default: by the file's suffix, else html]",
)
@click.option(
    "--rows",
    "kind",
    type=click.Choice(["sessions", "talks", "steps"], case_sensitive=False),
    help="What a row of jsonl or parquet is. [default: sessions]",
)
@click.option(
    "--failed", is_flag=True, help="Only the rows of failed steps or Talks, or of sessions with a failed Talk."
)
@click.option(
    "--detail",
    type=click.Choice(["talks", "work", "full"], case_sensitive=False),
    default="work",
    show_default=True,
    help="How much Markdown holds: prompts and replies; also commands, edits and failures; or all the text.",
)
@click.option("--talk", metavar="N", help="Only this Talk, by its number or its id, as Markdown.")
@click.option("--anonymize", is_flag=True, help="Leave out home paths and email addresses.")
@click.option(
    "--output",
    "-o",
    "path",
    type=click.Path(dir_okay=False, allow_dash=True, path_type=Path),
    default="-",
    help="The file to write. [default: standard output]",
)
def export(
    session_id: str | None, everything: bool, chosen: Any, kind: Any, failed: bool, path: Path, **for_one_session: Any
) -> None:
    """Writes sessions to a file.

    One session becomes a page that works offline, Markdown, JSON, an ATIF trajectory, or a bundle for `asz import`.
    With --all, it writes the sessions that the filters select: as a bundle, or as flat rows in jsonl or parquet.
    """
    from asz_collector.exports.personal_details import PersonalDetails
    from asz_collector.features.exports.questions import get_export, get_selection

    if not chosen:
        fallback = "jsonl" if kind or failed else "bundle" if everything else "html"
        chosen = "markdown" if for_one_session["talk"] else _format_of(path) or fallback
    if everything == (session_id is not None) or (everything and chosen not in ("bundle", *_FLAT)):
        raise click.UsageError("give a session's ID, or --all with --format bundle, jsonl or parquet")
    if (kind or failed) and chosen not in _FLAT:
        raise click.UsageError("--rows and --failed go with --format jsonl or parquet")
    if (for_one_session["talk"] or for_one_session["anonymize"]) and (everything or chosen in _FLAT):
        raise click.UsageError("--talk and --anonymize go with one session, and not with jsonl or parquet")
    on_terminal = str(path) == "-" and sys.stdout.isatty()
    if on_terminal and chosen in ("bundle", "parquet"):
        raise click.UsageError(f"a {'bundle' if chosen == 'bundle' else 'parquet file'} is not text; give -o FILE")
    filters = common.given_filters()
    if session_id and (filters.session or (chosen not in _FLAT and not filters.is_empty)):
        raise click.UsageError("filters go with --all")
    with common.client() as client:
        common.explain_filters(client, filters)
        if everything or chosen in _FLAT:
            download = client.ask(
                get_selection, filters, format=chosen, rows=kind, failed=failed, session=session_id or filters.session
            )
        else:
            download = client.ask(get_export, id=session_id, format=chosen, tz=filters.tz, **for_one_session)
        personal, can_anonymize = PersonalDetails(), chosen in ("html", "markdown", "json", "atif")
        _write(personal.watch(download.pieces) if can_anonymize else download.pieces, path, on_terminal)
        if warning := personal.sentence():
            terminal.note(f"{warning} --anonymize leaves them out.")
    if not client.is_remote:
        _say_if_damaged()


def _format_of(path: Path) -> str | None:
    return "atif" if path.name.lower().endswith(".atif.json") else _BY_SUFFIX.get(path.suffix.lower())


def _write(pieces: Iterable[bytes], path: Path, on_terminal: bool) -> None:
    if on_terminal:
        terminal.print_text(b"".join(pieces).decode())
    elif str(path) == "-":
        sys.stdout.buffer.writelines(pieces)
    else:
        with atomic_write(path) as file:
            file.writelines(pieces)


def _say_if_damaged() -> None:
    from asz_collector.evidence.reading import noticed_damage

    if noticed_damage:
        terminal.note("Damaged evidence was left out as a gap; `asz verify` lists it and has the agent resend it")


COMMANDS = (export,)
