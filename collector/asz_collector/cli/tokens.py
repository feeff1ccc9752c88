"""The commands that manage tokens."""

import socket

import click

from asz_collector.cli import common
from asz_collector.cli.common import settings_options
from asz_collector.rendering import terminal

# Each span repeats the history, so the SDKs' default of 512 spans can exceed a request's 64 MiB. With 32, each span may
# be 2 MiB.
SAFE_BATCH_SPANS = 32


def _milliseconds(_context: click.Context, _option: click.Parameter, text: str | None) -> int | None:
    from asz_agent.config import Duration

    try:
        return None if text is None else max(round(Duration.parse(text) * 1000), 1)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


@click.group()
@settings_options
def token() -> None:
    """Manages access tokens.

    Once a token exists, every route and RPC except the health checks needs one.
    """


@token.command()
@click.argument("name")
@settings_options
@click.option(
    "--scope",
    type=click.Choice(["ingest", "read", "annotate", "admin", "metrics"], case_sensitive=False),
    required=True,
    help="What it may do: send data, read, also annotate, administer, or only read /metrics.",
)
@click.option("--owner", help="Whose sessions it writes, or the only ones that it reads. [default: NAME]")
@click.option(
    "--own/--all", default=None, help="Whether it sees only its owner's sessions. [default: only with --owner]"
)
@click.option("--expires", metavar="DURATION", callback=_milliseconds, help="Such as 90d. [default: never]")
@click.option("--team", help="Make the owner of this ingest token an app of a team, whose members see its sessions.")
@click.option(
    "--content",
    type=click.Choice(["all", "none"], case_sensitive=False),
    default="all",
    help="With none, this ingest token sends figures such as counts, but no text. [default: all]",
)
def create(
    name: str, scope: str, owner: str | None, own: bool | None, expires: int | None, team: str | None, content: str
) -> None:
    """Prints a new token. It cannot be shown again."""
    from asz_collector.access import teams, token_warnings, tokens

    sees_all = owner is None if own is None else not own
    with common.writing() as (store, settings):
        with store.read() as connection:
            warning = token_warnings.before_creating(connection, name, tokens.Scope(scope), owner, sees_all=sees_all)
        if warning and not team:
            terminal.note(f"Warning: {warning}")
        secret = tokens.create(
            store,
            name,
            tokens.Scope(scope),
            owner,
            sees_all=sees_all,
            lifetime_ms=expires,
            team=team and teams.check_name(settings, team),
            omits_text=content == "none",
        )
    click.echo(secret)
    tls = settings.tls_cert is not None
    host = settings.grpc.host if settings.grpc.is_loopback else next(iter(settings.allowed_hosts), socket.getfqdn())
    base = f"{'https' if tls else 'http'}://{host}"
    if scope == "ingest":
        tls_flag = " --tls" if tls else ""
        terminal.note("For a developer's machine:")
        terminal.note(f"  ASZ_TOKEN={secret} asz-agent --collector {host}:{settings.grpc.port}{tls_flag}")
        terminal.note(f"For an OTLP exporter over HTTP (one over gRPC takes the port {settings.grpc.port}):")
        terminal.note(
            f"  OTEL_EXPORTER_OTLP_ENDPOINT={base}:{settings.otlp_http.port} OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf"
            f" OTEL_EXPORTER_OTLP_HEADERS=Authorization=Bearer%20{secret}"
            f" OTEL_BSP_MAX_EXPORT_BATCH_SIZE={SAFE_BATCH_SPANS}"
        )
    elif scope == "metrics":
        terminal.note(
            f"It reads {base}:{settings.http.port}/metrics and nothing else, sent as `Authorization: Bearer`."
        )
    else:
        seen = "every session" if sees_all else f"the sessions of {owner or name}"
        terminal.note(f"It sees {seen}. Sign in at {base}:{settings.http.port}, or send it as `Authorization: Bearer`.")


@token.command()
@click.argument("name")
@settings_options
def revoke(name: str) -> None:
    """Revokes a token at once, on every collector."""
    from asz_collector.access import tokens

    with common.writing() as (store, _):
        tokens.revoke(store, name)
    terminal.note(f"Revoked {name}")


@token.command()
@click.argument("name")
@settings_options
@click.option("--grace", metavar="DURATION", callback=_milliseconds, help="How long the old secret keeps working.")
def rotate(name: str, grace: int | None) -> None:
    """Prints a new secret for a token. Its owner, scope and lifetime stay, so no history is sent again."""
    from asz_collector.access import tokens

    with common.writing() as (store, _):
        click.echo(tokens.rotate(store, name, grace_ms=grace or 0))
    terminal.note("The old secret works until --grace has passed" if grace else "The old secret no longer works")


@token.command("team")
@click.argument("owner")
@click.argument("team", required=False)
@settings_options
@click.option("--none", "no_team", is_flag=True, help="Take the app out of its team.")
def set_team(owner: str, team: str | None, no_team: bool) -> None:
    """Assigns an app to a team.

    All members of the team then see the sessions of OWNER, including earlier ones.
    """
    from asz_collector.access import audit, people, teams, tokens

    if bool(team) == no_team:
        raise common.CommandLineError("give either a TEAM or --none")
    with common.writing() as (store, settings), store.write([tokens.LOCK]) as connection:
        if not people.is_owner(connection, tokens.check_name("owner", owner)):
            raise click.ClickException(f"no token or session has the owner {owner}")
        teams.assign_app(connection, owner, team and teams.check_name(settings, team), audit.COMMAND_LINE)
    terminal.note(f"{owner} now belongs to {f'the team {team}' if team else 'no team'}")


COMMANDS = (token,)
