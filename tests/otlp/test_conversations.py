import json
import random
from pathlib import Path

import pytest
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from samples.processes import Machine
from samples.spans import START_NS, Thread, attributes, post
from tests.support.histories import dialogue, steps

EXAMPLE = Path(__file__).parents[2] / "examples" / "langgraph" / "app.py"
TURN = ["input", "model_call", "tool", "model_call", "text"]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Machine(tmp_path_factory.mktemp("central")) as machine:
        yield machine.serve()


def kinds(server, session, **query):
    return [step["kind"] for step in steps(server, session, **query)]


@pytest.mark.parametrize(
    ("instrumentation", "protocol"),
    [
        ("openinference", "grpc"),
        ("traceloop", "http/protobuf"),
        ("langsmith", "grpc"),
        ("genai", "http/protobuf"),
    ],
)
def test_the_example_app_gives_the_same_conversation(server, instrumentation, protocol):
    thread, address = instrumentation, server.grpc if protocol == "grpc" else server.otlp_http
    exporter = {"OTEL_EXPORTER_OTLP_ENDPOINT": f"http://{address}", "OTEL_EXPORTER_OTLP_PROTOCOL": protocol}
    server.machine.run("python", EXAMPLE, "--instrumentation", instrumentation, "--thread", thread, **exporter)
    server.settle()

    assert dialogue(server, thread) == [
        ("Plan a day in Lisbon.", "It is sunny in Lisbon. Hotel Lisbon has a room."),
        ("And one in Porto?", "It is sunny in Porto. Hotel Porto has a room."),
    ]
    main = ["input", "model_call", "tool", "model_call", "agent_call", "model_call", "text"]
    assert kinds(server, thread, stream="main") == main * 2
    session = server.get(f"/api/sessions/{thread}")
    children = [stream["id"] for stream in session["streams"][1:]]
    assert [dialogue(server, thread, stream=child) for child in children] == [
        [(f"Find a hotel in {city}", f"Hotel {city} has a room.")] for city in ("Lisbon", "Porto")
    ]
    starts = {(it["to"]["id"], it["resolution"]) for it in session["relations"] if it["kind"] == "starts"}
    assert starts == {(child, "exact_unique") for child in children}
    totals = {"llm_calls": 10, "tool_calls": 6, "input_tokens": 1000, "output_tokens": 100}
    assert totals.items() <= server.get("/api/stats", session=thread).items()


@pytest.mark.parametrize("seed", range(4))
def test_spans_come_in_any_order(server, seed):
    thread = Thread(f"shuffled-{seed}")
    spans = [*thread.turn("One?", "1"), *thread.turn("Two?", "2")]
    for span in random.Random(seed).sample(spans, len(spans)):
        post(server, [span])
        server.settle()

    assert dialogue(server, thread.id) == [("One?", "1"), ("Two?", "2")]
    assert kinds(server, thread.id) == TURN * 2
    assert server.machine.json("verify")["problems"] == []


def test_a_turn_is_visible_before_its_root_ends(server):
    post(server, Thread("rootless").turn("Weather?", "Sunny.")[:-1])
    server.settle()

    assert dialogue(server, "rootless") == [("Weather?", "Sunny.")]


def without(span, unwanted):
    kept = [it for it in span.attributes if not unwanted(it.key)]
    span.ClearField("attributes")
    span.attributes.extend(kept)


def test_a_late_thread_id_moves_the_trace_into_its_thread(server):
    *early, root = Thread("late").turn("Weather?", "Sunny.")
    for span in early:
        without(span, lambda key: key == "session.id")
        (metadata,) = (it.value for it in span.attributes if it.key == "metadata")
        metadata.string_value = json.dumps({**json.loads(metadata.string_value), "thread_id": None})
    post(server, early)
    sessions = server.settle()["sessions"]
    assert dialogue(server, root.trace_id.hex()) == [("Weather?", "Sunny.")]

    post(server, [root])
    assert server.settle()["sessions"] == sessions
    assert dialogue(server, "late") == [("Weather?", "Sunny.")]


def test_missing_usage_is_counted_as_missing(server):
    spans = Thread("unmetered").turn("Weather?", "Sunny.")
    for span in spans:
        without(span, lambda key: "token_count" in key)
    post(server, spans)
    server.settle()

    assert server.get("/api/stats", session="unmetered")["calls_without_usage"] == 2
    assert [step["usage"] for step in steps(server, "unmetered", kind="model_call")] == [None, None]


def test_a_model_call_that_raised_is_an_error_and_no_call(server):
    model, node, *_, root = Thread("failing").turn("Weather?", "Sunny.")
    for span in (model, node, root):
        without(span, lambda key: "token_count" in key or key == "output.value")
        span.events.add(name="exception", attributes=attributes({"exception.message": "HTTP 500"}))
    post(server, [model, node, root])
    server.settle()

    assert kinds(server, "failing") == ["input", "api_error"]


def test_spans_of_no_known_dialect_are_kept_and_make_no_talk(server):
    span = Span(trace_id=b"t" * 16, span_id=b"s" * 8, name="GET /cart", start_time_unix_nano=START_NS)
    post(server, [span], scope="web-framework")
    server.settle()

    assert dialogue(server, span.trace_id.hex()) == []
    assert b"GET /cart" in server.request(f"/api/sessions/{span.trace_id.hex()}/unplaced").body


def test_an_attribute_puts_threads_into_one_conversation(server):
    for name in ("part-1", "part-2"):
        spans = Thread(name).turn("Weather?", "Sunny.")
        spans[-1].attributes.extend(attributes({"asz.conversation.id": "order-17"}))
        post(server, spans)
    server.settle()

    first, second = (server.get(f"/api/sessions/{name}") for name in ("part-1", "part-2"))
    assert (first["conversation"], first["conversation_size"]) == (second["conversation"], 2)
