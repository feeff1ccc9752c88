"""Lets the agent's code ship into a store in the same process."""

import contextlib
import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from asz_agent import local
from asz_agent.sink import Unavailable
from asz_collector.core.errors import StoreUnavailable
from asz_collector.core.keys import NO_OWNER
from asz_collector.core.settings import Settings
from asz_collector.evidence.heads import newest_files
from asz_collector.ingest import landing
from asz_collector.pipeline import last_collect
from asz_collector.pipeline.process import BACKFILL_BYTES
from asz_collector.pipeline.worker import Pipeline
from asz_collector.store import backfill
from asz_collector.store.faults import STORING
from asz_collector.store.sqlite import SqliteStore
from asz_proto.ingest_pb2 import AgentStatus, Receipt
from asz_proto.session_data_pb2 import SessionData, SourceState


@dataclass
class LocalFiles:
    """The progress of `asz view` in reading this machine's history."""

    looked_in: list[tuple[str, Path, bool]] = field(default_factory=list)  # Runtime, folder, whether it exists.
    scanned: bool = False
    bytes_done: int = 0
    bytes_total: int = 0

    @property
    def is_reading(self) -> bool:
        return not self.scanned or self.bytes_done < self.bytes_total

    def note_progress(self, done: int, total: int) -> None:
        self.bytes_done, self.bytes_total, self.scanned = done, total, True


def collect_into(
    pipeline: Pipeline,
    settings: Settings,
    follow: bool,
    stop: threading.Event,
    progress: Callable[[int, int], None],
    *,
    record: bool = True,
) -> None:
    """Collects local files. With `record`, the store remembers what the settings allow, and `asz mcp` obeys that."""
    folder = pipeline.store.folder if isinstance(pipeline.store, SqliteStore) else None
    marker = backfill.Marker(pipeline.store)

    def observe(done: int, total: int) -> None:
        if total - done > BACKFILL_BYTES:
            pipeline.use_second_core((total - done) // BACKFILL_BYTES)
        marker.update(unread_bytes=total - done)
        progress(done, total)

    with pipeline.store.read() as connection:
        named = local.keeping_host(settings, newest_files(connection, NO_OWNER))
    try:
        with last_collect.recording(pipeline.store, settings, follow) if record else contextlib.nullcontext():
            local.collect(named, LocalSink(pipeline), follow=follow, stop=stop, progress=observe, cache_dir=folder)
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
        store = self._pipeline.store
        try:
            receipts = landing.land(store, self._owner, batches)
        except StoreUnavailable as error:
            store.faults.report(STORING, error, essential=True)
            raise Unavailable(str(error)) from None
        finally:
            self._pipeline.wake()
        store.faults.clear(STORING)
        return receipts
