"""The agent's client for the collector. The form of the address chooses the transport."""

import os
from collections.abc import Sequence
from typing import TypeVar

from google.protobuf.message import DecodeError, Message

from asz_agent.config import SettingsError
from asz_agent.settings import AgentSettings
from asz_agent.shipping.transport import Address, Answer, CallFailed, Transport, address_of, is_loopback
from asz_proto.ingest_pb2 import (
    AgentStatus,
    FinishRequest,
    FinishResponse,
    Receipt,
    ShipRequest,
    ShipResponse,
    StartRequest,
    StartResponse,
    SyncRequest,
    SyncResponse,
)
from asz_proto.session_data_pb2 import SessionData, SourceState

MessageT = TypeVar("MessageT", bound=Message)

_DEADLINE_SECONDS = 120
_ADVICE: dict[int | None, str] = {
    401: "; run `asz-agent login`, or set ASZ_TOKEN to a token of scope ingest",
    403: "; the token needs the scope ingest",
}


class Client:
    """A `Sink` that sends to a collector.

    Before it connects, it raises SettingsError for settings that cannot work or would expose the token.
    """

    def __init__(self, settings: AgentSettings) -> None:
        self.address = address = address_of(settings)
        token = (settings.token or "").strip()
        if not (token.isascii() and token.isprintable()):
            raise SettingsError("token: it contains a character that is not valid in a token")
        if token and not (address.uses_tls or is_loopback(address.host) or settings.allow_cleartext_token):
            secure = "https://" if address.url else "--tls or --tls-ca"
            advice = f"use {secure}, or --allow-cleartext-token on a network that you trust"
            raise SettingsError(f"refusing to send the token to {address} in the clear; {advice}")
        self._transport = _transport(address, {"authorization": f"Bearer {token}"} if token else {}, settings)
        self._is_closed = self.refuses_text = False

    def sync(self, host: str) -> Sequence[SourceState]:
        return self.probe(host, _DEADLINE_SECONDS)[0]

    def probe(self, host: str, seconds: float) -> tuple[Sequence[SourceState], int | None]:
        """Returns what `sync` does, and the collector's time in Unix milliseconds."""
        answer = self._call("Ingest/Sync", SyncRequest(host=host, can_omit_text=True), seconds)
        response = self._decode(SyncResponse, answer)
        self.refuses_text = response.refuses_text
        return response.sources, int(answer.time_ms) if answer.time_ms.isdecimal() else None

    def ship(self, batches: Sequence[SessionData], status: AgentStatus | None = None) -> Sequence[Receipt]:
        answer = self._call("Ingest/Ship", ShipRequest(batches=batches, status=status))
        if len(receipts := self._decode(ShipResponse, answer).receipts) != len(batches):
            raise CallFailed(f"{self.address} answered {len(batches)} batches with {len(receipts)} receipts")
        return receipts

    def start_enrolment(self, host: str) -> StartResponse:
        return self._decode(StartResponse, self._call("Enrolment/Start", StartRequest(host=host)))

    def finish_enrolment(self, secret: str) -> FinishResponse:
        return self._decode(FinishResponse, self._call("Enrolment/Finish", FinishRequest(secret=secret)))

    def close(self) -> None:
        """Closes the connection, which also ends a call that is running on another thread."""
        self._is_closed = True
        self._transport.close()

    def _call(self, method: str, request: Message, seconds: float = _DEADLINE_SECONDS) -> Answer:
        if self._is_closed:
            raise CallFailed("the agent is stopping")
        try:
            return self._transport.call(method, request.SerializeToString(), seconds)
        except CallFailed as error:
            raise CallFailed(f"{self.address}: {error}{_ADVICE.get(error.status, '')}", error.status) from None

    def _decode(self, cls: type[MessageT], answer: Answer) -> MessageT:
        try:
            return cls.FromString(answer.message)
        except DecodeError:
            raise CallFailed(f"{self.address}: the answer does not come from an asz collector") from None


def _transport(address: Address, headers: dict[str, str], settings: AgentSettings) -> Transport:
    """Returns the transport for the address, and imports only the library that it needs."""
    if address.url:
        from asz_agent.shipping.http_transport import HttpTransport

        return HttpTransport(address, headers, settings)
    # gRPC's own log would break up the structured one. Its errors come back as exceptions.
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    from asz_agent.shipping.grpc_transport import GrpcTransport

    return GrpcTransport(address, headers, settings)
