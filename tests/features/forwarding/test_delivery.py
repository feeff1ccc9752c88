"""Destinations that fail, and collectors that are killed."""

import signal
import ssl
import subprocess
import threading
from datetime import UTC, datetime, timedelta

import grpc
import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from samples.backend import Answer, Backend, spans_in
from samples.claude import Session
from samples.processes import eventually
from samples.spans import Thread, post

KEY = "lemon-curd-7"
PAGE = {"Content-Type": "text/html"}


@pytest.fixture
def collected(laptop):
    laptop.collect(Session().talk("One.").talk("Two.").talk("Three."))
    return laptop


def configured(machine, *destinations):
    machine.configure(forward=destinations)
    return machine


@pytest.mark.parametrize(
    ("answer", "said"),
    [
        (Answer(401, body=KEY.encode()), "check its key"),
        (Answer(404), "check its `url`"),
        (Answer(307, {"Location": "/v1/traces"}), "HTTP 307"),
        (Answer(500), "HTTP 500"),
        (Answer(200, PAGE, b"<html>Sign in</html>"), "not as an OTLP receiver"),
        (Answer(400, body=b"Client sent an HTTP request to an HTTPS server."), "not as an OTLP receiver"),
    ],
)
def test_a_wrong_key_or_address_loses_nothing(collected, backend, answer, said):
    backend.answer = lambda _: answer
    failed = collected.asz("forward", backend.url, "--header", "x-key=${KEY}", status=1, KEY=KEY).stderr
    assert (said in failed, KEY in failed, [it["x-key"] for it in backend.headers]) == (True, False, [KEY])

    backend.answer = lambda _: None
    assert "Sent 6 spans" in collected.asz("forward", backend.url).stderr


def test_an_overloaded_destination_is_tried_again_and_a_large_request_is_split(collected, backend):
    answers = iter([Answer(429, {"Retry-After": "1"})])
    backend.answer = lambda request: next(answers, Answer(413) if len(spans_in(request)) > 2 else None)
    collected.asz("forward", backend.url)

    assert (len(backend.spans), backend.repeated()) == (6, [])


@pytest.mark.parametrize(
    ("answer", "refused"),
    [
        (Answer(400), 6),
        (Answer(body=ExportTraceServiceResponse(partial_success={"rejected_spans": 2}).SerializeToString()), 2),
    ],
)
def test_refused_data_is_counted_and_skipped(collected, backend, answer, refused):
    backend.answer = lambda _: answer
    assert f"refused {refused} spans" in collected.asz("forward", backend.url, status=1).stderr
    assert "Sent 0 spans" in collected.asz("forward", backend.url).stderr


def test_grpc_has_the_same_rules(collected):
    with Backend().start_grpc() as backend:
        configured(collected, {"name": "tempo", "url": backend.url, "protocol": "grpc", "headers": {"X-Key": KEY}})
        codes = iter([grpc.StatusCode.UNAUTHENTICATED, grpc.StatusCode.UNAVAILABLE])
        backend.answer = lambda _: next(codes, None)

        assert "check its key" in collected.asz("forward", "tempo", status=1).stderr
        assert "Sent 6 spans" in collected.asz("forward", "tempo").stderr
        assert backend.headers[-1]["x-key"] == KEY


def test_tls_is_verified_and_a_client_certificate_is_shown(collected):
    create = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem"
    names = ["-subj", "/CN=backend", "-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run([*create.split(), *names], cwd=collected.home, check=True, capture_output=True)
    cert, key = collected.home / "cert.pem", collected.home / "key.pem"
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=cert)
    tls.load_cert_chain(cert, key)
    tls.verify_mode = ssl.CERT_REQUIRED
    with Backend(tls).start() as backend:
        assert "TLS handshake failed" in collected.asz("forward", backend.url, status=1).stderr
        configured(collected, {"url": backend.url, "tls_ca": cert, "tls_cert": cert, "tls_key": key})
        assert "Sent 6 spans" in collected.asz("forward", backend.url).stderr


@pytest.mark.parametrize(
    ("destination", "said"),
    [
        ({"url": f"http://ada:{KEY}@127.0.0.1:1"}, "no password"),
        ({"url": "http://127.0.0.1:1", "headers": f"authorization: {KEY}"}, "expected header names"),
        ({"url": "http://127.0.0.1:1", "headers": {"x-key": f"{KEY}\nhost: x"}}, "printable ASCII"),
        ({"url": "http://127.0.0.1:1", "filters": {"projekt": "shop"}}, "unknown filter 'projekt'"),
    ],
)
def test_a_bad_destination_is_named_without_its_key(collected, destination, said):
    done = configured(collected, destination | {"name": "mine"}).asz("forward", "mine", status=None)
    assert (done.returncode > 0, said in done.stderr, KEY in done.stderr) == (True, True, False)


def test_a_dead_destination_holds_up_no_other_and_gets_nothing_that_was_forgotten(laptop, backend):
    with Backend() as dead:
        destinations = {"name": "dead", "url": dead.url, "headers": {"x-key": KEY}}, {"url": backend.url}
        server = configured(laptop, *destinations).view()
        kept, forgotten = (Session(start=datetime.now(UTC) - timedelta(seconds=3)).talk("Hello.") for _ in range(2))
        for session in (kept, forgotten):
            session.write(laptop.projects)
        eventually(lambda: len(backend.spans) == 4)
        (paused,) = eventually(lambda: [it for it in server.get("/api/status")["forwarding"] if it["paused"]])

        assert (paused["destination"], paused["last_error"]) == ("dead", "it cannot be reached: connection refused")
        assert 'asz_forward_paused{destination="dead",error="it cannot' in server.request("/metrics").body.decode()
        assert "Forwarding to dead is paused" in laptop.asz("status").stdout
        assert "Forwarding to dead is paused" in laptop.asz("doctor", status=None).stdout
        laptop.asz("forget", forgotten.id)
        dead.start()
        eventually(lambda: not any(it["paused"] or it["lag_seconds"] for it in server.get("/api/status")["forwarding"]))
        assert (len(dead.spans), KEY in laptop.log.read_text()) == (2, False)


def test_killing_a_collector_and_the_destination_loses_nothing_and_two_collectors_repeat_nothing(any_store, backend):
    """The first collector dies while the destination holds its batch unanswered, and so cannot have noted it."""
    in_flight, is_killed = [], threading.Event()

    def hang(request):
        if len(backend.requests) == 1 and not is_killed.is_set():
            in_flight.extend(spans_in(request))
            is_killed.wait(60)
            return Answer(503)
        return None

    backend.answer = hang
    first = configured(any_store, {"url": backend.url}).serve()
    threads = [Thread(f"thread-{number}") for number in range(30)]
    for thread in threads:
        post(first, thread.turn("Weather?", "Sunny."))
    eventually(lambda: backend.requests)
    for thread in threads:
        post(first, thread.turn("And tomorrow?", "Rain."))
    eventually(lambda: in_flight)
    first.stop(signal.SIGKILL)
    backend.stop()
    is_killed.set()

    survivors = any_store.serve(), any_store.serve()
    backend.start()
    eventually(lambda: len({span.span_id for span in backend.spans}) == 30 * 2 * 4)
    eventually(lambda: not survivors[0].get("/api/status")["forwarding"][0]["waiting_sessions"])

    assert backend.repeated() == []
    assert {(it.trace_id, it.span_id) for it in in_flight} <= {(it.trace_id, it.span_id) for it in backend.spans}
