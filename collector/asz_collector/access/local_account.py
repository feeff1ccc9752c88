"""Keeps other accounts on this machine out of a server that asks for no token.

Linux can tell which account holds the other end of a connection. Elsewhere a visitor has to know a secret, which is in
the link that the server prints and in a file that only this account can read.
"""

import contextlib
import functools
import hmac
import ipaddress
import os
import platform
import secrets
import socket
import sys
from pathlib import Path
from typing import Any, NamedTuple

from asz_agent.atomic import atomic_write
from asz_collector.core.errors import AszError, Forbidden
from asz_collector.core.settings import Settings

PARAMETER = "secret"
_SOCKET_TABLES = {4: Path("/proc/net/tcp"), 6: Path("/proc/net/tcp6")}
_ROOT = 0


class _SocketRow(NamedTuple):
    """The first columns of a socket table."""

    slot: str
    local: str
    remote: str
    state: str
    queues: str
    timer: str
    retransmits: str
    account: str
    timeout: str
    inode: str


def is_own_connection(client: tuple[Any, ...], server: tuple[Any, ...]) -> bool:
    """Says whether this account or root holds the client's end of a connection. Each end is a host and a port."""
    if sys.platform != "linux":
        return False
    for version, table in _SOCKET_TABLES.items():
        with contextlib.suppress(OSError, ValueError), table.open(encoding="ascii") as lines:
            ends = f" {_as_listed(client, version)} {_as_listed(server, version)} "
            for row in (_SocketRow(*line.split()[: len(_SocketRow._fields)]) for line in lines if ends in line):
                # A socket that its process has closed is listed as root's, but with no inode.
                if int(row.inode):
                    return int(row.account) in (os.geteuid(), _ROOT)
    return False


def is_secret(settings: Settings, given: str | None) -> bool:
    if not given or not needs_secret():
        return False
    return hmac.compare_digest(given.encode(errors="replace"), _secret(settings.state_dir).encode())


def link(settings: Settings, url: str) -> str:
    """Returns the address to open in a browser."""
    return f"{url}/?{PARAMETER}={_secret(settings.state_dir)}" if needs_secret() else url


def refusal(settings: Settings) -> Forbidden:
    advice = "To let others in, use `asz token create`"
    if needs_secret():
        _secret(settings.state_dir)  # `asz serve` prints no link, so the file may not exist yet.
        advice = f"Open the link that `asz view` printed, or /?{PARAMETER}= with the text of the file view-secret"
    return Forbidden(f"this server asks for no token, so it serves only the account that started it. {advice}")


@functools.cache
def needs_secret() -> bool:
    """Says whether visitors need the secret, because the system cannot tell which account owns a connection.

    Under WSL the browser runs in Windows, where Linux cannot see it. Some sandboxes list no sockets at all.
    """
    if "microsoft" in platform.release().lower():
        return True
    with socket.create_server(("127.0.0.1", 0)) as server, socket.create_connection(server.getsockname()) as client:
        return not is_own_connection(client.getsockname(), server.getsockname())


@functools.cache
def _secret(state_dir: Path) -> str:
    """Returns the secret, which is kept across restarts so that open pages and scripts keep working."""
    path = state_dir / "view-secret"
    try:
        state_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not path.exists() or not path.stat().st_size:
            with atomic_write(path) as file:
                file.write(secrets.token_urlsafe(32).encode())
        return path.read_text(encoding="ascii").strip()
    except OSError as error:
        raise AszError(f"cannot keep the pages' secret in {path}: {error.strerror}") from None


def _as_listed(end: tuple[Any, ...], version: int) -> str:
    """Formats an address as the socket table does, in 32-bit words in the machine's byte order.

    An IPv6 socket can reach an IPv4 port, so an IPv4 address is mapped for the IPv6 table.
    """
    address = ipaddress.ip_address(end[0])
    packed = (ipaddress.ip_address(f"::ffff:{address}") if address.version < version else address).packed
    words = (int.from_bytes(packed[start : start + 4], sys.byteorder) for start in range(0, len(packed), 4))
    return "".join(f"{word:08X}" for word in words) + f":{end[1]:04X}"
