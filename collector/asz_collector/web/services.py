"""The services that the server gives to the routes."""

from dataclasses import dataclass

from asz_collector.access.gate import Gate
from asz_collector.core.metrics import Metrics
from asz_collector.core.settings import Settings
from asz_collector.pipeline.local import LocalFiles
from asz_collector.pipeline.worker import Pipeline
from asz_collector.queries.live_updates import Changes
from asz_collector.store.base import Store


@dataclass
class Services:
    settings: Settings
    store: Store
    pipeline: Pipeline
    gate: Gate
    metrics: Metrics
    changes: Changes
    local: LocalFiles | None = None  # None in a collector that reads no local files.
    draining: bool = False
