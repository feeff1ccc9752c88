"""Checks the connection to the collector: reachability, TLS, the token, and whether the two clocks agree."""

import contextlib
import socket
import ssl
import time
from collections.abc import Generator, Sequence

from asz_agent.config import SettingsError
from asz_agent.doctor.report import Result, note, ok, problem
from asz_agent.settings import AgentSettings
from asz_agent.shipping.client import Client
from asz_agent.shipping.http_transport import proxy_for
from asz_agent.shipping.transport import Address, CallFailed, tls_context
from asz_proto.session_data_pb2 import SourceState

_SECONDS = 5
_CLOCK_TOLERANCE_SECONDS = 60
_RENEW_DAYS = 14
_TOKEN_ADVICE = "run `asz-agent login COLLECTOR`, or set ASZ_TOKEN to a token of scope ingest"


def reach(settings: AgentSettings) -> Generator[Result, None, Sequence[SourceState] | None]:
    """Yields the checks of the connection, and returns the collector's list of this machine's sources if it answers."""
    try:
        with contextlib.closing(Client(settings)) as sink:
            states, collector_ms = sink.probe(settings.host, 2 * _SECONDS)
    except SettingsError as error:
        yield problem("collector", str(error), "correct the setting")
        return None
    except CallFailed as error:
        yield _diagnosis(settings, sink.address, error)
        return None
    yield ok("collector", f"{sink.address} answers, and knows this machine as {settings.host}")
    yield ok("token", "accepted" if settings.token else "none is set, and the collector asks for none")
    yield _certificate(settings, sink.address) if sink.address.uses_tls else ok("tls", "not used")
    if collector_ms is None:
        yield note("clock", "the collector is too old to tell its time")
    elif abs(ahead := time.time() - collector_ms / 1000) > _CLOCK_TOLERANCE_SECONDS:
        text = f"this machine is {abs(ahead):,.0f} s {'ahead of' if ahead > 0 else 'behind'} the collector"
        yield problem("clock", text, "synchronise both clocks with NTP; this machine's clock dates its sessions")
    else:
        yield ok("clock", "this machine's clock agrees with the collector's")
    return states


def _diagnosis(settings: AgentSettings, address: Address, failure: CallFailed) -> Result:
    """Tries each step of connecting to find the one that fails, because gRPC reports them all as UNAVAILABLE."""
    if failure.status in (401, 403):
        said = str(failure).partition(";")[0].split(": ", 2)[-1]
        return problem("token", f"{address} answers, and refuses this machine: {said}", _TOKEN_ADVICE)
    if address.url and proxy_for(address):
        return problem("collector", str(failure), "check `collector`, and the proxy in HTTPS_PROXY or HTTP_PROXY")
    unexplained = problem("collector", str(failure), "check that `asz serve` listens there, and read its log")
    try:
        connection = socket.create_connection((address.host, address.port), _SECONDS)
    except OSError as error:
        advice = "start `asz serve` there, or correct `collector`; a firewall or a proxy may also be in the way"
        return problem("collector", f"cannot connect to {address}: {error.strerror or 'no answer'}", advice)
    try:
        with connection:
            _handshake(settings, address, connection)
    except ssl.SSLCertVerificationError as error:
        if address.uses_tls:
            advice = "set `tls_ca` to the authority that signed it, use a name that it is for, or have it renewed"
            return problem("tls", f"the collector's certificate is not trusted: {error.verify_message}", advice)
    except OSError:
        advice = f"{'write http://' if address.url else 'unset `tls` and `tls_ca`'}, or correct the port"
        return problem("tls", f"{address} does not speak TLS", advice) if address.uses_tls else unexplained
    advice = "write https://" if address.url else "set `tls: true`, or `tls_ca`"
    return unexplained if address.uses_tls else problem("tls", f"{address} speaks TLS, and the agent does not", advice)


def _certificate(settings: AgentSettings, address: Address) -> Result:
    """Checks when the certificate expires. Behind a proxy it cannot be inspected, although the agent connects."""
    try:
        with socket.create_connection((address.host, address.port), _SECONDS) as connection:
            days = int((_handshake(settings, address, connection) - time.time()) / 86_400)
    except OSError:
        return ok("tls", "the collector's certificate is trusted")
    text = f"the collector's certificate is trusted, for {days:,} more days"
    return ok("tls", text) if days > _RENEW_DAYS else note("tls", text, "have it renewed")


def _handshake(settings: AgentSettings, address: Address, connection: socket.socket) -> float:
    """Makes a TLS handshake, and returns the Unix time at which the certificate expires."""
    context = tls_context(settings)
    context.set_alpn_protocols(["http/1.1" if address.url else "h2"])
    with context.wrap_socket(connection, server_hostname=address.host) as secured:
        return ssl.cert_time_to_seconds(str((secured.getpeercert() or {})["notAfter"]))
