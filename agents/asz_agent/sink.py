"""Where the agent sends Session Data: a collector over gRPC, or a store in the same process."""

from collections.abc import Iterable, Sequence
from typing import Protocol

from asz_proto.ingest_pb2 import AgentStatus, Receipt
from asz_proto.session_data_pb2 import SessionData, SourceState


class Unavailable(Exception):
    """Nothing was acknowledged, and the call should be repeated. The message is shown to the user."""


def refuses_text(sink: "Sink") -> bool:
    """Says whether the sink's last answer to `sync` demanded `content: none`. Only a collector can demand that."""
    return bool(getattr(sink, "refuses_text", False))


class Sink(Protocol):
    """The two calls of proto/asz/v1/ingest.proto. Either may raise `Unavailable`."""

    def sync(self, host: str) -> Iterable[SourceState]: ...

    def ship(self, batches: Sequence[SessionData], status: AgentStatus | None = None) -> Sequence[Receipt]: ...
