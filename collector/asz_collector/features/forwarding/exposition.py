"""Gives the metrics about the work, and those about forwarding, to Prometheus and to OTLP destinations."""

from collections.abc import Iterable
from itertools import accumulate, groupby

from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.metrics.v1.metrics_pb2 import AGGREGATION_TEMPORALITY_CUMULATIVE
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.core import Metric as Family
from prometheus_client.registry import Collector
from sqlalchemy import Connection

from asz_collector.core.clock import now_ms
from asz_collector.dialects.telemetry import FORWARDED_SCOPE
from asz_collector.features.forwarding.encoding import add_attributes, unix_nano
from asz_collector.features.forwarding.work_metrics import METRICS, stored_series
from asz_collector.queries.destinations import destination_states


class StoredMetrics(Collector):
    """Gives the stored metrics to Prometheus.

    Every collector gives the same values, so a query takes `max`, not the sum.
    """

    def __init__(self, connection: Connection) -> None:
        self._families = [*_work(connection), *_forwarding(connection)]

    def collect(self) -> list[Family]:
        return self._families


def _work(connection: Connection) -> Iterable[Family]:
    families = {
        metric: Family(metric.prometheus_name, metric.description, "histogram" if metric.bounds else "counter")
        for metric in METRICS.values()
    }
    for (metric, pairs), series in stored_series(connection).items():
        name, family = metric.prometheus_name, families[metric]
        labels = {key.replace(".", "_"): value for key, value in pairs}
        if not metric.bounds:
            family.add_sample(f"{name}_total", labels, series.sum)
            continue
        bounds = [*(str(float(bound)) for bound in metric.bounds), "+Inf"]
        for bound, count in zip(bounds, accumulate(series.buckets), strict=True):
            family.add_sample(f"{name}_bucket", labels | {"le": bound}, count)
        family.add_sample(f"{name}_count", labels, sum(series.buckets))
        family.add_sample(f"{name}_sum", labels, series.sum)
    return families.values()


def _forwarding(connection: Connection) -> list[Family]:
    labels = ["destination"]
    lag = GaugeMetricFamily("asz_forward_lag_seconds", "How long work has waited for a destination.", labels=labels)
    paused = GaugeMetricFamily("asz_forward_paused", "1 while a destination fails.", labels=[*labels, "error"])
    spans = CounterMetricFamily(
        "asz_forward_spans", "Spans that a destination took or refused.", labels=[*labels, "outcome"]
    )
    for state in destination_states(connection):
        name = state["destination"]
        lag.add_metric([name], state["lag_seconds"])
        paused.add_metric([name, (state["paused"] and state["last_error"]) or ""], state["paused"])
        spans.add_metric([name, "sent"], state["spans_sent"])
        spans.add_metric([name, "refused"], state["spans_refused"])
    return [lag, paused, spans]


def otlp_request(connection: Connection, store_id: str) -> ExportMetricsServiceRequest:
    """Builds the metrics request. The values are cumulative and belong to the store, so any collector may send them."""
    request, now = ExportMetricsServiceRequest(), unix_nano(now_ms())
    resource = request.resource_metrics.add()
    add_attributes(resource.resource.attributes, {"service.name": "asz", "service.instance.id": store_id})
    scoped = resource.scope_metrics.add(scope={"name": FORWARDED_SCOPE})
    for metric, group in groupby(stored_series(connection).items(), key=lambda item: item[0][0]):
        added = scoped.metrics.add(name=metric.name, unit=metric.unit, description=metric.description)
        (added.histogram if metric.bounds else added.sum).aggregation_temporality = AGGREGATION_TEMPORALITY_CUMULATIVE
        for (_, labels), series in group:
            times = {"start_time_unix_nano": unix_nano(series.started), "time_unix_nano": now}
            if metric.bounds:
                counts = {
                    "count": sum(series.buckets),
                    "bucket_counts": series.buckets,
                    "explicit_bounds": metric.bounds,
                }
                attributes = added.histogram.data_points.add(sum=series.sum, **counts, **times).attributes
            else:
                added.sum.is_monotonic = True
                attributes = added.sum.data_points.add(as_double=series.sum, **times).attributes
            add_attributes(attributes, {name: value or None for name, value in labels})
    return request
