"""The command that writes a session's files back."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from asz_collector.cli import common, output
from asz_collector.cli.common import settings_options
from asz_collector.core.figures import counted

if TYPE_CHECKING:
    from asz_collector.exports.restoring import RestoredFile

LISTED_STRETCHES = 5


@click.command()
@click.argument("session_id", metavar="ID")
@settings_options
@click.option(
    "--to",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="FOLDER",
    help="Stands for the client's own folder, such as ~/.claude. [default: that folder]",
)
@click.option("--json", "as_json", is_flag=True, help="Print each file with all that is masked or missing in it.")
def restore(session_id: str, to: Path | None, as_json: bool) -> None:
    """Writes a session's files back, so that it can be resumed.

    It prints the command that does so. No file is replaced.
    """
    from asz_collector.exports import restoring

    with common.reading() as view:
        restored = restoring.restore(common.session(view, session_id), to)
    for file in restored.files:
        _describe(file, restoring.PROBLEMS.get(file.outcome))
    written, there = (sum(it.outcome == outcome for it in restored.files) for outcome in ("written", "there"))
    output.note(f"Restored {counted(written, 'file')} in {restored.folder}" + f"; {there} already there" * bool(there))
    if restored.needs:
        output.note(f"Its earlier history is in another session's file. If that is gone: asz restore {restored.needs}")
    if as_json:
        output.print_json(restored)
    elif written + there:
        output.print_text(restored.resume)
    if left := len(restored.files) - written - there:
        raise click.ClickException(f"{counted(left, 'file')} could not be restored")


def _describe(file: "RestoredFile", problem: str | None) -> None:
    if problem:
        output.note(f"{file.path}: not restored, as {problem}")
    if file.outcome != "written":
        return
    stretches = sorted(file.masked + file.missing, key=lambda it: (it["reason"] == "masked", it["offset"]))
    for it in stretches[:LISTED_STRETCHES]:
        what = "are masked" if it["reason"] == "masked" else f"are missing ({it['reason']})"
        output.note(f"{file.path}: {it['length']} bytes at {it['offset']} {what}")
    if more := stretches[LISTED_STRETCHES:]:
        output.note(f"{file.path}: {len(more)} more places are masked or missing; --json lists all")
    if file.other_versions:
        output.note(f"{file.path}: the newest of {file.other_versions + 1} stored versions")
