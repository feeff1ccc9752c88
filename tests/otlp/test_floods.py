"""Small requests that would decode into millions of objects."""

import gzip

import grpc
import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import ResourceSpans, ScopeSpans, Span

from asz_collector.core.errors import BadRequest, TooLarge
from asz_collector.receivers import otlp, record_counts
from asz_collector.receivers.otlp_encodings import parse_json
from samples.processes import request
from samples.spans import Thread, export_request

TRACES = otlp.SIGNALS[0]


@pytest.fixture(autouse=True)
def _low_limits(monkeypatch):
    monkeypatch.setattr(record_counts, "MAX_RECORDS", 100)
    monkeypatch.setattr(record_counts, "MAX_PARTS", 1000)


@pytest.mark.parametrize(
    "flood",
    [
        export_request([Span()] * 101),
        export_request([Span(events=[Span.Event()] * 600)] * 2),
        ExportTraceServiceRequest(resource_spans=[ResourceSpans()] * 101),
        ExportTraceServiceRequest(resource_spans=[ResourceSpans(scope_spans=[ScopeSpans()] * 101)]),
    ],
    ids=["spans", "events", "resources", "scopes"],
)
def test_a_flood_is_refused_undecoded(flood):
    with pytest.raises(TooLarge):
        TRACES.parse(flood.SerializeToString())


@pytest.mark.parametrize(
    "spans",
    [b"{}," * 101, b'{"events":[' + b"{}," * 1000 + b"{}]},", b'{"unknown":[' + b'"ab",' * 3000 + b"0]},"],
    ids=["spans", "events", "strings"],
)
def test_a_flood_in_json_is_refused(spans):
    with pytest.raises(TooLarge):
        parse_json(b'{"resourceSpans":[{"scopeSpans":[{"spans":[%b{}]}]}]}' % spans, TRACES.request())


def test_long_text_is_no_flood_and_a_cut_request_is_malformed():
    sent = export_request(Thread("trip").turn("Weather?", "\x12\x00{[" * 5000))
    assert TRACES.parse(sent.SerializeToString()) == sent
    braces = b'{"resourceSpans":[{"schemaUrl":"\\"%b"}]}' % (b"{" * 5000)
    assert len(parse_json(braces, TRACES.request()).resource_spans) == 1
    with pytest.raises(BadRequest):
        TRACES.parse(sent.SerializeToString()[:-9])


def test_the_count_gives_up_on_a_flood_of_unknown_fields():
    with pytest.raises(TooLarge):
        TRACES.parse(b"\x78\x00" * 4000)


def test_a_collector_refuses_five_million_empty_spans_or_batches(central):
    def framed(tag, content):
        return bytes([tag, *(len(content) >> shift & 0x7F | 0x80 for shift in (0, 7, 14, 21)), 0]) + content

    server, spans = central.serve(), framed(0x0A, framed(0x12, b"\x12\x00" * 5_000_000))
    headers = {"Content-Type": "application/x-protobuf", "Content-Encoding": "gzip"}
    assert request(server.otlp_http, "POST", "/v1/traces", gzip.compress(spans), headers).status == 413

    with grpc.insecure_channel(server.grpc) as channel:
        for method, flood in ((f"{TRACES.service}/Export", spans), ("asz.v1.Ingest/Ship", b"\x0a\x00" * 5_000_000)):
            with pytest.raises(grpc.RpcError, match="500,000 records"):
                channel.unary_unary(f"/{method}")(flood)
