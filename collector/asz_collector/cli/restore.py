"""The command that writes a session's files back."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from asz_collector.cli import common
from asz_collector.cli.common import settings_options
from asz_collector.core.figures import counted
from asz_collector.rendering import terminal

if TYPE_CHECKING:
    from asz_collector.exports.client_files import RestoredFile
    from asz_collector.queries.client import Client
    from asz_collector.queries.lookup import Session

LISTED_RANGES = 5


@click.command()
@click.argument("session_id", metavar="ID")
@settings_options
@common.url_option
@click.option(
    "--to",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="FOLDER",
    help="Write here instead of into the client's own folder, such as ~/.claude. [default: that folder]",
)
@click.option("--json", "as_json", is_flag=True, help="Print each file with all that is masked or missing in it.")
def restore(session_id: str, to: Path | None, as_json: bool) -> None:
    """Writes a session's files back, so that it can be resumed.

    It prints the command that resumes it. No file is replaced.
    """
    from asz_collector.exports import client_files

    with common.client() as client, _opened(client, session_id) as session:
        restored = client_files.restore(session, to)
    for file in restored.files:
        _describe(file, client_files.PROBLEMS.get(file.outcome))
    written = sum(file.outcome == "written" for file in restored.files)
    there = sum(file.outcome == "there" for file in restored.files)
    already = f"; {there} already there" if there else ""
    terminal.note(f"Restored {counted(written, 'file')} in {restored.folder}{already}")
    if restored.needs:
        terminal.note(
            f"Its earlier history is in another session's file. If that is gone: asz restore {restored.needs}"
        )
    if as_json:
        terminal.print_json(restored)
    elif written + there:
        terminal.print_text(restored.resume)
    if left := len(restored.files) - written - there:
        raise click.ClickException(f"{counted(left, 'file')} could not be restored")


@contextlib.contextmanager
def _opened(client: "Client", session_id: str) -> Iterator["Session"]:
    """Opens a session.

    A session on a collector is copied, as a bundle, into a temporary store that only this account can read.
    """
    import tempfile

    from msgspec.structs import replace

    from asz_agent.privacy.redaction import Masker
    from asz_collector.core.keys import NO_OWNER
    from asz_collector.features.exports.questions import get_selection
    from asz_collector.features.sessions.reading import get_session
    from asz_collector.ingest import bundles
    from asz_collector.pipeline.worker import Pipeline
    from asz_collector.queries.lookup import find_session
    from asz_collector.queries.view import viewing
    from asz_collector.store import open_store
    from asz_collector.upkeep import adoption

    named, settings = client.ask(get_session, id=session_id), client.settings
    whole_id = named["link_id"]
    with contextlib.ExitStack() as stack:
        if client.is_remote:
            settings = replace(settings, store=stack.enter_context(tempfile.TemporaryDirectory(prefix="asz-restore-")))
        store = stack.enter_context(open_store(settings.store, read_only=not client.is_remote))
        if client.is_remote:
            with tempfile.TemporaryFile(dir=settings.store) as file:
                file.writelines(client.ask(get_selection, session=whole_id).pieces)
                file.seek(0)
                bundles.land(store, NO_OWNER, bundles.read(file), adoption.adopt_resent, Masker((), enabled=False))
            Pipeline(store, settings).finish()
            whole_id = f"{NO_OWNER}:{named['runtime']}:{named['id']}"
        yield find_session(stack.enter_context(viewing(store, settings)), whole_id)


def _describe(file: "RestoredFile", problem: str | None) -> None:
    if problem:
        terminal.note(f"{file.path}: not restored, as {problem}")
    if file.outcome != "written":
        return
    ranges = sorted(file.masked + file.missing, key=lambda it: (it["reason"] == "masked", it["offset"]))
    for changed in ranges[:LISTED_RANGES]:
        what = "are masked" if changed["reason"] == "masked" else f"are missing ({changed['reason']})"
        terminal.note(f"{file.path}: {changed['length']} bytes at {changed['offset']} {what}")
    if more := ranges[LISTED_RANGES:]:
        terminal.note(f"{file.path}: {len(more)} more places are masked or missing; --json lists all")
    if file.other_versions:
        terminal.note(f"{file.path}: the newest of {file.other_versions + 1} stored versions")


COMMANDS = (restore,)
