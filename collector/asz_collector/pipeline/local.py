"""Lets the agent's code ship into a store in the same process."""

import threading
from collections.abc import Callable, Iterable, Sequence

from asz_agent import local
from asz_agent.sink import Unavailable
from asz_collector.errors import StoreUnavailable
from asz_collector.keys import NO_OWNER
from asz_collector.pipeline.worker import Pipeline
from asz_collector.settings import Settings
from asz_collector.store import landing
from asz_collector.store.sqlite import SqliteStore
from asz_proto.ingest_pb2 import AgentStatus, Receipt
from asz_proto.session_data_pb2 import SessionData, SourceState

# With less to read, a second process would take longer to start than it saves.
BACKFILL_BYTES = 16 << 20


def collect_into(
    pipeline: Pipeline, settings: Settings, follow: bool, stop: threading.Event, progress: Callable[[int, int], None]
) -> None:
    folder = pipeline.store.folder if isinstance(pipeline.store, SqliteStore) else None

    def observe(done: int, total: int) -> None:
        if total - done > BACKFILL_BYTES:
            pipeline.use_second_core()
        elif done == total:
            pipeline.partner.dismiss()
        progress(done, total)

    try:
        local.collect(settings, LocalSink(pipeline), follow=follow, stop=stop, progress=observe, cache_dir=folder)
    except Unavailable as error:
        raise StoreUnavailable(str(error)) from None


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
