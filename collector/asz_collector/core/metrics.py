"""The collector's own Prometheus metrics."""

from collections.abc import Iterable

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.received = Counter(
            "asz_received", "Batches, spans and log records.", ["signal", "outcome"], registry=registry
        )
        self.refusals = Counter("asz_refusals", "Refused requests, by HTTP status.", ["status"], registry=registry)
        self.ingest_refusals = Counter(
            "asz_ingest_refusals", "Refused requests that sent data, by HTTP status.", ["status"], registry=registry
        )
        self.assembly_seconds = Histogram("asz_assembly_seconds", "Time of one round of assembly.", registry=registry)
        self.lag_bytes = Gauge("asz_agent_lag_bytes", "Bytes that agents have yet to ship.", registry=registry)
        self.landing_seconds = Histogram("asz_landing_seconds", "Time of one durable commit.", registry=registry)
        self.queued_bytes = Gauge("asz_queued_bytes", "Bytes of requests that are being stored.", registry=registry)
        self.pending = Gauge("asz_pending_sessions", "Sessions that wait for assembly.", registry=registry)
        self.rounds = Counter("asz_rounds", "Rounds of assembly.", ["outcome"], registry=registry)
        # Prometheus sees no increase in a series that begins at 1.
        for status in (400, 401, 403, 413, 415, 429, 503):
            self.refusals.labels(status)
            self.ingest_refusals.labels(status)
        for outcome in ("done", "failed"):
            self.rounds.labels(outcome)


def last_contacts(agents: Iterable[tuple[str, str, int]]) -> CollectorRegistry:
    """Returns a new registry for each scrape, so that the series of a removed agent ends."""
    name, registry = "asz_agent_last_contact_timestamp_seconds", CollectorRegistry()
    gauge = Gauge(name, "When an agent last reported.", ["owner", "host"], registry=registry)
    for owner, host, time_ms in agents:
        gauge.labels(owner, host).set(time_ms / 1000)
    return registry
