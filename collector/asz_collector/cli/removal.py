"""The commands that remove sessions: `forget` and `prune`."""

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from asz_collector.cli import common
from asz_collector.cli.common import settings_options
from asz_collector.cli.upkeep import changing, erase_deleted_text, update_derived
from asz_collector.core.errors import Ambiguous, NotFound
from asz_collector.core.figures import counted
from asz_collector.rendering import terminal

if TYPE_CHECKING:
    from sqlalchemy import ColumnElement

    from asz_collector.queries.view import View
    from asz_collector.store.sql import AnyRow

_dry_run_option = click.option("--dry-run", is_flag=True, help="List the sessions, and remove nothing.")
_yes_option = click.option("--yes", "-y", is_flag=True, help="Do not ask for confirmation.")


@click.command()
@click.argument("session_ids", metavar="[ID]...", nargs=-1)
@settings_options
@common.filter_options
@click.option("--with-forks", is_flag=True, help="Also forget the sessions that hold a copy of their history.")
@_dry_run_option
@_yes_option
def forget(session_ids: tuple[str, ...], with_forks: bool, dry_run: bool, yes: bool) -> None:
    """Removes sessions permanently, by id or by filters.

    A filter selects whole sessions. They are never collected again, and the coding agent's own files are not touched.
    """
    from asz_collector.upkeep import removal

    is_filtered = _prepare_filters(dry_run)
    if bool(session_ids) == is_filtered:
        raise common.CommandLineError("give either the ids of sessions, or filters such as --attr user.id=42")
    with common.reading() as view:
        found = removal.matching(view.connection, *_conditions(view)) if is_filtered else _named(view, session_ids)
        selected = list({(it.owner, it.session): it for it in found}.values())
        forks = removal.forks_of(view.connection, selected)
    may_ask = not (yes or dry_run) and sys.stdin.isatty()
    if forks:
        terminal.note(f"{counted(len(forks), 'fork')} copied the history, and would keep its text:")
        for fork in forks:
            terminal.note(f"  {fork.native_id}  {fork.title or ''}")
        if with_forks or (may_ask and click.confirm("Forget the forks too?", err=True)):
            selected, forks = selected + forks, []
    if dry_run:
        _list(selected, "would be forgotten")
        return
    if selected and is_filtered and may_ask:
        click.confirm(f"Forget {counted(len(selected), 'session')}, for good?", abort=True, err=True)
    with changing() as (store, _):
        removal.forget(store, selected)
    terminal.note(f"Forgot {counted(len(selected), 'session')}")
    if forks:
        terminal.note(f"The text is still in the forks. To remove it: asz forget {' '.join(map(_exact_id, forks))}")
    erase_deleted_text()


@click.command()
@settings_options
@click.option("--older-than", "age", metavar="AGE", help="Such as 12h, 90d, 8w, 6mo or 1y.")
@common.filter_options
@_dry_run_option
@_yes_option
def prune(age: str | None, dry_run: bool, yes: bool) -> None:
    """Removes sessions by their age or by filters.

    A filter selects whole sessions. New work in a pruned session is still collected.
    """
    from asz_collector.access import audit
    from asz_collector.core.clock import CLOCK_SKEW_MS, now_ms, rfc3339
    from asz_collector.core.settings.retention import Age
    from asz_collector.upkeep import removal

    try:
        moment = now_ms() + CLOCK_SKEW_MS if age is None else max(now_ms() - round(Age.parse(age) * 1000), 1)
    except ValueError as error:
        raise common.CommandLineError(f"--older-than: {error}") from None
    if not _prepare_filters(dry_run) and age is None:
        raise common.CommandLineError("give --older-than AGE, filters, or both")
    with common.reading() as view:
        selected = removal.matching(view.connection, removal.is_older_than(moment), *_conditions(view))
    which = f"with no activity since {terminal.local_time(rfc3339(moment))}" if age else "that the filters select"
    if dry_run:
        _list(selected, which)
        return
    if selected and not yes and sys.stdin.isatty():
        click.confirm(f"Remove {counted(len(selected), 'session')} {which}, for good?", abort=True, err=True)
    with changing() as (store, _):
        count = removal.prune(store, selected, moment, actor=audit.COMMAND_LINE)
    terminal.note(f"Pruned {counted(count, 'session')} {which}")
    if kept := len(selected) - count:
        terminal.note(f"Kept {counted(kept, 'session')} with new work, or in one trace with a session that stays")
    erase_deleted_text()


def _prepare_filters(dry_run: bool) -> bool:
    """Returns whether any filter is given.

    If so, it first assembles the waiting sessions, which could not match otherwise.
    """
    for name, value in click.get_current_context().meta.get("filters", {}).items():
        # Elsewhere an empty filter counts as not given. Here an unset shell variable would then remove too much.
        if name != "tz" and "" in (value if isinstance(value, tuple) else [value]):
            raise common.CommandLineError(f"--{name} is empty")
    filters = common.given_filters()
    if (is_filtered := not filters.is_empty) and not dry_run:
        with common.reading():  # The store is read first, so that a mistyped one is not created.
            update_derived()
    return is_filtered


def _conditions(view: "View") -> list["ColumnElement[bool]"]:
    from asz_collector.queries.lookup import activity_conditions, find_session, session_conditions

    filters = common.filters(view)
    for session_id in filters.values("session"):
        find_session(view, session_id)  # This refuses a prefix of an id.
    return [*session_conditions(view, filters), *activity_conditions(filters)]


def _named(view: "View", session_ids: Sequence[str]) -> list["AnyRow"]:
    """Finds sessions by their whole ids only, so that a typo cannot remove another. Pruned sessions are found too."""
    from asz_collector.queries.lookup import find_session, qualified_id
    from asz_collector.upkeep import removal

    found = []
    for session_id in session_ids:
        try:
            found.append(find_session(view, session_id).row)
        except NotFound:
            if len(rows := removal.removed_before(view.store, session_id)) > 1:
                choices = ", ".join(map(qualified_id, rows))
                raise Ambiguous(f"several sessions had that id; use one of: {choices}") from None
            if not rows:
                raise
            found += rows
    return found


def _exact_id(row: "AnyRow") -> str:
    import shlex

    from asz_collector.queries.lookup import qualified_id

    return shlex.quote(qualified_id(row) if row.owner else row.native_id)


def _list(selected: Sequence["AnyRow"], description: str) -> None:
    terminal.print_text("\n".join(row.native_id for row in selected))
    terminal.note(f"{counted(len(selected), 'session')} {description}")


COMMANDS = (forget, prune)
