"""Asks a team's collector, with the rights of a token."""

import http.client
import urllib.error
import urllib.request
from urllib.parse import urlencode, urlsplit

import msgspec

from asz_collector.core.errors import AszError, BadRequest
from asz_collector.core.settings import is_loopback
from asz_collector.queries.view import Json

TIMEOUT_SECONDS = 60


class Collector:
    def __init__(self, url: str, token: str | None, allow_cleartext_token: bool) -> None:
        try:
            parts = urlsplit(url.strip())
        except ValueError:
            parts = urlsplit("")
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.username or parts.query:
            raise BadRequest(
                "--url: expected the address of the collector's pages, such as https://asz.example.com:8787"
            )
        if token and parts.scheme == "http" and not is_loopback(parts.hostname) and not allow_cleartext_token:
            raise BadRequest("--url: the token would travel in the clear; use https, or set allow_cleartext_token")
        self.url, self._token = parts.geturl().rstrip("/"), token and token.strip()

    def __call__(self, path: str, query: list[tuple[str, str]]) -> Json:
        request = urllib.request.Request(f"{self.url}{path}?{urlencode(query, errors='replace')}")
        if self._token:
            request.add_unredirected_header("Authorization", f"Bearer {self._token}")
        try:
            try:
                with urllib.request.urlopen(request, timeout=TIMEOUT_SECONDS) as response:
                    return msgspec.json.decode(response.read(), type=Json)
            except urllib.error.HTTPError as refusal:
                with refusal:
                    raise AszError(str(msgspec.json.decode(refusal.read(), type=Json).get("error"))) from None
        except (OSError, http.client.HTTPException) as error:
            raise AszError(f"cannot reach {self.url}: {getattr(error, 'reason', error)}") from None
        except msgspec.DecodeError:
            raise AszError(f"{self.url} does not answer as asz does") from None
