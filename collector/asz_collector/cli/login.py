"""Declares the `asz login` and `asz logout` commands."""

import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING

import click

from asz_collector.cli import common
from asz_collector.core.errors import AszError, NotFound, Unauthenticated
from asz_collector.rendering import terminal

if TYPE_CHECKING:
    from asz_collector.core.settings import Settings
    from asz_collector.queries.logins import Login
    from asz_collector.queries.remote import RemoteClient

POLL_SECONDS = 1
_config_option = common.setting("--config", type=click.Path(path_type=Path), help="A settings file.")


@click.command()
@click.argument("address", metavar="[URL]", required=False)
@_config_option
@common.setting("--tls-ca", metavar="FILE", help="Trust this private certificate authority, from now on.")
@click.option("--open/--no-open", "browse", default=None, help="Open a browser. [default: if run in a terminal]")
def login(address: str | None, browse: bool | None) -> None:
    """Signs in to a team's collector, for commands and `asz mcp`.

    URL is its web address. You approve the login in a browser, and it then has your own rights.
    """
    import webbrowser

    from asz_collector.queries import logins
    from asz_collector.queries.remote import RemoteClient, check_transport, collector_address

    settings = common.settings()
    if not (given := address or settings.url):
        raise common.CommandLineError("give the collector's web address, such as https://asz.example.com:8787")
    check_transport(site := collector_address(given), settings)
    previous = logins.find(settings, site)
    tls_ca = str(settings.tls_ca.absolute()) if settings.tls_ca else previous.tls_ca if previous else None
    client = RemoteClient(settings, logins.Login(site, "", tls_ca))
    with client.closing:
        started = client.post("/signin/command", host=settings.host)
        # Sign-in works only at the collector's public address, if it has one.
        page = f"{collector_address(started['url'] or site)}/enrol"
        terminal.note(f"Open {page}")
        terminal.note(f"and enter the code {started['code']} within {started['lifetime_seconds'] // 60} minutes.")
        if sys.stdout.isatty() if browse is None else browse:
            webbrowser.open(page)
        token, owner = _await_approval(client, started["secret"], time.monotonic() + started["lifetime_seconds"])
    path = logins.save(settings, logins.Login(site, token, tls_ca))
    if previous:
        _revoke(settings, previous)
    terminal.note(f"Logged in to {site} as {owner}. Only you can read the token, in {path}.")
    if not settings.url or collector_address(settings.url) != site:
        terminal.note(f"To ask this collector, give a command --url {site}, or set ASZ_URL or `url` in your settings.")


def _await_approval(client: "RemoteClient", secret: str, deadline: float) -> tuple[str, str]:
    while time.monotonic() < deadline:
        time.sleep(POLL_SECONDS)
        try:
            if (answer := client.post("/signin/command/token", secret=secret))["token"]:
                return answer["token"], answer["owner"]
        except NotFound:
            break
        except AszError:
            continue  # The collector is busy or restarting, and the code is still good.
    raise AszError("the login was refused, or not approved in time")


@click.command()
@click.argument("address", metavar="[URL]", required=False)
@_config_option
@common.url_option
def logout(address: str | None) -> None:
    """Ends a login, at its collector and on this machine.

    Without URL, it ends the login for ASZ_URL, or else every login.
    """
    from asz_collector.queries import logins
    from asz_collector.queries.remote import collector_address

    settings = common.settings()
    wanted = address or settings.url
    ending = [it for it in logins.every(settings) if not wanted or it.url == collector_address(wanted)]
    if not ending:
        terminal.note(f"You are not logged in to {collector_address(wanted) if wanted else 'any collector'}.")
    all_revoked = True
    for stored in ending:
        all_revoked &= _revoke(settings, stored)
        logins.delete(settings, stored.url)
        terminal.note(f"Removed the login to {stored.url} from this machine.")
    if not all_revoked:
        raise SystemExit(1)


def _revoke(settings: "Settings", stored: "Login") -> bool:
    """Revokes a login at its collector, and returns whether the token is known to be invalid now."""
    from asz_collector.queries.remote import RemoteClient

    try:
        client = RemoteClient(settings, stored)
        with client.closing:
            client.post("/signout/command")
    except Unauthenticated:
        pass  # It had already ended.
    except AszError as error:
        terminal.note(f"The old token is still valid ({error}). Revoke it at {stored.url}/account.")
        return False
    return True


COMMANDS = (login, logout)
