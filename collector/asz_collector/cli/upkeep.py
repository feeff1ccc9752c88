"""The commands that check and maintain the store: `verify`, `rebuild` and `erase`."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import click

from asz_collector.cli import common
from asz_collector.cli.common import settings_options
from asz_collector.core.figures import counted
from asz_collector.rendering import terminal

if TYPE_CHECKING:
    from asz_collector.core.settings import Settings
    from asz_collector.pipeline.worker import Pipeline
    from asz_collector.store.base import Store

BACKFILL_SESSIONS = 200


def assemble(pipeline: "Pipeline") -> None:
    """Assembles every queued session, with a progress bar."""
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
    """Opens the store for a command that changes evidence, and then updates the derived data by the stored rules."""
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


def update_derived() -> None:
    """Records the damage that was found, and assembles the queued sessions."""
    with changing():
        pass


def catch_up(store: "Store", settings: "Settings") -> None:
    """Records damage and erases deleted text, and says what is left to do."""
    from asz_collector.queries import store_status
    from asz_collector.queries.view import viewing
    from asz_collector.upkeep import damage, erasure

    damage.note_damage(store)
    erasure.erase_if_due(store)
    with viewing(store, settings) as view:
        for sentence in store_status.sentences(store_status.maintenance_due(view)):
            terminal.note(sentence)


def _damage(count: int) -> str:
    return f"{counted(count, 'source')} with a damaged block, which shows as a gap until the agent resends it."


def erase_deleted_text() -> None:
    """Erases deleted text from the store's files if that is possible now, and otherwise says what to do."""
    from asz_collector.upkeep import erasure

    with common.writing() as (store, _):
        why = erasure.erase_if_due(store)
        if why == erasure.ON_REQUEST:
            store.reclaim_space()
            terminal.note(f"Deleted text is still on disk. {why}.")
        elif why:
            later = "Run `asz erase` later; a running collector also tries again by itself"
            raise click.ClickException(f"deleted text is still on disk: {why}. {later}")


@click.command()
@settings_options
@common.as_json
def verify(as_json: bool) -> None:
    """Checks the evidence, and everything that is derived from it.

    Every source has to be complete, and the stored structure has to equal a fresh assembly.
    """
    from asz_collector.evidence import reading
    from asz_collector.projections.rules import Rules
    from asz_collector.queries import store_status
    from asz_collector.upkeep.verifying import verify

    with common.reading() as view:
        store, rules, due = view.store, Rules(view.settings), store_status.maintenance_due(view)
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
            f"Not checked yet, as they are still being assembled or upgraded: {counted(verdict.pending, 'session')}"
        )
    for sentence in store_status.sentences(due | {"damaged_sources": 0}):
        terminal.note(sentence)
    if verdict.problems and reading.noticed_damage:
        update_derived()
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
@settings_options
def erase() -> None:
    """Wipes removed text from the store's files.

    It rewrites them, and on PostgreSQL locks each table meanwhile.
    """
    from asz_collector.upkeep import erasure

    update_derived()
    with common.writing() as (store, _):
        erasure.erase(store)
    terminal.note(f"Erased the deleted text from {store.name}")


COMMANDS = (verify, rebuild, erase)
