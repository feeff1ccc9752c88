"""Guards against DNS rebinding, by which a page from elsewhere could read a server on loopback."""

import ipaddress
from collections.abc import Sequence
from urllib.parse import urlsplit

from asz_collector.core.errors import Forbidden
from asz_collector.core.settings import Address, is_loopback


def check_host(header: str, listener: Address, allowed: Sequence[str]) -> None:
    """Refuses a Host header that this server should not answer to.

    Beyond loopback every caller needs a token, so any name is accepted there unless `allowed` lists some. So is any IP
    address, which Prometheus and load balancers send, because only a name can be rebound.
    """
    try:
        name = (urlsplit(f"//{header}").hostname or "").removesuffix(".")
    except ValueError:
        name = ""
    is_open = not listener.is_loopback and (not allowed or _is_address(name))
    if not (is_open or is_loopback(name) or name in map(str.lower, allowed)):
        raise Forbidden("this server does not answer to that host name; add it to allowed_hosts")


def _is_address(name: str) -> bool:
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return False
    return True
