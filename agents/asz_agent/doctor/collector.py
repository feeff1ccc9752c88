"""The way to the collector: its reach, TLS, the token, and whether the two clocks agree."""

import contextlib
import socket
import ssl
import time
from collections.abc import Generator, Iterator

from asz_agent.config import SettingsError
from asz_agent.doctor.report import Result, note, ok, problem
from asz_agent.settings import AgentSettings
from asz_agent.shipping.client import GrpcSink
from asz_agent.sink import Unavailable
from asz_proto.session_data_pb2 import SourceState

_SECONDS = 5
_CLOCK_TOLERANCE_SECONDS = 60
_RENEW_DAYS = 14
_TOKEN_ADVICE = "run `asz-agent login COLLECTOR`, or set ASZ_TOKEN to a token of scope ingest"


def reach(settings: AgentSettings) -> Generator[Result, None, list[SourceState] | None]:
    """Returns what the collector holds of this machine, if it answers."""
    try:
        with contextlib.closing(GrpcSink(settings)) as sink:
            states, their_ms = sink.probe(settings.host, 2 * _SECONDS)
    except SettingsError as error:
        yield problem("collector", str(error), "correct the setting")
        return None
    except Unavailable as error:
        yield _diagnosis(settings, sink, str(error))
        return None
    yield ok("collector", f"{sink.target} answers, and knows this machine as {settings.host}")
    yield ok("token", "accepted" if settings.token else "none is set, and the collector asks for none")
    yield from _certificate(settings, sink) if sink.uses_tls else [ok("tls", "not used")]
    if their_ms is None:
        yield note("clock", "the collector is too old to tell its time")
    elif abs(ahead := time.time() - their_ms / 1000) > _CLOCK_TOLERANCE_SECONDS:
        text = f"this machine is {abs(ahead):,.0f} s {'ahead of' if ahead > 0 else 'behind'} the collector"
        yield problem("clock", text, "have both set their clocks from the network; sessions are dated by this one")
    else:
        yield ok("clock", "it agrees with the collector's")
    return states


def _diagnosis(settings: AgentSettings, sink: GrpcSink, failure: str) -> Result:
    """gRPC reports all that goes wrong while connecting as UNAVAILABLE, so the steps are tried one by one."""
    if "UNAUTHENTICATED" in failure or "PERMISSION_DENIED" in failure:
        said = failure.partition(";")[0].split(": ", 2)[-1]
        return problem("token", f"{sink.target} answers, and refuses this machine: {said}", _TOKEN_ADVICE)
    try:
        connection = socket.create_connection(_address(sink), _SECONDS)
    except OSError as error:
        advice = "start `asz serve` there, or correct `collector`; a firewall or a proxy may also be in the way"
        return problem("collector", f"cannot connect to {sink.target}: {error.strerror or 'no answer'}", advice)
    try:
        with connection:
            _handshake(settings, sink, connection)
    except ssl.SSLCertVerificationError as error:
        if sink.uses_tls:
            advice = "set `tls_ca` to the authority that signed it, use a name that it is for, or have it renewed"
            return problem("tls", f"the collector's certificate is not trusted: {error.verify_message}", advice)
    except OSError:
        if sink.uses_tls:
            return problem("tls", f"{sink.target} does not speak TLS", "unset `tls` and `tls_ca`, or correct the port")
        return problem("collector", failure, "check that this is the gRPC port of `asz serve`, and read its log")
    if not sink.uses_tls:
        return problem("tls", f"{sink.target} speaks TLS, and the agent does not", "set `tls: true`, or `tls_ca`")
    return problem("collector", failure, "check that this is the gRPC port of `asz serve`, and read its log")


def _certificate(settings: AgentSettings, sink: GrpcSink) -> Iterator[Result]:
    """Through a proxy it cannot be seen, though the agent connects."""
    try:
        with socket.create_connection(_address(sink), _SECONDS) as connection:
            days = int((_handshake(settings, sink, connection) - time.time()) / 86_400)
    except OSError:
        yield ok("tls", "the collector's certificate is trusted")
        return
    text = f"the collector's certificate is trusted, for {days:,} more days"
    yield ok("tls", text) if days > _RENEW_DAYS else note("tls", text, "have it renewed")


def _handshake(settings: AgentSettings, sink: GrpcSink, connection: socket.socket) -> float:
    """Returns when the certificate expires."""
    context = ssl.create_default_context(cafile=settings.tls_ca)
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # gRPC does not ask for it.
    context.set_alpn_protocols(["h2"])
    with context.wrap_socket(connection, server_hostname=_address(sink)[0]) as secured:
        return ssl.cert_time_to_seconds(str((secured.getpeercert() or {})["notAfter"]))


def _address(sink: GrpcSink) -> tuple[str, int]:
    host, _, port = sink.target.rpartition(":")
    return host.strip("[]"), int(port)
