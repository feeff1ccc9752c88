"""The gRPC listener: Session Data, OTLP and health on one port."""

import base64
import functools
import re

import grpc
from grpc_health.v1 import health, health_pb2_grpc

from asz_agent.logs import log
from asz_collector.core.errors import AszError, TooLarge
from asz_collector.receivers import otlp
from asz_collector.receivers.intake import Intake
from asz_collector.receivers.session_data_grpc import AgentServices, Context, admit
from asz_collector.receivers.statuses import aborting
from asz_proto.ingest_pb2_grpc import add_EnrolmentServicer_to_server

_KEY_ADVICE = "use a certificate with an RSA, P-256 or P-384 key"

# HTTPS can use these keys and gRPC cannot. The bytes are how such a public key begins in DER.
_UNUSABLE = {
    "Ed25519": bytes.fromhex("302a300506032b6570"),
    "Ed448": bytes.fromhex("3043300506032b6571"),
    "P-521": bytes.fromhex("06072a8648ce3d020106052b81040023"),
}
_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----(.*?)-----END", re.DOTALL)


class GrpcListener:
    def __init__(self, intake: Intake) -> None:
        self._settings = settings = intake.settings
        options = (
            ("grpc.so_reuseport", 0),  # Otherwise a second collector would silently share the port.
            ("grpc.max_receive_message_length", settings.max_request_mib << 20),
            ("grpc.http2.min_ping_interval_without_data_ms", 10_000),
            ("grpc.keepalive_permit_without_calls", 1),
        )
        self._server = grpc.aio.server(options=options)
        self.health = health.aio.HealthServicer()
        health_pb2_grpc.add_HealthServicer_to_server(self.health, self._server)
        for_agents = AgentServices(intake)
        self._server.add_generic_rpc_handlers([for_agents.ingest_handler()])
        add_EnrolmentServicer_to_server(for_agents, self._server)
        for signal in otlp.SIGNALS:
            handler: grpc.RpcMethodHandler[bytes, bytes] = grpc.stream_unary_rpc_method_handler(
                functools.partial(_export, intake, signal)
            )
            self._server.add_generic_rpc_handlers(
                [grpc.method_handlers_generic_handler(signal.service, {"Export": handler})]
            )

    async def start(self) -> int:
        """Starts listening, and returns the port."""
        address, cert, key = self._settings.grpc, self._settings.tls_cert, self._settings.tls_key
        try:
            if cert and key:
                if kind := _unusable_key(cert.read_bytes()):
                    log.error(f"every agent and gRPC exporter will fail on the {kind} key; {_KEY_ADVICE}")
                credentials = grpc.ssl_server_credentials([(key.read_bytes(), cert.read_bytes())])
                port = self._server.add_secure_port(str(address), credentials)
            else:
                port = self._server.add_insecure_port(str(address))
        except RuntimeError:
            raise AszError(
                f"cannot listen on {address}: it is in use or not on this machine; choose another with --grpc"
                + (f". If it is free, {_KEY_ADVICE}" if cert else "")
            ) from None
        await self._server.start()
        return port

    async def stop(self, grace_seconds: float) -> None:
        await self.health.enter_graceful_shutdown()
        await self._server.stop(grace_seconds)


async def _export(intake: Intake, signal: otlp.Signal, _: object, context: Context) -> bytes:
    """Handles an export as raw bytes, so that an undecodable message gets INVALID_ARGUMENT and not INTERNAL.

    It reads a stream of one message, because gRPC calls no unary handler for a message that is too large.
    """
    async with aborting(context, intake.metrics):
        caller = await admit(intake, context)
        data = await context.read()
        if not isinstance(data, bytes):
            # gRPC has answered already, and does not say why.
            raise TooLarge(
                f"a request was over the {intake.settings.max_request_mib} MiB of max_request_mib, or was cut short;"
                " lower the sender's OTEL_BSP_MAX_EXPORT_BATCH_SIZE"
            )
        with intake.lander.reserve() as take:
            take(len(data))
            response = await otlp.export(intake, signal, caller, len(data), lambda: signal.parse(data), take)
    return response.SerializeToString()


def _unusable_key(chain: bytes) -> str | None:
    """Returns the kind of the server's key, if gRPC clients cannot complete a handshake with it."""
    certificate = base64.b64decode(first[1]) if (first := _CERTIFICATE.search(chain)) else b""
    return next((kind for kind, beginning in _UNUSABLE.items() if beginning in certificate), None)
