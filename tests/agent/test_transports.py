"""One contract for every way from an agent to a collector."""

import contextlib
import hashlib
import http.server
import os
import threading
import time
import uuid

import pytest
import zstandard

from asz_agent.config import SettingsError
from asz_agent.doctor.collector import reach
from asz_agent.settings import AgentSettings
from asz_agent.shipping.client import Client
from asz_agent.shipping.http_transport import proxy_for
from asz_agent.shipping.transport import CallFailed, address_of
from asz_proto.ingest_pb2 import AgentStatus, Receipt
from asz_proto.session_data_pb2 import SHAPE_LINES, SessionData, SourceKey
from samples.claude import Session
from samples.processes import Machine, eventually, free_port
from tests.support import proxy
from tests.support.tls import serve_with_tls


@pytest.fixture(scope="module")
def collector(tmp_path_factory):
    with Machine(tmp_path_factory.mktemp("central")) as central:
        central.configure(max_request_mib=1)
        yield serve_with_tls(central)


@pytest.fixture(autouse=True)
def _no_proxy_of_this_machine(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.fixture(params=["grpc", "https", "https through a proxy"])
def address(request, collector, monkeypatch):
    with proxy.running() as relay:
        if "proxy" in request.param:
            monkeypatch.setenv("HTTPS_PROXY", relay.url)
        yield collector.grpc if request.param == "grpc" else f"https://{collector.http}"
        assert set(relay.requests) == ({f"CONNECT {collector.http}"} if "proxy" in request.param else set())


@pytest.fixture
def connect(collector, address):
    with contextlib.ExitStack() as clients:

        def connected(token=collector.ingest_token):
            client = Client(AgentSettings(collector=address, token=token, tls_ca=collector.ca))
            return clients.enter_context(contextlib.closing(client))

        yield connected


def batch(host, data=b"{}\n", before=b"", name="one"):
    return SessionData(
        source=SourceKey(host=host, runtime="session-data", kind="records", name=name),
        shape=SHAPE_LINES,
        offset=len(before),
        length=len(data),
        data=zstandard.compress(data),
        previous_digest=hashlib.sha256(before).digest() if before else b"",
        digest=hashlib.sha256(before + data).digest(),
    )


def test_each_batch_gets_a_receipt_and_sync_lists_what_was_acknowledged(connect, collector):
    client, host = connect(), uuid.uuid4().hex
    damaged = batch(host, name="two")
    damaged.data = b"no zstd"
    assert not client.sync(host)

    receipts = client.ship([batch(host), batch(host), batch(host, before=b"other\n"), damaged], AgentStatus(host=host))
    assert [it.outcome for it in receipts] == [Receipt.STORED, Receipt.STORED, Receipt.OUT_OF_STEP, Receipt.REFUSED]
    states, time_ms = client.probe(host, 30)
    assert [(it.source.name, it.size) for it in states] == [("one", 3)]
    assert abs(time_ms / 1000 - time.time()) < 60
    assert host in [it["host"] for it in collector.get("/api/agents")["agents"]]


def test_sync_lists_more_sources_than_one_message_holds(connect):
    client, host = connect(), uuid.uuid4().hex
    client.ship([batch(host, b"", name=str(number)) for number in range(1001)])

    assert len(client.sync(host)) == 1001


@pytest.mark.parametrize(("token", "status"), [(None, 401), ("asz_wrong", 401), ("reader", 403)])
def test_a_caller_without_the_right_is_refused_and_told_what_to_do(connect, collector, token, status):
    client, host = connect(collector.token if token == "reader" else token), uuid.uuid4().hex
    for call in (lambda: client.sync(host), lambda: client.ship([batch(host, os.urandom(900_000))])):
        with pytest.raises(CallFailed, match="scope ingest") as refusal:
            call()
        assert refusal.value.status == status
    assert not connect().sync(host)


@pytest.mark.parametrize("data", [os.urandom(2 << 20), bytes(2 << 20)], ids=["as sent", "decompressed"])
def test_a_request_over_the_limit_is_refused_and_the_next_one_is_taken(connect, data):
    client, host = connect(), uuid.uuid4().hex
    with pytest.raises(CallFailed) as refusal:
        client.ship([batch(host, data)])

    assert refusal.value.status == 413
    assert client.ship([batch(host)])[0].outcome == Receipt.STORED


def test_enrolment_starts_and_waits_for_approval(connect):
    client = connect(None)

    assert not client.finish_enrolment(client.start_enrolment("new-laptop").secret).token
    with pytest.raises(CallFailed) as refusal:
        client.finish_enrolment("unknown")
    assert refusal.value.status == 404


def test_an_agent_ships_a_session_and_its_doctor_finds_the_way(collector, address, laptop):
    (session := Session().talk("Hello.")).write(laptop.projects)
    variables = {"ASZ_TOKEN": collector.ingest_token, "ASZ_TLS_CA": str(collector.ca)}
    laptop.run("asz-agent", "--once", "--collector", address, **variables)

    eventually(lambda: collector.request(f"/api/sessions/{session.id}/talks").status == 200)
    settings = AgentSettings(collector=address, token=collector.ingest_token, tls_ca=collector.ca)
    assert {it.state for it in reach(settings)} == {"ok"}


def test_plain_http_goes_through_a_proxy_and_outlasts_a_restart_of_the_collector(central, monkeypatch):
    server = central.serve()
    with proxy.running() as relay:
        monkeypatch.setenv("HTTP_PROXY", relay.url)
        with contextlib.closing(Client(AgentSettings(collector=server.url))) as client:
            client.ship([batch("runner")])
            server.stop()
            server.start()
            assert len(client.sync("runner")) == 1
    assert relay.requests == [f"POST {server.url}/ingest/v1/Ingest/{method}" for method in ("Ship", "Sync")]
    form = {"Content-Type": "text/plain"}
    assert server.request("/ingest/v1/Ingest/Ship", "POST", b"", form).status == 415
    monkeypatch.delenv("HTTP_PROXY")
    with pytest.raises(CallFailed, match="as HOST:PORT"):
        Client(AgentSettings(collector=f"http://{server.grpc}", token=None)).probe("runner", 5)


@pytest.mark.parametrize("status", [200, 302])
def test_a_sign_in_page_is_no_acknowledgement_and_a_redirect_is_not_followed(status):
    class SignIn(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(status)
            self.send_header("Location", f"http://127.0.0.1:{free_port()}/")
            self.end_headers()

    with http.server.HTTPServer(("127.0.0.1", 0), SignIn) as server:
        threading.Thread(target=server.handle_request).start()
        with pytest.raises(CallFailed, match=f"HTTP {status}"):
            Client(AgentSettings(collector=f"http://127.0.0.1:{server.server_port}")).ship([])


def test_the_variables_choose_the_proxy(monkeypatch):
    def proxy_of(url):
        return proxy_for(address_of(AgentSettings(collector=url)))

    monkeypatch.setenv("HTTPS_PROXY", "proxy.example:3128")
    monkeypatch.setenv("NO_PROXY", ".internal.example")
    assert proxy_of("https://asz.example/behind/a/path")[:2] == ("proxy.example", 3128)
    assert not any(map(proxy_of, ("https://asz.internal.example", "https://localhost:8787", "http://asz.example")))


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"collector": "http://asz.example", "token": "secret"}, "in the clear"),
        ({"collector": "http://asz.example", "tls": True}, "write https://"),
        ({"collector": "asz.example"}, "expected HOST:PORT"),
        ({"collector": "https://ada:secret@asz.example"}, "https:// address$"),
        ({"collector": "https://asz.example:70000"}, "expected HOST:PORT"),
    ],
)
def test_an_address_that_is_wrong_or_unsafe_is_refused_before_any_connection(settings, cause):
    with pytest.raises(SettingsError, match=cause):
        Client(AgentSettings(**settings))
