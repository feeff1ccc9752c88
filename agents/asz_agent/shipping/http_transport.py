"""Calls the collector over HTTP/1.1, at the address of its pages and through a proxy if one is set.

It uses http.client, which keeps a connection open, follows no redirect with the token, and loads quickly.
"""

import base64
import contextlib
import http.client
import socket
import urllib.request
from ssl import SSLEOFError
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

import msgspec

from asz_agent.config import SettingsError
from asz_agent.settings import AgentSettings
from asz_agent.shipping.transport import Address, Answer, CallFailed, is_loopback, tls_context

PATH = "/ingest/v1"
PROTOBUF = "application/x-protobuf"

_CONNECT_SECONDS = 10
_WRONG_ADDRESS = "is this the address of the pages of `asz serve`? Write a gRPC address as HOST:PORT, with no scheme"


class Proxy(NamedTuple):
    host: str
    port: int
    headers: dict[str, str]


class _Refusal(msgspec.Struct):
    error: str


class HttpTransport:
    def __init__(self, address: Address, headers: dict[str, str], settings: AgentSettings) -> None:
        self._address, self._proxy = address, proxy_for(address)
        self._tls = tls_context(settings) if address.uses_tls else None
        self._headers, self._base = headers | {"content-type": PROTOBUF}, urlsplit(str(address)).path
        if self._proxy and not self._tls:  # Without TLS there is no tunnel: the proxy is asked for the whole URL.
            self._headers, self._base = self._headers | self._proxy.headers, str(address)
        self._connection: http.client.HTTPConnection | None = None

    def call(self, method: str, request: bytes, seconds: float) -> Answer:
        try:
            response = self._post(f"{self._base}{PATH}/{method}", request, seconds)
            body = response.read()
        except (OSError, http.client.HTTPException) as error:
            self.close()
            raise CallFailed(self._explain(error)) from None
        # A proxy's sign-in page can come with status 200, and must not pass for an acknowledgement.
        if response.status == 200 and response.headers.get_content_type() == PROTOBUF:
            return Answer(body, response.headers.get("asz-time", ""))
        self.close()
        reason = response.reason
        with contextlib.suppress(msgspec.DecodeError):
            reason = msgspec.json.decode(body, type=_Refusal).error
        if "asz-time" in response.headers:  # Only the collector's own handler of these calls sets it.
            raise CallFailed(f"HTTP {response.status}: {reason}", response.status)
        advice = f"; {_WRONG_ADDRESS}" if response.status < 400 or response.status in (404, 405) else ""
        raise CallFailed(f"HTTP {response.status}: {reason}{self._route}{advice}")

    def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection:
            if sock := connection.sock:
                with contextlib.suppress(OSError):
                    sock.shutdown(socket.SHUT_RDWR)
            connection.close()

    def _post(self, target: str, body: bytes, seconds: float) -> http.client.HTTPResponse:
        if (kept := self._connection) and kept.sock:
            # The other side may have closed an idle connection. Sending anything twice is harmless.
            with contextlib.suppress(ConnectionError, http.client.BadStatusLine, SSLEOFError):
                return self._send(kept, target, body, seconds)
            if self._connection is None:
                raise ConnectionAbortedError
        self.close()
        self._connection = connection = self._new_connection(min(seconds, _CONNECT_SECONDS))
        connection.connect()
        return self._send(connection, target, body, seconds)

    def _send(
        self, connection: http.client.HTTPConnection, target: str, body: bytes, seconds: float
    ) -> http.client.HTTPResponse:
        if sock := connection.sock:
            sock.settimeout(seconds)
        # A collector that refuses a request may answer and hang up before all of it is sent.
        with contextlib.suppress(BrokenPipeError, ConnectionResetError):
            connection.request("POST", target, body, self._headers)
        return connection.getresponse()

    def _new_connection(self, seconds: float) -> http.client.HTTPConnection:
        peer = self._proxy or self._address
        if not self._tls:
            return http.client.HTTPConnection(peer.host, peer.port, timeout=seconds)
        connection = http.client.HTTPSConnection(peer.host, peer.port, timeout=seconds, context=self._tls)
        if self._proxy:
            connection.set_tunnel(self._address.host, self._address.port, self._proxy.headers)
        return connection

    @property
    def _route(self) -> str:
        return f" (through the proxy {self._proxy.host}:{self._proxy.port})" if self._proxy else ""

    def _explain(self, error: OSError | http.client.HTTPException) -> str:
        if isinstance(error, http.client.BadStatusLine):
            return f"no answer in HTTP/1.1{self._route}; {_WRONG_ADDRESS}"
        return f"{getattr(error, 'strerror', None) or str(error) or type(error).__name__}{self._route}"


def proxy_for(address: Address) -> Proxy | None:
    """Follows HTTPS_PROXY, HTTP_PROXY and NO_PROXY. Calls to this machine never go to a proxy on another one."""
    scheme = "https" if address.uses_tls else "http"
    text = urllib.request.getproxies().get(scheme)
    if not text or urllib.request.proxy_bypass(urlsplit(str(address)).netloc):
        return None
    try:
        parts = urlsplit(text if "://" in text else f"http://{text}")
        if is_loopback(address.host) and not is_loopback(parts.hostname or ""):
            return None
        if parts.scheme != "http" or not parts.hostname:
            raise ValueError
        port = parts.port or 80
    except ValueError:
        variable = f"{scheme.upper()}_PROXY"
        raise SettingsError(f"{variable}: expected http://HOST:PORT, or http://USER:PASSWORD@HOST:PORT") from None
    credentials = base64.b64encode(unquote(f"{parts.username}:{parts.password or ''}").encode()).decode()
    return Proxy(parts.hostname, port, {"proxy-authorization": f"Basic {credentials}"} if parts.username else {})
