"""The commands that bring sessions into a store, and give them an owner."""

import io
from collections import Counter
from pathlib import Path
from typing import IO

import click

from asz_collector.cli import upkeep
from asz_collector.cli.common import settings_options
from asz_collector.core.figures import counted
from asz_collector.rendering import terminal


@click.command("import")
@click.argument("file", type=click.File("rb"))
@settings_options
@click.option(
    "--owner", metavar="NAME", help="The owner of the imported sessions, such as that of their machine's token."
)
def import_(file: IO[bytes], owner: str | None) -> None:
    """Adds a bundle or an ATIF trajectory to the store.

    Secrets are masked, and nothing is stored twice.
    """
    from asz_agent.shipping.bundle import MAGIC
    from asz_collector.access.tokens import check_name
    from asz_collector.core.keys import NO_OWNER

    owner = NO_OWNER if owner is None else check_name("owner", owner)
    # Standard input cannot be read twice.
    buffered = io.BufferedReader(file)  # type: ignore[type-var]
    if buffered.peek().startswith(MAGIC[:3]):
        _import_bundle(buffered, owner)
    else:
        _import_atif(buffered, Path(file.name) if file.seekable() else None, owner)


def _import_bundle(file: IO[bytes], owner: str) -> None:
    from asz_agent.privacy.redaction import Masker
    from asz_collector.ingest import bundles
    from asz_collector.upkeep import adoption

    with upkeep.changing() as (store, settings):
        masker = Masker(settings.mask_patterns, enabled=settings.mask)
        outcomes = bundles.land(store, owner, bundles.read(file), adoption.adopt_resent, masker)
        bundles.land_annotations(store, owner, file, masker)
    terminal.note(f"Imported {counted(outcomes['stored'], 'block')} of evidence into {store.name}")
    _report_left_out(outcomes, "block")


def _import_atif(file: IO[bytes], path: Path | None, owner: str) -> None:
    from asz_agent.privacy.redaction import Masker
    from asz_collector.ingest import atif
    from asz_collector.upkeep import adoption

    data = file.read(atif.MAX_FILE_BYTES + 1)
    if not data[:1000].strip(b"\xef\xbb\xbf\xff\xfe\x00 \t\r\n").startswith((b"{", b"[")):
        raise click.ClickException(
            "this is neither an asz bundle nor an ATIF trajectory (JSON); make one with `asz export --format bundle`"
        )
    reading = atif.Reading(data, path)
    with upkeep.changing() as (store, settings):
        masker = Masker(settings.mask_patterns, enabled=settings.mask)
        outcomes = atif.import_file(store, owner, reading, adoption.adopt_resent, masker)
    session = reading.trajectories[0].session
    if outcomes["stored"]:
        terminal.note(f"Imported the session {session} into {store.name}")
    elif outcomes["held"]:
        terminal.note(f"Added nothing: {store.name} has the session {session} already")
    for name in reading.missing:
        terminal.note(f"It refers to {name}, which is not in its folder, so the steps in that file are missing")
    _report_left_out(outcomes, "file")


def _report_left_out(outcomes: Counter[str], noun: str) -> None:
    for why in ("forgotten", "pruned"):
        if outcomes[why]:
            terminal.note(f"Left out {counted(outcomes[why], noun)} of sessions that this store has {why}")
    if failed := outcomes["refused"] + outcomes["out_of_step"]:
        raise click.ClickException(f"left out {counted(failed, noun)}: damaged, or in conflict with what is stored")


@click.command()
@click.argument("owner")
@settings_options
@click.option("--host", "only_host", help="Only the sessions from this host.")
def adopt(owner: str, only_host: str | None) -> None:
    """Gives OWNER the sessions that have no owner.

    Later data for those sessions also goes to OWNER.
    """
    from asz_collector.access.tokens import check_name
    from asz_collector.core.keys import NO_OWNER
    from asz_collector.evidence import heads
    from asz_collector.upkeep import adoption

    with upkeep.changing() as (store, _):
        moved = adoption.adopt(store, check_name("owner", owner), only_host)
        with store.read() as connection:
            left = sum(it.has_records for it in heads.of_owner(connection, NO_OWNER, only_host))
    terminal.note(f"{owner} now owns {counted(moved, 'more session')}")
    if left:
        terminal.note(f"Left {counted(left, 'source')} without an owner, as {owner} has forgotten those sessions")


COMMANDS = (import_, adopt)
