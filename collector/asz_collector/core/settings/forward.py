"""The destinations of the setting `forward`. docs/forwarding.md explains them."""

import os
import re
from pathlib import Path
from typing import Any, Literal
from urllib.parse import urlsplit

from msgspec import Struct, field

_HEADER_NAME = re.compile(r"[A-Za-z0-9_.-]+")
_VARIABLE = re.compile(r"\$\{(\w+)\}")


class Headers:
    """A destination's HTTP headers. They hold keys, so no message or repr repeats a value."""

    def __init__(self, values: dict[str, str] | None = None) -> None:
        self._values = values or {}

    @classmethod
    def parse(cls, given: object) -> "Headers":
        if not isinstance(given, dict) or not all(_HEADER_NAME.fullmatch(str(name)) for name in given):
            raise ValueError("expected header names with their values, such as {authorization: 'Bearer ${API_KEY}'}")
        return cls({str(name).lower(): str(value) for name, value in given.items()})

    def resolved(self) -> dict[str, str]:
        """Replaces each `${NAME}` by that environment variable. Raises ValueError if a value cannot be sent."""
        headers = {}
        for name, value in self._values.items():
            if unset := [variable for variable in _VARIABLE.findall(value) if not os.environ.get(variable)]:
                raise ValueError(f"the header {name} needs the environment variable {unset[0]}")
            headers[name] = _VARIABLE.sub(lambda found: os.environ[found[1]], value).strip()
            if not (headers[name].isascii() and headers[name].isprintable()):
                raise ValueError(f"the header {name} may hold only printable ASCII")
        return headers

    def __or__(self, other: "Headers") -> "Headers":
        return Headers(self._values | other._values)

    def __repr__(self) -> str:
        return f"Headers({', '.join(self._values)})"


class Destination(Struct, frozen=True, forbid_unknown_fields=True):
    url: str
    name: str | None = None  # Progress is stored under this name, or under the URL if it is not set.
    protocol: Literal["http", "grpc"] = "http"
    headers: Headers = field(default_factory=Headers)
    tls_ca: Path | None = None
    tls_cert: Path | None = None
    tls_key: Path | None = None
    content: bool = False
    traces: bool = True
    metrics: bool = False
    filters: dict[str, Any] = {}

    def __post_init__(self) -> None:
        try:
            parts = urlsplit(self.url.strip())
            is_address = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            is_address = False
        if not is_address:
            raise ValueError("url: expected an address such as https://otel.example.com:4318")
        if parts.username or parts.password or parts.query or parts.fragment:
            raise ValueError("url: it may hold no password or query, since logs show it; put keys into `headers`")
        if (self.tls_cert is None) != (self.tls_key is None):
            raise ValueError("tls_cert and tls_key go together: set both or neither")
        if (self.tls_ca or self.tls_cert) and parts.scheme != "https":
            raise ValueError("tls_ca and tls_cert need a url that begins with https://")

    @property
    def base_url(self) -> str:
        """The URL without the path for traces, which some backends' manuals include."""
        return self.url.strip().rstrip("/").removesuffix("/v1/traces")

    @property
    def label(self) -> str:
        return self.name or self.base_url
