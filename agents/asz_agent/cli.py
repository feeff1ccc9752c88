"""The `asz-agent` command."""

import contextlib
import time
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
_state_dir = click.option("--state-dir", metavar="FOLDER", help="Where unsent data and read positions are kept.")


class _UsageFailure(click.ClickException):
    exit_code = 2


def _settings_options(command: F) -> F:
    options = (
        _config,
        click.option("--collector", metavar="HOST:PORT|URL", help="gRPC or HTTP. [default: 127.0.0.1:4317]"),
        click.option("--tls", is_flag=True, default=None, help="Connect with TLS."),
        click.option("--tls-ca", metavar="FILE", help="Connect with TLS, and trust the authorities in this file."),
        click.option("--allow-cleartext-token", is_flag=True, default=None, help="Send the token without TLS."),
        click.option("--host", help="This machine's name at the collector. [default: its first host name]"),
        click.option("--include", multiple=True, metavar="PATH", help="Only projects in this folder. Repeatable."),
        click.option("--exclude", multiple=True, metavar="PATH", help="No projects in this folder. Repeatable."),
        click.option("--attr", multiple=True, metavar="KEY=VALUE", help="Label the sessions. Repeatable."),
        click.option("--ephemeral", is_flag=True, default=None, help="This machine is short-lived."),
        click.option("--flush-timeout", metavar="TIME", help="How long to keep sending at the end. [default: 8s]"),
        click.option("--watch", type=click.Choice(["events", "poll"]), help="Use poll on network mounts."),
        _state_dir,
        click.option("--log-level", metavar="LEVEL", help="debug, info, warning or error."),
    )
    for option in reversed(options):
        command = option(command)
    return command


@click.group(invoke_without_command=True, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="asz")
@click.option("--once", "-once", is_flag=True, help="Send what is there, then exit.")
@click.option("--dry-run", is_flag=True, help="List what would be sent and skipped, and send nothing.")
@click.option("--content", "show_content", is_flag=True, help="With --dry-run, also print the text to be sent.")
@_settings_options
@click.pass_context
def main(context: click.Context, /, once: bool, dry_run: bool, show_content: bool, **options: Any) -> None:
    """Follows the files of coding agents, and sends them to a collector with secrets masked.

    The token is read from ASZ_TOKEN or the settings file, or is the one that `login` or `install` stored.
    """
    escape_what_cannot_be_encoded()
    if context.invoked_subcommand:
        return
    if show_content and not dry_run:
        raise click.UsageError("--content goes with --dry-run")
    with _plain_errors():
        given = _given(context, options)
        if dry_run:
            _dry_run(_settings(given, reads_only=True), show_content)
        else:
            _run(lambda: _settings(given), options["config"], once=once)


@main.command(context_settings={"allow_interspersed_args": False})
@click.argument("command", nargs=-1, required=True, type=click.UNPROCESSED)
@click.option("--strict", is_flag=True, help="Fail if the settings are wrong or not everything is sent.")
@click.option("--bundle-dir", type=_PATH, default=".", metavar="FOLDER", help="Where to save unsent data.")
@_settings_options
@click.pass_context
def run(context: click.Context, /, command: tuple[str, ...], strict: bool, bundle_dir: Path, **options: Any) -> None:
    """Runs COMMAND and sends its sessions, as in a CI job.

    It sends while the command runs and once more afterwards, and exits with the command's code. Signals are passed on.
    Without --strict, a failure of the agent or the collector never stops or fails the command.
    """
    from asz_agent.job.command import Command

    given, started = _given(context, options), time.time()
    if strict:
        from asz_agent.shipping.client import Client

        with _plain_errors():
            Client(_settings(given)).close()
    try:
        running = Command(command)
    except OSError as error:
        _note(f"asz-agent: cannot run {command[0]}: {error.strerror}")
        context.exit(127 if isinstance(error, FileNotFoundError) else 126)
    try:
        from asz_agent.job.shipping import ship_during

        with _plain_errors():
            fault = ship_during(_settings(given), running.wait, started, bundle_dir)
    except Exception as error:
        # The message of an unexpected error could hold transcript text.
        is_known = isinstance(error, click.ClickException | OSError | ImportError)
        fault = f"The sessions of this job may not have been sent: {error if is_known else type(error).__name__}"
    if fault:
        with contextlib.suppress(OSError):
            _note(f"asz-agent: {fault}")
    context.exit(running.wait() or (1 if strict and fault else 0))


@main.command()
@_settings_options
@click.pass_context
def install(context: click.Context, /, **options: Any) -> None:
    """Starts the agent as a user service. It keeps the current settings and folders."""
    from asz_agent.service import installation

    with _plain_errors():
        given = _given(context, options)
        for line in installation.install(_settings(given), given):
            click.echo(printable(line))


@main.command()
@click.argument("address", metavar="[COLLECTOR]", required=False)
@_settings_options
@click.pass_context
def login(context: click.Context, /, address: str | None, **options: Any) -> None:
    """Gets a token for this machine, which you approve in a browser. COLLECTOR is HOST:PORT or the web address."""
    from asz_agent.login import log_in

    with _plain_errors():
        for line in log_in(_given(context, options | {"collector": address or options["collector"]})):
            click.echo(printable(line))


@main.command()
def uninstall() -> None:
    """Stops and removes the service. The spool stays."""
    from asz_agent.service import installation

    with _plain_errors():
        click.echo(printable(installation.uninstall()))


@main.command(hidden=True)
@click.argument("record", type=_PATH)
def service(record: Path) -> None:
    """Runs the agent as an installed service."""
    from asz_agent.service.record import resume, settings_of

    with _plain_errors():
        installed = resume(record)
        _run(lambda: settings_of(installed), Path(installed.config) if installed.config else None, once=False)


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
    before_and_after = (*context.find_root().params.items(), *options.items())
    return {key: value for key, value in before_and_after if value}


def _settings(options: dict[str, Any], *, reads_only: bool = False) -> "AgentSettings":
    from asz_agent.startup import agent_settings

    return agent_settings(options, note=_note if reads_only else None)


def _note(text: str) -> None:
    click.echo(printable(text), err=True)


def _run(load: Callable[[], "AgentSettings"], config: Path | None, *, once: bool) -> None:
    from asz_agent import daemon

    if not daemon.run(load, config, follow=not once):
        raise click.ClickException("stopped before everything was acknowledged; the next start sends the rest")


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
        raise _UsageFailure(printable(str(error))) from None
    except StateError as error:
        raise click.ClickException(printable(str(error))) from None
    except Unavailable as error:
        raise click.ClickException(printable(f"cannot deliver to the collector at {error}")) from None
