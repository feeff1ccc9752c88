"""Lets the agent's code ship into a store in the same process."""

from collections.abc import Iterable, Sequence

from asz_agent.sink import Unavailable
from asz_collector.errors import StoreUnavailable
from asz_collector.keys import NO_OWNER
from asz_collector.pipeline.worker import Pipeline
from asz_collector.store import landing
from asz_proto.ingest_pb2 import AgentStatus, Receipt
from asz_proto.session_data_pb2 import SessionData, SourceState


class LocalSink:
    def __init__(self, pipeline: Pipeline, owner: str = NO_OWNER) -> None:
        self._pipeline, self._owner = pipeline, owner

    def sync(self, host: str) -> Iterable[SourceState]:
        try:
            with self._pipeline.store.read() as connection:
                return list(landing.source_states(connection, self._owner, host))
        except StoreUnavailable as error:
            raise Unavailable(str(error)) from None

    def ship(self, batches: Sequence[SessionData], status: AgentStatus | None = None) -> Sequence[Receipt]:
        if not batches:
            return []
        try:
            return landing.land(self._pipeline.store, self._owner, batches)
        except StoreUnavailable as error:
            raise Unavailable(str(error)) from None
        finally:
            self._pipeline.wake()
