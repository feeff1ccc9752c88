"""The commands that look after the store."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from asz_collector.cli import common, output
from asz_collector.cli.common import settings_options
from asz_collector.core.figures import counted

if TYPE_CHECKING:
    from asz_collector.store.sql import AnyRow


@click.command()
@settings_options
@common.as_json
def verify(as_json: bool) -> None:
    """Checks that every source is whole, and that the stored structure equals a fresh assembly."""
    from asz_collector.projections.rules import Rules
    from asz_collector.store import open_store
    from asz_collector.upkeep.verifying import verify

    settings = common.settings()
    with open_store(settings.store, read_only=True) as store, output.progress_bar("Verifying") as report:
        verdict = verify(store, Rules(settings), report)
    if as_json:
        output.print_json(verdict)
    else:
        output.print_text("\n".join(verdict.problems))
        checked = (
            (verdict.sources, "source"),
            (verdict.sessions, "session"),
            (verdict.gaps, "recorded gap"),
            (len(verdict.problems), "problem"),
        )
        output.print_text(", ".join(counted(*it) for it in checked))
    if verdict.pending:
        output.note(f"Not compared, as they wait for assembly or for an upgrade: {counted(verdict.pending, 'session')}")
    if verdict.problems:
        raise SystemExit(1)


@click.command()
@settings_options
def rebuild() -> None:
    """Derives structure, totals and the search index again from the evidence."""
    from asz_collector.pipeline import rebuilding
    from asz_collector.pipeline.worker import Pipeline

    with common.writing() as (store, settings):
        pipeline = Pipeline(store, settings)
        rebuilding.rebuild(store, pipeline.rules)
        output.assemble(pipeline)
    output.note(f"Rebuilt {store.name}")


@click.command()
@settings_options
@click.option("--pattern", "patterns", multiple=True, metavar="REGEX", help="Also mask this. Repeatable.")
def remask(patterns: tuple[str, ...]) -> None:
    """Masks secrets in what is already stored, by the built-in patterns and mask_patterns. It cannot be undone."""
    from asz_agent.config import SettingsError
    from asz_agent.privacy.redaction import Masker
    from asz_collector.pipeline.worker import Pipeline
    from asz_collector.upkeep.remasking import remask

    with common.writing() as (store, settings):
        try:
            masker = Masker([*settings.mask_patterns, *patterns])
        except SettingsError as error:
            raise common.WrongCall(str(error)) from None
        pipeline = Pipeline(store, settings, apply_rules=False)
        with output.progress_bar("Masking") as report:
            masked = remask(store, pipeline.rules, masker, report)
        output.assemble(pipeline)
        store.reclaim_space()
    output.note(f"Masked {counted(masked, 'secret')}")


@click.command()
@click.argument("session_ids", metavar="ID...", nargs=-1, required=True)
@settings_options
def forget(session_ids: tuple[str, ...]) -> None:
    """Removes sessions for good. No agent brings them back. The runtime's own files are not touched."""
    from asz_collector.queries.lookup import find_session

    with common.reading() as view:
        # No prefixes here: a slip must not remove another session.
        doomed = list({(it := find_session(view, name)).key: it.row for name in session_ids}.values())
    _remove(doomed)


@click.command()
@settings_options
@click.option("--older-than", "age", required=True, metavar="AGE", help="Such as 12h, 90d or 8w.")
@click.option("--dry-run", is_flag=True, help="List the sessions, and remove nothing.")
def prune(age: str, dry_run: bool) -> None:
    """Forgets the sessions whose last activity is older than AGE."""
    from asz_agent.config import Duration
    from asz_collector.core.clock import now_ms
    from asz_collector.upkeep import removal

    try:
        moment = now_ms() - round(Duration.parse(age) * 1000)
    except ValueError as error:
        raise common.WrongCall(f"--older-than: {error}") from None
    with common.reading() as view:
        doomed = removal.older_than(view.store, moment)
    if dry_run:
        output.print_text("\n".join(row.native_id for row in doomed))
    else:
        _remove(doomed)


def _remove(doomed: "Sequence[AnyRow]") -> None:
    from asz_collector.pipeline.worker import Pipeline
    from asz_collector.upkeep import removal

    with common.writing() as (store, settings):
        pipeline = Pipeline(store, settings, apply_rules=False)
        output.assemble(pipeline)
        shared = removal.forget(store, doomed)
        output.assemble(pipeline)  # Sessions that had inherited from these now count that history themselves.
    output.note(f"Forgot {counted(len(doomed), 'session')}")
    if shared:
        output.note(f"Kept {counted(shared, 'source')} that other sessions are read from too")


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@settings_options
def backup(file: Path) -> None:
    """Copies a folder store's database to FILE, also while a server runs. To restore, put it in a folder as asz.db."""
    from asz_collector.store.sqlite import SqliteStore

    with common.reading() as view:
        if not isinstance(view.store, SqliteStore):
            raise common.WrongCall("back a PostgreSQL store up with pg_dump")
        view.store.back_up(file)


COMMANDS = (verify, rebuild, remask, forget, prune, backup)
