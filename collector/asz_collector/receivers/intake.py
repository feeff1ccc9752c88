"""The services that the server gives to the receivers."""

import functools
from dataclasses import dataclass

from asz_agent.privacy.redaction import Masker
from asz_agent.privacy.stripping import Stripper
from asz_agent.privacy.telemetry import TelemetryAdmission
from asz_collector.access.callers import Caller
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
    local: TelemetryAdmission | None = None  # Set only under `asz view`, which knows this machine's sessions.

    def refuses_text(self, caller: Caller) -> bool:
        return caller.omits_text or self.settings.content == "none"

    @functools.cached_property
    def stripper(self) -> Stripper:
        return Stripper.of_machine(self.settings.state_dir)
