"""The commands that manage people."""

import click

from asz_collector.cli import common
from asz_collector.cli.common import settings_options
from asz_collector.core.figures import counted
from asz_collector.rendering import terminal


@click.group()
@settings_options
def people() -> None:
    """Manages the people who sign in or hold tokens."""


@people.command()
@click.argument("identity")
@click.argument("owner")
@settings_options
def link(identity: str, owner: str) -> None:
    """Links a sign-in identity to an owner.

    The person then has all of that owner's sessions. This also lets a removed person back in.
    """
    from asz_collector.access import people

    with common.writing() as (store, _):
        people.link(store, identity, owner)
    terminal.note(f"That identity now signs in as {owner}")


@people.command()
@click.argument("owner")
@settings_options
def remove(owner: str) -> None:
    """Ends all of a person's access at once.

    That covers sign-ins, tokens and machines. Their sessions stay.
    """
    from asz_collector.access import people

    with common.writing() as (store, _):
        revoked = people.remove(store, owner)
    terminal.note(f"Removed {owner}, and revoked {counted(revoked, 'token')}")


COMMANDS = (people,)
