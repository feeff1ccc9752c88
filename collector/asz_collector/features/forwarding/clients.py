"""Sends OTLP requests over HTTP or gRPC, and sorts the answers by the specification's rules on failures.

No error repeats what a destination answered, since that may quote a header or a span.
"""

import gzip
import random
import ssl
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from email.utils import parsedate_to_datetime
from http.client import HTTPException, HTTPResponse
from typing import Any, NamedTuple, Protocol
from urllib.error import URLError
from urllib.parse import urlsplit

from google.protobuf.message import DecodeError, Message
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceResponse
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from asz_collector import __version__
from asz_collector.core.errors import AszError
from asz_collector.core.settings import is_loopback
from asz_collector.core.settings.forward import Destination

TIMEOUT_SECONDS = 30
MAX_BACKOFF_SECONDS = 15
MAX_RETRY_AFTER_SECONDS = 3600
MAX_ANSWER_BYTES = 1 << 16

_PROTOBUF = "application/x-protobuf"
_RETRYABLE_STATUSES = (429, 502, 503, 504)
_RETRYABLE_CODES = ("CANCELLED", "DEADLINE_EXCEEDED", "ABORTED", "OUT_OF_RANGE", "UNAVAILABLE", "DATA_LOSS")
_CHECK_KEY, _CHECK_ADDRESS = "check its key in `headers`", "check its `url` and `protocol`"


class Signal(NamedTuple):
    path: str
    method: str
    response: Any


TRACES = Signal("/v1/traces", "/opentelemetry.proto.collector.trace.v1.TraceService/Export", ExportTraceServiceResponse)
METRICS = Signal(
    "/v1/metrics", "/opentelemetry.proto.collector.metrics.v1.MetricsService/Export", ExportMetricsServiceResponse
)


class Unavailable(AszError):
    """Nothing is known to have arrived, and the same request should be sent again."""

    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class Misconfigured(Unavailable):
    """Like `Unavailable`, but a retry helps only once someone has fixed a key, an address or the destination."""


class Refused(AszError):
    """The data itself was refused, so sending it again would not help."""


class Oversized(Refused):
    """The request was too large, and a smaller one may be accepted."""


def retry_delay(error: AszError, failures: int) -> float:
    """Returns the delay that the destination asked for, or else an exponential backoff with jitter."""
    if isinstance(error, Unavailable) and error.retry_after is not None:
        return min(max(error.retry_after, 1), MAX_RETRY_AFTER_SECONDS)
    return min(1 << min(failures - 1, 10), MAX_BACKOFF_SECONDS) * random.uniform(0.5, 1)


class Client(Protocol):
    def send(self, signal: Signal, request: Message) -> int:
        """Returns how many items the destination rejected in a partial success."""


@contextmanager
def connect(destination: Destination) -> Iterator[Client]:
    try:
        headers = destination.headers.resolved()
        client = (_GrpcClient if destination.protocol == "grpc" else _HttpClient)(destination, headers)
    except ValueError as error:
        raise Misconfigured(str(error)) from None
    except OSError as error:
        raise Misconfigured(f"its TLS files cannot be used: {error.strerror}") from None
    try:
        yield client
    finally:
        client.close()


class _HttpClient:
    def __init__(self, destination: Destination, headers: dict[str, str]) -> None:
        self._url = destination.base_url
        self._is_remote = not is_loopback(urlsplit(self._url).hostname or "")
        self._headers = {"user-agent": f"asz/{__version__}"} | headers | {"content-type": _PROTOBUF}
        # It has no handler for redirects, which would take the headers to another address.
        self._opener = urllib.request.OpenerDirector()
        self._opener.add_handler(urllib.request.HTTPHandler())
        if self._url.lower().startswith("https"):
            tls = ssl.create_default_context(cafile=destination.tls_ca)
            if destination.tls_cert:
                tls.load_cert_chain(destination.tls_cert, destination.tls_key, "")
            self._opener.add_handler(urllib.request.HTTPSHandler(context=tls))
        if self._is_remote:
            self._headers["content-encoding"] = "gzip"
            self._opener.add_handler(urllib.request.ProxyHandler())

    def close(self) -> None:
        self._opener.close()

    def send(self, signal: Signal, request: Message) -> int:
        body = gzip.compress(request.SerializeToString(), 1) if self._is_remote else request.SerializeToString()
        try:
            posting = urllib.request.Request(self._url + signal.path, body, self._headers)
            with self._opener.open(posting, timeout=TIMEOUT_SECONDS) as response:
                answer = response.read(MAX_ANSWER_BYTES)
        except (OSError, HTTPException, ValueError) as error:
            raise _connection_failure(error.reason if isinstance(error, URLError) else error) from None
        _check_status(response, answer)
        return _rejected_count(signal, answer)


