"""What the receivers are handed by the server."""

from collections.abc import Callable
from dataclasses import dataclass

from asz_agent.privacy.redaction import Masker
from asz_collector.access.gate import Gate
from asz_collector.core.metrics import Metrics
from asz_collector.core.settings import Settings
from asz_collector.ingest.lander import Lander
from asz_collector.store.base import Store


@dataclass(frozen=True)
class Intake:
    settings: Settings
    store: Store
    lander: Lander
    gate: Gate
    metrics: Metrics
    masker: Masker
    # Under `asz view`: whether the telemetry of the Claude Code session with this id may be stored.
    admits: Callable[[str], bool] | None = None
