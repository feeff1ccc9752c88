"""Guards against DNS rebinding, by which a page from elsewhere could read a server on loopback."""

from collections.abc import Sequence
from urllib.parse import urlsplit

from asz_collector.core.errors import Forbidden
from asz_collector.core.settings import Address, is_loopback


def check_host(header: str, listener: Address, allowed: Sequence[str]) -> None:
    """Beyond loopback every caller needs a token, so there any name will do unless `allowed` lists some."""
    try:
        name = (urlsplit(f"//{header}").hostname or "").removesuffix(".")
    except ValueError:
        name = ""
    if not (is_loopback(name) or name in map(str.lower, allowed) or not (listener.is_loopback or allowed)):
        raise Forbidden("this server does not answer to that host name; add it to allowed_hosts")
