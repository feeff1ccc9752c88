"""What the listeners of one running collector share."""

from dataclasses import dataclass, field
from pathlib import Path

from asz_agent.redaction import Masker
from asz_collector.access.gate import Gate
from asz_collector.changes import Changes
from asz_collector.metrics import Metrics
from asz_collector.pipeline.worker import Pipeline
from asz_collector.receivers.lander import Lander
from asz_collector.settings import Settings
from asz_collector.store.base import Store


@dataclass
class LocalFiles:
    """How `asz view` is getting on with this machine's history."""

    looked_in: list[tuple[str, Path, bool]] = field(default_factory=list)  # Runtime, folder, whether it exists.
    scanned: bool = False
    bytes_done: int = 0
    bytes_total: int = 0

    @property
    def is_reading(self) -> bool:
        return not self.scanned or self.bytes_done < self.bytes_total

    def note_progress(self, done: int, total: int) -> None:
        self.bytes_done, self.bytes_total, self.scanned = done, total, True


@dataclass
class Services:
    settings: Settings
    store: Store
    pipeline: Pipeline
    lander: Lander
    gate: Gate
    metrics: Metrics
    masker: Masker
    changes: Changes
    local: LocalFiles | None = None  # None in a collector that reads no local files.
    draining: bool = False
