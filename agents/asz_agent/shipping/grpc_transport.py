"""Calls the collector over gRPC."""

import contextlib
import os
import re
import ssl
import sys
from pathlib import Path

import grpc

from asz_agent.settings import AgentSettings
from asz_agent.shipping.transport import Address, Answer, CallFailed, is_loopback, tls_context

_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----")
_OPTIONS = (
    # Pings go out only during a call. They end one that a sleep or a change of network has cut off.
    ("grpc.keepalive_time_ms", 30_000),
    ("grpc.keepalive_timeout_ms", 10_000),
    ("grpc.min_reconnect_backoff_ms", 5_000),  # Despite its name, the time allowed for connecting.
    ("grpc.max_receive_message_length", 64 << 20),
    ("grpc.use_local_subchannel_pool", 1),
)
_STATUSES = {
    grpc.StatusCode.UNAUTHENTICATED: 401,
    grpc.StatusCode.PERMISSION_DENIED: 403,
    grpc.StatusCode.NOT_FOUND: 404,
    grpc.StatusCode.RESOURCE_EXHAUSTED: 413,
}


class GrpcTransport:
    def __init__(self, address: Address, headers: dict[str, str], settings: AgentSettings) -> None:
        self._target, self._metadata = str(address), tuple(headers.items())
        self._credentials = grpc.ssl_channel_credentials(_authorities(settings)) if address.uses_tls else None
        self._options = (*_OPTIONS, ("grpc.enable_http_proxy", int(not is_loopback(address.host))))
        self._channel: grpc.Channel | None = None

    def call(self, method: str, request: bytes, seconds: float) -> Answer:
        self._channel = channel = self._channel or self._connect()
        try:
            # On the wire, a single response is a stream of one.
            stub: grpc.UnaryStreamMultiCallable[bytes, bytes] = channel.unary_stream(f"/asz.v1.{method}")
            call = stub(request, metadata=self._metadata, timeout=seconds)
            message = b"".join(call)
            return Answer(message, str(dict(call.trailing_metadata() or ()).get("asz-time", "")))
        except grpc.RpcError as error:
            # A new channel connects at once, so the agent's own back-off is the only one.
            self.close()
            is_other_service = error.code() is grpc.StatusCode.UNIMPLEMENTED
            advice = "; is this the gRPC port of `asz serve`?" if is_other_service else ""
            raise CallFailed(f"{error.code().name}: {error.details()}{advice}", _STATUSES.get(error.code())) from None

    def close(self) -> None:
        channel, self._channel = self._channel, None
        if channel:
            channel.close()

    def _connect(self) -> grpc.Channel:
        if self._credentials:
            return grpc.secure_channel(self._target, self._credentials, self._options)
        return grpc.insecure_channel(self._target, self._options)


def _authorities(settings: AgentSettings) -> bytes | None:
    if settings.tls_ca is None:
        return _system_authorities()
    tls_context(settings)  # This call explains what is wrong with the file, which gRPC would not.
    return settings.tls_ca.read_bytes()


def _system_authorities() -> bytes | None:
    """Returns what Python trusts, plus the file in gRPC's variable. With None, gRPC uses its built-in list."""
    paths, found = ssl.get_default_verify_paths(), []
    files = [Path(it) for it in (paths.cafile, os.environ.get("GRPC_DEFAULT_SSL_ROOTS_FILE_PATH")) if it]
    if paths.capath:
        files += Path(paths.capath).glob("*.[0-9]")
    for file in files:
        with contextlib.suppress(OSError):
            found += _CERTIFICATE.findall(file.read_bytes().replace(b"\r", b""))
    if sys.platform == "win32":
        stored = ssl.create_default_context().get_ca_certs(binary_form=True)
        found += [ssl.DER_cert_to_PEM_cert(it).encode() for it in stored]
    return b"\n".join(dict.fromkeys(found)) or None
