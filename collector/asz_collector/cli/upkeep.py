"""The commands that look after the store."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from asz_collector.cli import common
from asz_collector.cli.common import settings_options
from asz_collector.core.errors import Ambiguous, NotFound
from asz_collector.core.figures import counted
from asz_collector.rendering import terminal

if TYPE_CHECKING:
    from asz_collector.core.settings import Settings
    from asz_collector.pipeline.worker import Pipeline
    from asz_collector.queries.view import View
    from asz_collector.store.base import Store
    from asz_collector.store.sql import AnyRow

BACKFILL_SESSIONS = 200


def assemble(pipeline: "Pipeline") -> None:
    """Works off the queue, and shows how far it is."""
    from asz_collector.store import queue

    def waiting() -> int:
        with pipeline.store.read() as connection:
            return queue.length(connection)

    with terminal.progress_bar("Assembling") as report:
        if (total := waiting()) > BACKFILL_SESSIONS:
            pipeline.use_second_core()
        if sys.stderr.isatty():
            pipeline.listeners.append(lambda _: report(total - waiting(), total))
        pipeline.finish()


@contextmanager
def changing() -> Iterator[tuple["Store", "Settings"]]:
    """For a command that changes the evidence. Afterwards what follows from that is derived, by the stored rules."""
    from asz_collector.pipeline.worker import Pipeline
    from asz_collector.upkeep import damage

    with common.writing() as (store, settings):
        pipeline = Pipeline(store, settings, apply_rules=False)
        try:
            yield store, settings
        finally:
            damaged = damage.note_damage(store)
            assemble(pipeline)
        if damaged:
            terminal.note(_damage(damaged))


def catch_up(store: "Store", settings: "Settings") -> None:
    """Pays what the store owes, and says what is left."""
    from asz_collector.queries import store_status
    from asz_collector.queries.view import viewing
    from asz_collector.upkeep import damage, erasure

    damage.note_damage(store)
    erasure.pay(store)
    with viewing(store, settings) as view:
        for sentence in store_status.sentences(store_status.debts(view)):
            terminal.note(sentence)


def _damage(count: int) -> str:
    return f"{counted(count, 'source')} with a damaged block. It shows as a gap until its agent sends it again."


def erase_what_is_owed() -> None:
    from asz_collector.upkeep import erasure

    with common.writing() as (store, _):
        why = erasure.pay(store)
        if why == erasure.ON_REQUEST:
            store.reclaim_space()
            terminal.note(f"Erasure is owed: the removed text is still in the database's files. {why}.")
        elif why:
            later = "`asz erase` tries again, and a running collector does so by itself"
            raise click.ClickException(f"erasure is owed, as the removed text is still in the files: {why}; {later}")


@click.command()
@settings_options
@common.as_json
def verify(as_json: bool) -> None:
    """Checks the evidence, and all that is derived from it.

    Every source has to be whole, and the stored structure has to equal a fresh assembly.
    """
    from asz_collector.evidence import reading
    from asz_collector.projections.rules import Rules
    from asz_collector.queries import store_status
    from asz_collector.upkeep.verifying import verify

    with common.reading() as view:
        store, rules, owed = view.store, Rules(view.settings), store_status.debts(view)
        with terminal.progress_bar("Verifying") as report:
            verdict = verify(store, rules, report)
    if as_json:
        terminal.print_json(verdict)
    else:
        terminal.print_text("\n".join(verdict.problems))
        checked = (
            (verdict.sources, "source"),
            (verdict.sessions, "session"),
            (verdict.gaps, "recorded gap"),
            (len(verdict.problems), "problem"),
        )
        terminal.print_text(", ".join(counted(*it) for it in checked))
    if verdict.pending:
        terminal.note(
            f"Not compared, as they wait for assembly or for an upgrade: {counted(verdict.pending, 'session')}"
        )
    for sentence in store_status.sentences(owed | {"damaged_sources": 0}):
        terminal.note(sentence)
    if verdict.problems and reading.noticed_damage:
        with changing():
            pass
    if verdict.problems:
        raise SystemExit(1)


@click.command()
@settings_options
def rebuild() -> None:
    """Derives everything again from the evidence."""
    from asz_collector.pipeline import rebuilding
    from asz_collector.pipeline.worker import Pipeline
    from asz_collector.upkeep import damage

    with common.writing() as (store, settings):
        pipeline = Pipeline(store, settings)
        damage.look_for_damage(store)
        damaged = damage.note_damage(store)
        rebuilding.rebuild(store, pipeline.rules)
        assemble(pipeline)
    terminal.note(f"Rebuilt {store.name}")
    if damaged:
        raise click.ClickException(_damage(damaged))


@click.command()
@click.argument("session_ids", metavar="ID...", nargs=-1, required=True)
@settings_options
def forget(session_ids: tuple[str, ...]) -> None:
    """Removes sessions for good. No agent brings them back. The runtime's own files are not touched."""
    from asz_collector.upkeep import removal

    with common.reading() as view:
        doomed = list({(it.owner, it.session): it for it in (_to_forget(view, name) for name in session_ids)}.values())
    with changing() as (store, _):
        shared = removal.forget(store, doomed)
    terminal.note(f"Forgot {counted(len(doomed), 'session')}")
    if shared:
        terminal.note(f"Kept {counted(shared, 'source')} that other sessions are read from too")
    erase_what_is_owed()


