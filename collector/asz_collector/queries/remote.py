"""Asks a team's collector over HTTP, with the rights of a token."""

import contextlib
import http.client
import ssl
import urllib.error
import urllib.request
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import quote, urlencode, urlsplit

import msgspec

from asz_collector import __version__
from asz_collector.core.errors import AszError, BadRequest, error_with_status
from asz_collector.core.settings import Settings, is_loopback
from asz_collector.queries import logins
from asz_collector.queries.client import Client
from asz_collector.queries.declarations import Download, Question
from asz_collector.queries.logins import Login
from asz_collector.queries.parameters import local_zone
from asz_collector.queries.types import Json

VERSION_HEADER = "Asz-Version"
TIMEOUT_SECONDS = 120
_PIECE_BYTES = 1 << 16


def collector_address(url: str) -> str:
    """Returns a collector's web address in its canonical form."""
    with contextlib.suppress(ValueError):
        parts = urlsplit(url.strip())
        if (
            parts.scheme in ("http", "https")
            and parts.hostname
            and parts.port != 0
            and not (parts.username or parts.query)
        ):
            return f"{parts.scheme}://{parts.netloc.lower()}{parts.path.rstrip('/')}"
    raise BadRequest("--url: expected the collector's web address, such as https://asz.example.com:8787")


def check_transport(site: str, settings: Settings) -> None:
    """Refuses an address to which a token would travel unencrypted."""
    parts = urlsplit(site)
    if parts.scheme == "http" and not is_loopback(parts.hostname or "") and not settings.allow_cleartext_token:
        raise BadRequest(f"--url: the token would travel unencrypted to {parts.hostname}; use https")


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """Refuses redirects, so that a token goes only to the address that the person gave."""

    def redirect_request(self, *_: Any, **__: Any) -> None:
        return None


class RemoteClient(Client):
    is_remote = True

    def __init__(self, settings: Settings, login: Login | None = None) -> None:
        """Connects to the collector of `login`, or else the one at `url`.

        A stored login for it takes precedence over `token`.
        """
        super().__init__(settings)
        self.site = login.url if login else collector_address(settings.url or "")
        login = login or logins.find(settings, self.site)
        self.name = f"the collector at {self.site}"
        parts = urlsplit(self.site)
        is_local = is_loopback(parts.hostname or "")
        self._token = login.token if login else (settings.token or "").strip()
        if self._token:
            check_transport(self.site, settings)
        # A proxy must not see a token that is sent to loopback without TLS.
        handlers = [_NoRedirects(), urllib.request.ProxyHandler({} if is_local else None)]
        if parts.scheme == "https":
            authorities = settings.tls_ca or (login.tls_ca if login else None)
            handlers.append(urllib.request.HTTPSHandler(context=ssl.create_default_context(cafile=authorities)))
        self._opener = urllib.request.build_opener(*handlers)

    def _answer(self, question: Question[Any], arguments: Mapping[str, Any]) -> Any:
        question.check(arguments)
        values = dict(arguments)
        if (zone := question.parameters.get("tz")) and not (values.get("tz") or zone.default):
            values["tz"] = local_zone()  # Days are counted in the time zone of the person who asks.
        path = str(question.path).format_map({name: quote(str(values.pop(name)), safe="") for name in question.in_path})
        if question.has_body:
            response = self._send(question.method, path, msgspec.json.encode(values))
        else:
            response = self._send(question.method, f"{path}?{urlencode(values, doseq=True)}")
        return self._result(response)

    def post(self, path: str, **fields: str) -> Any:
        """Calls a route that is not a question, such as those for logging in."""
        return self._result(self._send("POST", path, msgspec.json.encode(fields)))

    def _result(self, response: Any) -> Any:
        version = self._version_of(response)
        if response.status == 200 and (name := response.headers.get_filename()):
            return Download(response.headers.get_content_type(), name, self._pieces(response))
        answer = self._json(response)
        if response.status == 200:
            return answer
        message = str(answer.pop("error", response.reason))
        if response.status == 401:
            message += f"; run `asz login {self.site}`, or set ASZ_TOKEN"
        elif version != __version__:
            message += f" ({_versions(version)})"
        raise error_with_status(response.status, message, answer)

    def _send(self, method: str, target: str, body: bytes | None = None) -> Any:
        headers = {"Authorization": f"Bearer {self._token}"} if self._token else {}
        request = urllib.request.Request(self.site + target, body, headers, method=method)
        request.add_header("Content-Type", "application/json")
        with self._reaching():
            try:
                return self.closing.enter_context(self._opener.open(request, timeout=TIMEOUT_SECONDS))
            except urllib.error.HTTPError as refusal:
                return self.closing.enter_context(refusal)

    def _version_of(self, response: Any) -> str:
        if 300 <= response.status < 400:
            raise AszError(
                f"{self.site} redirects to {response.headers.get('Location')}; give the collector's own address"
            )
        if version := response.headers.get(VERSION_HEADER):
            warning = f"The versions differ: {_versions(version)}. Upgrade the older one if an answer looks wrong."
            if version.split(".")[:2] != __version__.split(".")[:2] and warning not in self.warnings:
                self.warnings.append(warning)
            return str(version)
        # A collector before 0.3.0 ignores a filter that it does not know, so its answers cannot be trusted.
        status = self._json(self._send("GET", "/api/status"))
        if "pending" not in status:
            raise AszError(f"{self.site} refused the request: {status.get('error', 'it is not an asz collector')}")
        raise AszError(f"{_versions(status.get('version', '0.1.0'))}; upgrade the older one")

    def _json(self, response: Any) -> Json:
        with self._reaching(), response:
            body = response.read()
        try:
            return msgspec.json.decode(body, type=Json)
        except (msgspec.DecodeError, UnicodeError):
            raise AszError(
                f"{self.site} gave HTTP status {response.status}, and does not answer like an asz collector"
            ) from None

    def _pieces(self, response: Any) -> Iterator[bytes]:
        with self._reaching():
            while piece := response.read(_PIECE_BYTES):
                yield piece

    @contextlib.contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except http.client.IncompleteRead:
            raise AszError(f"the answer of {self.site} was cut short") from None
        except (OSError, http.client.HTTPException) as error:
            raise AszError(f"cannot reach {self.site}: {getattr(error, 'reason', error)}") from None
        except ValueError:  # Its message would quote the token.
            raise BadRequest(
                "the token or the collector's address holds a character that HTTP does not allow"
            ) from None


def _versions(theirs: object) -> str:
    return f"the collector runs asz {theirs}, and this is asz {__version__}"