def _connection_failure(cause: object) -> Unavailable:
    if isinstance(cause, ssl.SSLError):
        return Misconfigured("the TLS handshake failed; check its `url` and `tls_ca`")
    if isinstance(cause, TimeoutError):
        return Unavailable(f"it did not answer within {TIMEOUT_SECONDS} seconds")
    if isinstance(cause, OSError) and cause.strerror:
        return Unavailable(f"it cannot be reached: {cause.strerror.lower()}")
    return Unavailable("it gave no HTTP answer")


def _check_status(response: HTTPResponse, answer: bytes) -> None:
    status, answered = response.status, f"it answered HTTP {response.status}"
    if status in _RETRYABLE_STATUSES:
        raise Unavailable(answered, _retry_after(response.headers.get("Retry-After", "")))
    if status == 413:
        raise Oversized(answered)
    if status in (401, 403, 407):
        raise Misconfigured(f"{answered}; {_CHECK_KEY}")
    # A web page, or a port that wants TLS, can answer 200 or 400 without having looked at the data.
    is_page = response.headers.get_content_type() == "text/html" and answer.strip()
    if status in (200, 400) and (is_page or b"HTTPS" in answer):
        raise Misconfigured(f"{answered}, but not as an OTLP receiver; {_CHECK_ADDRESS}")
    if status in (400, 422):
        raise Refused(answered)
    if status >= 300:
        raise Misconfigured(answered if status >= 500 else f"{answered}; {_CHECK_ADDRESS}")


def _retry_after(value: str) -> float | None:
    try:
        return int(value) if value.isdecimal() else parsedate_to_datetime(value).timestamp() - time.time()
    except ValueError:
        return None


def _rejected_count(signal: Signal, answer: bytes) -> int:
    """Returns how many items were rejected. Some backends answer a success with JSON or with nothing."""
    with suppress(DecodeError):
        stated = signal.response.FromString(answer).partial_success.ListFields()
        return next((max(value, 0) for field, value in stated if field.name.startswith("rejected")), 0)
    return 0


class _GrpcClient:
    def __init__(self, destination: Destination, headers: dict[str, str]) -> None:
        import grpc

        parts, self._headers = urlsplit(destination.base_url), tuple(headers.items())
        if parts.scheme == "https":
            files = (destination.tls_ca, destination.tls_key, destination.tls_cert)
            credentials = grpc.ssl_channel_credentials(*(path.read_bytes() if path else None for path in files))
            self._channel = grpc.secure_channel(parts.netloc, credentials)
        else:
            self._channel = grpc.insecure_channel(parts.netloc)

    def close(self) -> None:
        self._channel.close()

    def send(self, signal: Signal, request: Message) -> int:
        import grpc

        try:
            export: Any = self._channel.unary_unary(signal.method)
            answer = export(request.SerializeToString(), metadata=self._headers, timeout=TIMEOUT_SECONDS)
        except grpc.RpcError as error:
            trailers: Any = error.trailing_metadata() or ()
            raise _grpc_failure(error.code().name, error.details() or "", dict(trailers)) from None
        return _rejected_count(signal, answer)


def _grpc_failure(code: str, details: str, trailers: dict[str, Any]) -> AszError:
    from google.rpc.error_details_pb2 import RetryInfo
    from google.rpc.status_pb2 import Status

    answered, retry = f"it answered gRPC {code}", RetryInfo()
    with suppress(DecodeError):
        if any(it.Unpack(retry) for it in Status.FromString(trailers.get("grpc-status-details-bin", b"")).details):
            return Unavailable(answered, retry.retry_delay.ToMilliseconds() / 1000)
    if code in _RETRYABLE_CODES:
        return Unavailable(f"it is unavailable (gRPC {code})")
    # The same code also stands for a quota that has run out, which is no fault of the data.
    if code == "RESOURCE_EXHAUSTED" and "large" in details:
        return Oversized(answered)
    if code == "INVALID_ARGUMENT":
        return Refused(answered)
    advice = _CHECK_KEY if code in ("UNAUTHENTICATED", "PERMISSION_DENIED") else _CHECK_ADDRESS
    return Misconfigured(f"{answered}; {advice}" if code != "RESOURCE_EXHAUSTED" else answered)
