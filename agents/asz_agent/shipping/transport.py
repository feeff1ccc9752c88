"""What the gRPC and HTTP transports have in common: the collector's address, a call, and its failure."""

import ipaddress
import re
import ssl
from typing import NamedTuple, Protocol
from urllib.parse import urlsplit

from asz_agent.config import SettingsError
from asz_agent.settings import AgentSettings
from asz_agent.sink import Unavailable

_HOST = r"(?:\[[0-9a-f:.]+\]|[\w.-]+)"
_ADDRESS = re.compile(rf"{_HOST}:\d{{1,5}}/?|https?://{_HOST}(?::\d{{1,5}})?(?:/[\w./~%-]*)?", re.IGNORECASE | re.ASCII)


class Address(NamedTuple):
    host: str
    port: int
    uses_tls: bool
    url: str | None  # The web address, for the HTTP transport. None for gRPC.

    def __str__(self) -> str:
        return self.url or (f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}")


class Answer(NamedTuple):
    message: bytes  # The messages of a stream are joined, which Protocol Buffers read as one merged message.
    time_ms: str  # The collector's clock, if it sent it.


class CallFailed(Unavailable):
    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status  # As an HTTP status. None if the collector gave no answer of its own.


class Transport(Protocol):
    def call(self, method: str, request: bytes, seconds: float) -> Answer:
        """Calls a method of proto/asz/v1/ingest.proto, such as "Ingest/Ship". Raises CallFailed."""

    def close(self) -> None:
        """Closes the connection, which also ends a call that is running on another thread."""


def address_of(settings: AgentSettings) -> Address:
    text, wants_tls = settings.collector.strip().rstrip("/"), settings.tls or settings.tls_ca is not None
    try:
        parts = urlsplit(text if "://" in text else f"//{text}")
        if not _ADDRESS.fullmatch(text) or not parts.hostname or parts.port == 0:
            raise ValueError
    except ValueError:
        shown = "" if "@" in text else f", got {settings.collector!r}"
        raise SettingsError(f"collector: expected HOST:PORT for gRPC, or the pages' https:// address{shown}") from None
    if parts.scheme == "http" and wants_tls:
        raise SettingsError(f"collector: {text} has no TLS, although `tls` or `tls_ca` is set; write https://")
    uses_tls = wants_tls or parts.scheme == "https"
    return Address(parts.hostname, parts.port or (443 if uses_tls else 80), uses_tls, text if parts.scheme else None)


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def tls_context(settings: AgentSettings) -> ssl.SSLContext:
    """Trusts the authorities in `tls_ca`, or else those of the system."""
    try:
        context = ssl.create_default_context(cafile=settings.tls_ca)
    except ssl.SSLError:
        raise SettingsError(f"tls_ca: {settings.tls_ca} holds no certificate in PEM format") from None
    except OSError as error:
        raise SettingsError(f"tls_ca: {settings.tls_ca}: {error.strerror}") from None
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # gRPC does not ask for it, and both accept the same certificates.
    return context
