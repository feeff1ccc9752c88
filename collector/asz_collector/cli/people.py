"""The commands that manage people, and the one that reads the audit log."""

import click

from asz_collector.cli import common, output
from asz_collector.cli.common import settings_options
from asz_collector.core.figures import counted


@click.group()
@settings_options
def people() -> None:
    """Manages those who sign in or hold tokens."""


@people.command("list")
@settings_options
@common.zone_option
@common.as_json
def list_(as_json: bool) -> None:
    """Lists people, and the identities that wait to be linked."""
    from asz_collector.access.people import describe_all

    with common.reading() as view:
        found = describe_all(view.connection)
    if as_json:
        output.print_json({"people": found})
        return
    rows = (
        (
            *(it[key] for key in ("owner", "state", "role")),
            ", ".join(f"{team} (lead)" if team in it["leads"] else team for team in it["teams"]),
            *(it[key] for key in ("identity", "claimed")),
            output.local_time(it["last_signin"]),
        )
        for it in found
    )
    output.print_table(("OWNER", "STATE", "ROLE", "TEAMS", "IDENTITY", "CLAIMED", "LAST SIGN-IN"), rows)


@people.command()
@click.argument("identity")
@click.argument("owner")
@settings_options
def link(identity: str, owner: str) -> None:
    """Makes an identity an owner, with all of that owner's sessions. It also lets a removed person back in."""
    from asz_collector.access import people

    with common.writing() as (store, _):
        people.link(store, identity, owner)
    output.note(f"That identity now signs in as {owner}")


@people.command()
@click.argument("owner")
@settings_options
def remove(owner: str) -> None:
    """Ends all of a person's access at once. That is sign-ins, tokens and machines; their sessions stay."""
    from asz_collector.access import people

    with common.writing() as (store, _):
        revoked = people.remove(store, owner)
    output.note(f"Removed {owner}, and revoked {counted(revoked, 'token')}")


@click.command()
@settings_options
@click.option("--actor", help="Only what this token or person did.")
@click.option("--action", help="Such as read, export, search, share, forget or signin.")
@click.option("--owner", help="Only events about this owner.")
@click.option("--session", "session_id", metavar="ID", help="Only events about this session.")
@click.option("--limit", "-n", type=click.IntRange(1), default=50, show_default=True)
@click.option("--cursor", help="The `next` of the page before.")
@common.zone_option
@common.as_json
def audit(as_json: bool, limit: int, cursor: str | None, **wanted: str | None) -> None:
    """Shows who signed in, read, shared or forgot what."""
    from asz_collector.features.team.audit import EventListing, list_events
    from asz_collector.queries.parameters import Paging, parse

    with common.reading() as view:
        found = list_events(view, None, parse(EventListing, wanted), Paging(limit=limit, cursor=cursor))
    if as_json:
        output.print_json(found)
        return
    keys = ("actor", "action", "owner", "session_id", "detail")
    rows = ((output.local_time(it["time"]), *(it[key] for key in keys)) for it in found["events"])
    output.print_table(("TIME", "ACTOR", "ACTION", "OWNER", "SESSION", "DETAIL"), rows)


COMMANDS = (people, audit)
