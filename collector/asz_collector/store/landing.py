"""Released names. Their code is in ingest/landing."""

from asz_collector.ingest.landing import (
    MAX_BATCH_BYTES,
    MAX_NAME_BYTES,
    MAX_OFFSET,
    MAX_RECORD_BYTES,
    TELEMETRY_BLOCK_BYTES,
    TELEMETRY_RUNTIME,
    Checked,
    Landing,
    Telemetry,
    check,
    land,
    source_states,
)

__all__ = [
    "MAX_BATCH_BYTES",
    "MAX_NAME_BYTES",
    "MAX_OFFSET",
    "MAX_RECORD_BYTES",
    "TELEMETRY_BLOCK_BYTES",
    "TELEMETRY_RUNTIME",
    "Checked",
    "Landing",
    "Telemetry",
    "check",
    "land",
    "source_states",
]