def _to_forget(view: "View", session_id: str) -> "AnyRow":
    """No prefixes here: a slip must not remove another session. One that was pruned can still be banned."""
    from asz_collector.queries.lookup import find_session, qualified_id
    from asz_collector.upkeep import removal

    try:
        return find_session(view, session_id).row
    except NotFound:
        if len(rows := removal.removed_before(view.store, session_id)) > 1:
            raise Ambiguous(f"several sessions had that id; use one of: {', '.join(map(qualified_id, rows))}") from None
        if not rows:
            raise
        return rows[0]


@click.command()
@settings_options
@click.option("--older-than", "age", required=True, metavar="AGE", help="Such as 12h, 90d, 8w, 6mo or 1y.")
@click.option("--dry-run", is_flag=True, help="List the sessions, and remove nothing.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask first on a terminal.")
@common.zone_option
def prune(age: str, dry_run: bool, yes: bool) -> None:
    """Removes the sessions whose last activity is older than AGE. New work in one of them is still taken."""
    from asz_collector.core.clock import now_ms, rfc3339
    from asz_collector.core.settings import Age
    from asz_collector.upkeep import removal

    try:
        moment = max(now_ms() - round(Age.parse(age) * 1000), 1)
    except ValueError as error:
        raise common.WrongCall(f"--older-than: {error}") from None
    with common.reading() as view:
        doomed = removal.older_than(view.store, moment)
    since = f"with no activity since {terminal.local_time(rfc3339(moment))}"
    if dry_run:
        terminal.print_text("\n".join(row.native_id for row in doomed))
        terminal.note(f"{counted(len(doomed), 'session')} {since}")
        return
    if doomed and not yes and sys.stdin.isatty():
        click.confirm(f"Remove {counted(len(doomed), 'session')} {since}, for good?", abort=True, err=True)
    with changing() as (store, _):
        count = removal.prune(store, doomed, moment)
    terminal.note(f"Pruned {counted(count, 'session')} {since}")
    if kept := len(doomed) - count:
        terminal.note(f"Kept {counted(kept, 'session')} with new work, or in one source with a newer session")
    erase_what_is_owed()


@click.command()
@settings_options
def erase() -> None:
    """Wipes removed text from the store's files.

    It rewrites them, and on PostgreSQL locks each table meanwhile.
    """
    from asz_collector.upkeep import erasure

    with changing():
        pass
    with common.writing() as (store, _):
        erasure.erase(store)
    terminal.note(f"Erased what was removed from {store.name}")


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@settings_options
def backup(file: Path) -> None:
    """Copies a folder store's database to FILE.

    A server may run meanwhile. To restore the copy, put it in a folder as asz.db.
    """
    from asz_collector.store.sqlite import SqliteStore

    with common.reading() as view:
        if not isinstance(view.store, SqliteStore):
            raise common.WrongCall("back a PostgreSQL store up with pg_dump")
        view.store.back_up(file)


COMMANDS = (verify, rebuild, forget, prune, erase, backup)
