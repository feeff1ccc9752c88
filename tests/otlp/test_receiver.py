import base64
import concurrent.futures
import gzip
import http.client
import itertools
import json
import signal

import grpc
import pytest
from google.protobuf import json_format
from google.rpc.status_pb2 import Status
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse
from opentelemetry.proto.collector.trace.v1.trace_service_pb2_grpc import TraceServiceStub
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from samples.processes import eventually, request
from samples.spans import Thread, export_request, post
from tests.support.histories import dialogue

PROTOBUF = {"Content-Type": "application/x-protobuf"}


@pytest.fixture
def server(central):
    return central.serve(ASZ_MAX_REQUEST_MIB="1", ASZ_MAX_QUEUE_MIB="1")


def as_json(spans):
    body = json_format.MessageToDict(export_request(spans), use_integers_for_enums=True)
    for span in body["resourceSpans"][0]["scopeSpans"][0]["spans"]:
        for key in span.keys() & {"traceId", "spanId", "parentSpanId"}:
            span[key] = base64.b64decode(span[key]).hex().upper()
    return json.dumps(body).encode()


def test_the_same_spans_in_every_encoding_count_once(server):
    spans = Thread("trip").turn("Weather?", "Sunny.")
    headers = {"Content-Type": "application/json; charset=utf-8", "Content-Encoding": "gzip"}
    reply = request(server.otlp_http, "POST", "/v1/traces", gzip.compress(as_json(spans)), headers)
    assert (reply.status, reply.json()) == (200, {})
    once = server.settle()

    assert post(server, spans).status == 200
    with grpc.insecure_channel(server.grpc, compression=grpc.Compression.Gzip) as channel:
        assert not TraceServiceStub(channel).Export(export_request(spans)).HasField("partial_success")
    assert server.settle() == once
    assert (once["llm_calls"], once["input_tokens"]) == (2, 200)


def test_a_span_without_ids_is_rejected_alone(server):
    reply = post(server, [Span(name="nameless"), *Thread("trip").turn("Weather?", "Sunny.")])

    assert ExportTraceServiceResponse.FromString(reply.body).partial_success.rejected_spans == 1
    server.settle()
    assert dialogue(server, "trip") == [("Weather?", "Sunny.")]


def test_what_cannot_be_taken_gets_a_permanent_status(server):
    zipped = PROTOBUF | {"Content-Encoding": "gzip"}
    for path, body, headers, wanted in [
        ("/v1/traces", b"\xff\xff\xff", PROTOBUF, 400),
        ("/v1/traces", b"not gzip", zipped, 400),
        ("/v1/traces", gzip.compress(bytes(50 << 20)), zipped, 413),
        ("/v1/traces", b"", {"Content-Type": "text/plain"}, 415),
        ("/v1/metrics", b"", PROTOBUF, 404),
    ]:
        reply = request(server.otlp_http, "POST", path, body, headers)
        assert (reply.status, bool(Status.FromString(reply.body).message)) == (wanted, True)
    nested = request(server.otlp_http, "POST", "/v1/traces", b"[" * 100_000, {"Content-Type": "application/json"})
    assert (nested.status, bool(nested.json()["message"])) == (400, True)

    with grpc.insecure_channel(server.grpc) as channel, pytest.raises(grpc.RpcError) as refusal:
        channel.unary_unary("/opentelemetry.proto.collector.metrics.v1.MetricsService/Export")(b"")
    assert refusal.value.code() is grpc.StatusCode.UNIMPLEMENTED


def test_overload_is_answered_with_a_delay(server):
    slow = http.client.HTTPConnection(server.otlp_http)
    slow.request("POST", "/v1/traces", bytes(1_000_000), PROTOBUF | {"Content-Length": "1000001"})
    spans = Thread("trip").turn("Weather?", "Sunny. " * 5000)
    # A request that overtook the slow one would take the room, and have that one refused.
    eventually(lambda: b"\nasz_queued_bytes 1e+06" in server.request("/metrics").body)

    refused = post(server, spans)
    assert refused.status in (429, 503)
    assert int(refused.headers["Retry-After"]) > 0
    slow.close()
    assert eventually(lambda: post(server, spans).status == 200)


def test_a_batch_too_large_for_grpc_shows_in_the_log_and_the_metrics(server):
    with grpc.insecure_channel(server.grpc) as channel, pytest.raises(grpc.RpcError) as refusal:
        TraceServiceStub(channel).Export(export_request(Thread("trip").turn("Weather?", "Sunny. " * 200_000)))

    assert refusal.value.code() is grpc.StatusCode.RESOURCE_EXHAUSTED
    eventually(lambda: b'asz_refusals_total{status="413"} 1.0' in server.request("/metrics").body, seconds=10)
    assert "OTEL_BSP_MAX_EXPORT_BATCH_SIZE" in server.machine.log.read_text()


def test_the_sender_is_told_of_spans_for_a_forgotten_thread(server):
    gone = Thread("gone")
    post(server, gone.turn("Weather?", "Sunny."))
    server.settle()
    server.machine.asz("forget", "gone")
    late = gone.turn("And now?", "Rain.")
    reply = post(server, [*late, *Thread("kept").turn("Weather?", "Sunny.")])

    told = ExportTraceServiceResponse.FromString(reply.body).partial_success
    assert (reply.status, told.rejected_spans, "forgotten" in told.error_message) == (200, len(late), True)
    assert f'outcome="forgotten",signal="traces"}} {len(late)}.0'.encode() in server.request("/metrics").body
    assert server.settle()["sessions"] == 1


def test_every_acknowledged_span_survives_sigkill(any_store):
    server, acknowledged = any_store.serve(), []

    def send(sender):
        for number in itertools.count():
            name = f"thread-{sender}-{number}"
            try:
                if post(server, Thread(name).turn("Weather?", "Sunny.")).status == 200:
                    acknowledged.append(name)
            except (OSError, http.client.HTTPException):
                return

    with concurrent.futures.ThreadPoolExecutor(8) as senders:
        senders.map(send, range(8))
        try:
            eventually(lambda: len(acknowledged) >= 300)
        finally:
            server.stop(signal.SIGKILL)
    server.start()
    server.settle()

    stored = {row["id"]: row["steps"] for row in server.get("/api/sessions", limit=1000)["sessions"]}
    assert {name: stored.get(name) for name in acknowledged} == dict.fromkeys(acknowledged, 5)


def test_view_opens_the_otlp_ports_only_when_asked(laptop, central):
    spans = Thread("trip").turn("Weather?", "Sunny.")
    with pytest.raises(ConnectionRefusedError):
        post(central.view(), spans)
    assert post(laptop.view("--otlp"), spans).status == 200
