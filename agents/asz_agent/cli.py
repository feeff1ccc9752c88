"""The `asz-agent` command."""

import contextlib
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from asz_agent.terminal import escape_what_cannot_be_encoded, printable, size

if TYPE_CHECKING:
    from asz_agent.settings import AgentSettings

F = TypeVar("F", bound=Callable[..., Any])

_PATH = click.Path(path_type=Path)
_config = click.option("--config", type=_PATH, help="A settings file to read before your own and the machine's.")
_state_dir = click.option("--state-dir", metavar="FOLDER", help="Where the spool and the cursors are kept.")


class _WrongCall(click.ClickException):
    exit_code = 2


def _settings_options(command: F) -> F:
    for option in reversed(
        (
            _config,
            click.option("--collector", metavar="HOST:PORT|URL", help="gRPC or HTTP. [default: 127.0.0.1:4317]"),
            click.option("--tls", is_flag=True, default=None, help="Connect with TLS."),
            click.option("--tls-ca", metavar="FILE", help="Connect with TLS, and trust the authorities in this file."),
            click.option("--allow-cleartext-token", is_flag=True, default=None, help="Send the token without TLS."),
            click.option("--host", help="This machine's name at the collector. [default: its first host name]"),
            click.option("--include", multiple=True, metavar="PATH", help="Only projects in this folder. Repeatable."),
            click.option("--exclude", multiple=True, metavar="PATH", help="No projects in this folder. Repeatable."),
            click.option("--watch", type=click.Choice(["events", "poll"]), help="Use poll on network mounts."),
            _state_dir,
            click.option("--log-level", metavar="LEVEL", help="debug, info, warning or error."),
        )
    ):
        command = option(command)
    return command


@click.group(invoke_without_command=True, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="asz")
@click.option("--once", "-once", is_flag=True, help="Send what is there, then exit.")
@click.option("--dry-run", is_flag=True, help="List what would be sent and skipped, and send nothing.")
@click.option(
    "--content", "show_content", is_flag=True, help="With --dry-run, also print the text as it would be sent."
)
@_settings_options
@click.pass_context
def main(context: click.Context, /, once: bool, dry_run: bool, show_content: bool, **options: Any) -> None:
    """Follows the files of coding agents, and sends them to a collector with secrets masked.

    The token is read from ASZ_TOKEN or the settings file, or is the one that `login` or `install` stored.
    """
    # gRPC's own log would break up the structured one. Its errors come back as exceptions.
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    escape_what_cannot_be_encoded()
    if context.invoked_subcommand:
        return
    if show_content and not dry_run:
        raise click.UsageError("--content goes with --dry-run")
    with _plain_errors():
        settings = _settings(_given(context, options), reads_only=dry_run)
        if dry_run:
            _dry_run(settings, show_content)
        else:
            _run(settings, once=once)


@main.command()
@_settings_options
@click.pass_context
def install(context: click.Context, /, **options: Any) -> None:
    """Starts the agent as a service of yours. It keeps the settings and folders that are in force now."""
    from asz_agent.service import installing

    with _plain_errors():
        given = _given(context, options)
        for line in installing.install(_settings(given), given):
            click.echo(printable(line))


@main.command()
@click.argument("address", metavar="[COLLECTOR]", required=False)
@_settings_options
@click.pass_context
def login(context: click.Context, /, address: str | None, **options: Any) -> None:
    """Gets this machine a token, which you approve in a browser. COLLECTOR is HOST:PORT, or the pages' URL."""
    from asz_agent.login import log_in

    with _plain_errors():
        for line in log_in(_given(context, options | {"collector": address or options["collector"]})):
            click.echo(printable(line))


@main.command()
def uninstall() -> None:
    """Stops and removes the service. The spool stays."""
    from asz_agent.service import installing

    with _plain_errors():
        click.echo(printable(installing.uninstall()))


@main.command(hidden=True)
@click.argument("record", type=_PATH)
def service(record: Path) -> None:
    """What an installed service runs."""
    from asz_agent.service.record import resume

    with _plain_errors():
        _run(resume(record), once=False)


@main.command()
@_config
@_state_dir
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@click.pass_context
def status(context: click.Context, /, as_json: bool, **options: Any) -> None:
    """Shows sources, lag, spool size and the last error."""
    import msgspec

    from asz_agent.status import read_status

    with _plain_errors():
        settings = _settings(_given(context, options), reads_only=True)
    if not (found := read_status(settings.state_dir)):
        raise click.ClickException(f"no agent has run with the state folder {settings.state_dir}")
    if as_json:
        click.echo(msgspec.json.encode(found))
        return
    lines = {
        "agent": f"{'running' if found.running else 'not running'}, version {found.version}, host {found.host}",
        "collector": found.collector,
        "last contact": f"{found.last_contact.astimezone():%Y-%m-%d %H:%M:%S}" if found.last_contact else "none",
        "sources": f"{found.sources:,}",
        "lag": size(found.lag_bytes),
        "spool": size(found.spool_bytes),
        "last error": found.last_error or "none",
    }
    for label, value in lines.items():
        click.echo(printable(f"{label:<13} {value}"))


@main.command()
@click.argument("session", required=False)
@_settings_options
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@click.pass_context
def doctor(context: click.Context, /, session: str | None, as_json: bool, **options: Any) -> None:
    """Says why a session does not arrive, and what to do. SESSION is its id, or a part of it."""
    from asz_agent.doctor import command, report

    report.finish(command.examine(_given(context, options), session), as_json=as_json)


def _given(context: click.Context, options: dict[str, Any]) -> dict[str, Any]:
    """Returns the options that were given, whether before the command's name or after it."""
    return {key: value for some in (context.find_root().params, options) for key, value in some.items() if value}


def _settings(options: dict[str, Any], *, reads_only: bool = False) -> "AgentSettings":
    from asz_agent.starting import agent_settings

    return agent_settings(options, note=_note if reads_only else None)


def _note(text: str) -> None:
    click.echo(printable(text), err=True)


def _run(settings: "AgentSettings", *, once: bool) -> None:
    from asz_agent import daemon

    if not daemon.run(settings, follow=not once) and once:
        raise click.ClickException("stopped before everything was acknowledged")


def _dry_run(settings: "AgentSettings", content: bool) -> None:
    from asz_agent.shipping.client import Client
    from asz_agent.shipping.dry_run import dry_run

    with contextlib.closing(Client(settings)) as collector:
        dry_run(settings, collector, content=content, out=click.echo, note=_note)


@contextlib.contextmanager
def _plain_errors() -> Iterator[None]:
    from asz_agent.config import SettingsError
    from asz_agent.sink import Unavailable
    from asz_agent.state import StateError

    try:
        yield
    except SettingsError as error:
        raise _WrongCall(printable(str(error))) from None
    except StateError as error:
        raise click.ClickException(printable(str(error))) from None
    except Unavailable as error:
        raise click.ClickException(printable(f"cannot deliver to the collector at {error}")) from None
