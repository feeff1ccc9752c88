"""Declares the `asz forward` command."""

from typing import TYPE_CHECKING

import click

from asz_collector.cli import common
from asz_collector.cli.common import settings_options
from asz_collector.core.figures import counted
from asz_collector.rendering import terminal

if TYPE_CHECKING:
    from asz_collector.core.settings import Settings
    from asz_collector.core.settings.forward import Destination


@click.command()
@click.argument("address", metavar="URL")
@settings_options
@click.option("--content", is_flag=True, help="Also send prompts, replies, arguments, results and errors, masked.")
@click.option("--grpc", "over_grpc", is_flag=True, help="Send over gRPC instead of HTTP.")
@click.option(
    "--header",
    "headers",
    multiple=True,
    metavar="NAME=VALUE",
    help="A request header. ${NAME} in its value is read from the environment. Repeatable.",
)
@common.filter_options
def forward(address: str, content: bool, over_grpc: bool, headers: tuple[str, ...]) -> None:
    """Sends finished Talks to an OpenTelemetry backend, as traces.

    It sends only what was not sent to URL before. URL may also be the name or address of a destination in the setting
    `forward`, whose headers, TLS files and filters then apply.
    """
    from msgspec.structs import asdict, replace

    from asz_collector.core.errors import AszError
    from asz_collector.features.forwarding.history import send_history
    from asz_collector.features.forwarding.traces import filters_of, trace_forwarder

    with common.reading() as view:
        destination = _destination(view.settings, address, content, over_grpc, headers)
        given = {name: value for name, value in asdict(common.filters(view)).items() if value}
    with common.writing() as (store, settings):
        forwarder = trace_forwarder(
            store, settings, destination, replace(filters_of(destination), **given), settle_ms=0
        )
        try:
            send_history(forwarder)
        except AszError as error:
            raise AszError(f"cannot send to {destination.label}: {error}. Run it again to send the rest.") from None
        finally:
            terminal.note(f"Sent {counted(forwarder.sent, 'span')} to {destination.label}")
        with store.read() as connection:
            running = forwarder.held_back(connection)
    if running:
        terminal.note(f"Work is still going on in {counted(running, 'session')}. Run it again later to send that too.")
    if forwarder.refused:
        raise AszError(
            f"{destination.label} refused {counted(forwarder.refused, 'span')}, which will not be sent again"
        )
    if forwarder.failed_sessions:
        raise AszError(f"{counted(forwarder.failed_sessions, 'session')} could not be read; run `asz verify`")


def _destination(
    settings: "Settings", address: str, content: bool, over_grpc: bool, headers: tuple[str, ...]
) -> "Destination":
    from msgspec.structs import replace

    from asz_collector.core.settings.forward import Destination, Headers

    if not all("=" in header for header in headers):
        raise click.UsageError("--header: expected NAME=VALUE")
    try:
        known = [it for it in settings.forward if it.name == address]
        known = known or [it for it in settings.forward if it.base_url == Destination(address).base_url]
        destination = known[0] if known else Destination(address)
        added = Headers.parse(dict(header.split("=", 1) for header in headers))
    except ValueError as error:
        raise click.UsageError(str(error)) from None
    if len(known) > 1:
        raise click.UsageError(
            f"several destinations have that address; name one: {', '.join(it.label for it in known)}"
        )
    protocol = "grpc" if over_grpc else destination.protocol
    return replace(
        destination, content=content or destination.content, protocol=protocol, headers=destination.headers | added
    )


COMMANDS = (forward,)
