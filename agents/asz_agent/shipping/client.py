"""The collector, reached over gRPC."""

import contextlib
import ipaddress
import os
import re
import ssl
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, cast

import grpc

from asz_agent.config import SettingsError
from asz_agent.settings import AgentSettings
from asz_agent.sink import Unavailable
from asz_proto.ingest_pb2 import (
    AgentStatus,
    FinishRequest,
    FinishResponse,
    Receipt,
    ShipRequest,
    StartRequest,
    StartResponse,
    SyncRequest,
)
from asz_proto.ingest_pb2_grpc import EnrolmentStub, IngestStub
from asz_proto.session_data_pb2 import SessionData, SourceState

_ADDRESS = re.compile(r"(?:(https?)://)?(\[[0-9a-f:.]+\]|[\w.-]+):(\d{1,5})/?", re.IGNORECASE)
_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----")
_DEADLINE_SECONDS = 120
_OPTIONS = (
    # Pings go out only during a call. They end one that a sleep or a change of network has cut off.
    ("grpc.keepalive_time_ms", 30_000),
    ("grpc.keepalive_timeout_ms", 10_000),
    ("grpc.min_reconnect_backoff_ms", 5_000),  # Despite its name, the time allowed for connecting.
    ("grpc.max_receive_message_length", 64 << 20),
    ("grpc.use_local_subchannel_pool", 1),
)
_ADVICE = {
    grpc.StatusCode.UNAUTHENTICATED: "run `asz-agent login`, or set ASZ_TOKEN to a token of scope ingest",
    grpc.StatusCode.PERMISSION_DENIED: "the token needs the scope ingest",
    grpc.StatusCode.UNIMPLEMENTED: "is this the gRPC port of `asz serve`?",
}


class GrpcSink:
    def __init__(self, settings: AgentSettings) -> None:
        address = _ADDRESS.fullmatch(settings.collector.strip())
        if not address or not 0 < int(address[3]) < 65536:
            raise SettingsError(f"collector: expected HOST:PORT such as 127.0.0.1:4317, got {settings.collector!r}")
        self.target = f"{address[2]}:{address[3]}"
        is_local = _is_loopback(address[2].strip("[]"))
        self.uses_tls = uses_tls = settings.tls or settings.tls_ca is not None or (address[1] or "").lower() == "https"
        token = (settings.token or "").strip()
        if not (token.isascii() and token.isprintable()):
            raise SettingsError("token: it holds a character that no token has")
        if token and not (uses_tls or is_local or settings.allow_cleartext_token):
            raise SettingsError(
                f"refusing to send the token to {self.target} in the clear; use --tls or --tls-ca, "
                "or --allow-cleartext-token on a network that you trust"
            )
        self._metadata = (("authorization", f"Bearer {token}"),) if token else ()
        self._credentials = grpc.ssl_channel_credentials(_authorities(settings)) if uses_tls else None
        self._options = (*_OPTIONS, ("grpc.enable_http_proxy", int(not is_local)))
        self._channel: grpc.Channel | None = None
        self._is_closed = False

    def sync(self, host: str) -> Iterator[SourceState]:
        with self._calling() as stub:
            for response in stub.Sync(SyncRequest(host=host), metadata=self._metadata, timeout=_DEADLINE_SECONDS):
                yield from response.sources

    def probe(self, host: str, seconds: float) -> tuple[list[SourceState], int | None]:
        """What `sync` gives, and the collector's time in Unix milliseconds."""
        with self._calling() as stub:
            call = stub.Sync(SyncRequest(host=host), metadata=self._metadata, timeout=seconds)
            states = [state for response in call for state in response.sources]
            time = dict(call.trailing_metadata() or ()).get("asz-time", "")
        return states, int(time) if time.isdecimal() else None

    def ship(self, batches: Sequence[SessionData], status: AgentStatus | None = None) -> Sequence[Receipt]:
        request = ShipRequest(batches=batches, status=status)
        with self._calling() as stub:
            receipts = list(stub.Ship(request, metadata=self._metadata, timeout=_DEADLINE_SECONDS).receipts)
        if len(receipts) != len(batches):
            raise Unavailable(f"{self.target} answered {len(batches)} batches with {len(receipts)} receipts")
        return receipts

    def start_enrolment(self, host: str) -> StartResponse:
        with self._calling(EnrolmentStub) as stub:
            return cast(StartResponse, stub.Start(StartRequest(host=host), timeout=_DEADLINE_SECONDS))

    def finish_enrolment(self, secret: str) -> FinishResponse:
        with self._calling(EnrolmentStub) as stub:
            return cast(FinishResponse, stub.Finish(FinishRequest(secret=secret), timeout=_DEADLINE_SECONDS))

    def close(self) -> None:
        """Ends a call that is under way on another thread."""
        self._is_closed = True
        self._disconnect()

    @contextlib.contextmanager
    def _calling(self, stub: Any = IngestStub) -> Iterator[Any]:
        if self._is_closed:
            raise Unavailable("the agent is stopping")
        self._channel = channel = self._channel or self._connect()
        try:
            yield stub(channel)
        except grpc.RpcError as error:
            # A new channel connects at once, so the agent's own backoff is the only one.
            self._disconnect()
            advice = f"; {_ADVICE[error.code()]}" if error.code() in _ADVICE else ""
            raise Unavailable(f"{self.target}: {error.code().name}: {error.details()}{advice}") from None

    def _connect(self) -> grpc.Channel:
        if self._credentials:
            return grpc.secure_channel(self.target, self._credentials, self._options)
        return grpc.insecure_channel(self.target, self._options)

    def _disconnect(self) -> None:
        channel, self._channel = self._channel, None
        if channel:
            channel.close()


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def _authorities(settings: AgentSettings) -> bytes | None:
    if settings.tls_ca is None:
        return _system_authorities()
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(settings.tls_ca)
        return settings.tls_ca.read_bytes()
    except ssl.SSLError:
        raise SettingsError(f"tls_ca: {settings.tls_ca} holds no certificate in PEM format") from None
    except OSError as error:
        raise SettingsError(f"tls_ca: {settings.tls_ca}: {error.strerror}") from None


def _system_authorities() -> bytes | None:
    """What Python's own connections trust, and gRPC's variable. With none, gRPC takes the list that it brings."""
    paths, found = ssl.get_default_verify_paths(), []
    files = [Path(it) for it in (paths.cafile, os.environ.get("GRPC_DEFAULT_SSL_ROOTS_FILE_PATH")) if it]
    files += Path(paths.capath).glob("*.[0-9]") if paths.capath else ()
    for file in files:
        with contextlib.suppress(OSError):
            found += _CERTIFICATE.findall(file.read_bytes().replace(b"\r", b""))
    if sys.platform == "win32":
        stored = ssl.create_default_context().get_ca_certs(binary_form=True)
        found += [ssl.DER_cert_to_PEM_cert(it).encode() for it in stored]
    return b"\n".join(dict.fromkeys(found)) or None
