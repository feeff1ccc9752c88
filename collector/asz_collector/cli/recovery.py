"""The commands that back a store up, and make a restored backup safe to serve."""

import contextlib
import sys
from pathlib import Path

import click

from asz_collector.cli import common
from asz_collector.cli.common import settings_options
from asz_collector.cli.upkeep import changing, erase_deleted_text
from asz_collector.core.errors import NoStore, OlderStore
from asz_collector.core.figures import counted
from asz_collector.rendering import terminal


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@settings_options
def backup(file: Path) -> None:
    """Copies a folder store's database to FILE.

    A server may run meanwhile. To restore the copy, put it in an empty folder as asz.db and run `asz recover` on that
    folder.
    """
    from asz_collector.store.sqlite import SqliteStore

    with common.reading() as view:
        if not isinstance(view.store, SqliteStore):
            raise common.CommandLineError("use pg_dump to back up a PostgreSQL store")
        view.store.back_up(file)


@click.command()
@settings_options
@click.option("--replaces", metavar="FOLDER|URL", help="The store that was in use until the restore.")
@click.option(
    "--tokens",
    type=click.Choice(["revoke", "keep"]),
    help="What to do with the backup's tokens if the replaced store is lost. [default: ask]",
)
def recover(replaces: str | None, tokens: str | None) -> None:
    """Makes a restored backup safe to serve.

    A backup still holds the tokens, people and sessions that were revoked, removed or forgotten after it was made. This
    command reads those changes from the replaced store and repeats them. If that store is lost, it lists what is valid
    again and asks what to do.
    """
    from asz_collector.store import open_store
    from asz_collector.upkeep import recovery

    _require_store(common.store_settings().store)
    try:
        if replaces:
            _require_store(replaces)
    except NoStore:
        terminal.note("There is no store at --replaces, so nothing can be carried over.")
        replaces = None
    if not replaces:
        _review_credentials(tokens)
        return
    with changing() as (restored, _), open_store(replaces) as replaced:
        if replaced.name == restored.name:
            raise common.CommandLineError("--replaces names the restored store itself")
        done = recovery.carry_over(replaced, restored)
    terminal.note(
        f"Carried over from {replaced.name}: {counted(done.tokens_revoked, 'token')} revoked, "
        f"{done.people_removed} {'person' if done.people_removed == 1 else 'people'} removed, "
        f"{counted(done.sessions_forgotten, 'session')} forgotten and {done.sessions_pruned} pruned."
    )
    erase_deleted_text()


def _require_store(location: str) -> None:
    """Raises NoStore if there is no store. Opening it for writing would create one."""
    from asz_collector.store import open_store

    with contextlib.suppress(OlderStore):
        open_store(location, read_only=True).close()


def _review_credentials(decision: str | None) -> None:
    from asz_collector.upkeep import recovery

    with common.writing() as (store, _):
        with store.read() as connection:
            valid = recovery.valid_credentials(connection)
        for kind, names in (("token", valid.tokens), ("person", valid.people)):
            for name in names:
                terminal.print_line(f"{kind} {name}")
        if any(valid):
            terminal.note("These are valid again, even if they were revoked or removed after the backup was made.")
            if not decision and not sys.stdin.isatty():
                raise click.ClickException("check the list, then run this again with --tokens revoke or --tokens keep")
            if not decision:
                decision = "revoke" if click.confirm("Revoke every token?", default=True, err=True) else "keep"
            leavers = _ask_for_leavers(valid.people) if valid.people and sys.stdin.isatty() else []
            recovery.settle_without_replaced(store, leavers, revoke=decision == "revoke")
            terminal.note(f"{'Revoked' if decision == 'revoke' else 'Kept'} {counted(len(valid.tokens), 'token')}.")
    terminal.note("Repeat each `asz people remove` and `asz forget` that was run after the backup was made.")


def _ask_for_leavers(people: list[str]) -> list[str]:
    leavers: list[str] = []
    while name := click.prompt("A person to remove (Enter if there are no more)", "", show_default=False, err=True):
        if name in people:
            leavers.append(name)
        else:
            terminal.note("That name is not in the list.")
    return leavers


COMMANDS = (backup, recover)
