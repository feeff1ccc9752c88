"""Declares the `asz remask` command."""

import sys
from typing import TYPE_CHECKING

import click

from asz_collector.cli import common, upkeep
from asz_collector.core.figures import counted
from asz_collector.rendering import terminal

if TYPE_CHECKING:
    from asz_collector.upkeep.remasking import Preview


@click.command()
@common.settings_options
@click.option("--pattern", "patterns", multiple=True, metavar="REGEX", help="Also mask this. Repeatable.")
@click.option("--dry-run", is_flag=True, help="Show what would be masked, and change nothing.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask for confirmation.")
def remask(patterns: tuple[str, ...], dry_run: bool, yes: bool) -> None:
    """Masks secrets in what is already stored.

    It applies the built-in patterns and mask_patterns, and cannot be undone. On a terminal it asks first.
    """
    from asz_agent.config import SettingsError
    from asz_agent.privacy.redaction import Masker
    from asz_collector.upkeep import remasking

    try:
        masker = Masker([*common.settings().mask_patterns, *patterns])
    except SettingsError as error:
        raise common.CommandLineError(str(error)) from None
    if dry_run or (sys.stdin.isatty() and not yes):
        with common.reading() as view, terminal.progress_bar("Looking") as report:
            preview = remasking.preview(view.store, masker, report)
        _show(preview)
        summary = f"{counted(preview.secrets, 'secret')} in {counted(len(preview.sessions), 'session')}"
        if dry_run:
            terminal.note(f"Would mask {summary}. Nothing was changed.")
            return
        if preview.secrets:
            click.confirm(f"Mask {summary}? This cannot be undone.", abort=True, err=True)
    with upkeep.changing() as (store, _), terminal.progress_bar("Masking") as report:
        masked = remasking.remask(store, masker, report)
    terminal.note(f"Masked {counted(masked, 'secret')}")
    upkeep.erase_deleted_text()


def _show(preview: "Preview") -> None:
    if preview.sessions:
        rows = ((session, found.secrets, found.example) for session, found in preview.sessions.items())
        terminal.print_table(("SESSION", ">SECRETS", "FOR EXAMPLE"), rows)


COMMANDS = (remask,)
