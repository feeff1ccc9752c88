"""Every route and RPC, with every kind of caller."""

import ssl

import grpc
import pytest
import trustme
from grpc_health.v1 import health_pb2

from asz_collector.access.tokens import GRANTS, Scope
from asz_collector.receivers.otlp import SIGNALS
from asz_collector.web.app import ROUTES
from asz_proto import ingest_pb2
from samples.claude import Session
from samples.processes import Machine, request
from samples.spans import Thread, post
from tests.support.histories import steps
from tests.support.routes import address, called_tools

OPEN = ["GET /healthz", "GET /readyz", "GET /signin", "POST /signin", "POST /signout"]
OPEN += ["GET /signin/provider", "GET /signin/callback", "POST /signin/command", "POST /signin/command/token"]
GUARDED = [route for route in ROUTES if route.scope]
RPCS = [
    "/asz.v1.Ingest/Sync",
    "/asz.v1.Ingest/Ship",
    "/opentelemetry.proto.collector.trace.v1.TraceService/Export",
    "/opentelemetry.proto.collector.logs.v1.LogsService/Export",
]


@pytest.fixture(scope="module")
def team(tmp_path_factory):
    with Machine(tmp_path_factory.mktemp("central")) as central, Machine(tmp_path_factory.mktemp("adas")) as laptop:
        tokens = {
            "ingest": central.token("ada", "ingest"),
            "read": central.token("lead", "read"),
            "revoked": central.token("former", "admin"),
            "other": central.token("bob", "admin", "--own"),
            "other ingest": central.token("bob-laptop", "ingest", "--owner", "bob"),
        }
        server = central.serve()
        assert server.request("/api/stats", token=tokens["revoked"]).status == 200
        central.asz("token", "revoke", "former")
        session = Session(cwd="/home/dev/zebra").talk("wombat zebra")
        for _ in range(6):
            session.tool("Bash", {"command": "make"}, "no", error=True)
        session.write(laptop.projects)
        laptop.ship(server, "--host", "zebra", ASZ_TOKEN=tokens["ingest"])
        post(server, Thread("trip").turn("zebra", "zebra"), Authorization=f"Bearer {tokens['ingest']}")
        server.token = tokens["read"]
        server.settle()
        step, (talk,) = steps(server, session.id)[0], server.get(f"/api/sessions/{session.id}/talks")["talks"]
        names = {"id": session.id, "session_id": session.id, "stream": "main", "talk": talk["id"], "step": step["id"]}
        sent = {"id": "trip", "step": steps(server, "trip", kind="model_call")[0]["id"]}
        server.token = None
        yield server, tokens, names | {"source": step["evidence"][0]["source"], "sent": sent}


def test_only_the_named_routes_are_open_and_every_rpc_is_tried(team):
    server, tokens, _ = team
    assert {f"{route.method} {route.path}" for route in ROUTES if not route.scope} == set(OPEN)
    ingest = ingest_pb2.DESCRIPTOR.services_by_name["Ingest"]
    served = [f"/{ingest.full_name}/{it.name}" for it in ingest.methods] + [f"/{it.service}/Export" for it in SIGNALS]
    assert served == RPCS

    paths = server.get("/api/openapi.json", token=tokens["read"])["paths"]
    documented = {f"{method.upper()} {path}" for path, methods in paths.items() for method in methods}
    listed = {f"{route.method} {route.path}" for route in ROUTES}
    assert {it for it in listed if " /api/" in it} <= documented <= listed


@pytest.mark.parametrize("route", GUARDED, ids=lambda route: f"{route.method} {route.path}")
def test_no_route_shows_or_changes_another_owners_session(team, route):
    server, tokens, names = team
    target = address(route, names)
    callers = {"none": None} | {name: tokens[name] for name in ("revoked", "ingest", "other")}
    replies = {name: server.request(target, route.method, token=token) for name, token in callers.items()}

    assert [replies[name].status for name in ("none", "revoked", "ingest")] == [401, 401, 403]
    assert replies["other"].status in ((400, 404) if "sessions/{id}" in route.path else (200, 302, 400, 403, 404))
    assert [name for name, reply in replies.items() if b"zebra" in reply.body] == []
    if route.method == "GET" and route.scope in GRANTS[Scope.READ]:
        status = server.request(target, token=tokens["read"]).status
        assert status in (200, 302) or route.path.endswith("/original"), "EXAMPLES lacks a value for this route"


def test_no_mcp_tool_shows_another_owners_session(team):
    server, tokens, names = team
    showing = {
        caller: {tool for tool, answer in called_tools(server, tokens[caller], names).items() if "zebra" in answer}
        for caller in ("read", "other")
    }

    assert showing["read"] >= {"search", "list_sessions", "outline", "read_talk", "read_step", "brief"}
    assert showing["other"] == set()


def test_only_an_admin_who_sees_a_session_may_forget_it(team):
    server, tokens, names = team
    path = f"/api/sessions/{names['id']}"
    statuses = [server.request(path, "DELETE", token=tokens.get(name)).status for name in ("none", *tokens)]
    assert statuses == [401, 403, 403, 401, 404, 403]

    post(server, Thread("bobs").turn("Weather?", "Sunny."), Authorization=f"Bearer {tokens['other ingest']}")
    server.token = tokens["read"]
    server.settle()
    assert server.request("/api/sessions/bobs", "DELETE", token=tokens["other"]).status == 200
    assert server.request("/api/sessions/bobs").status == 404
    server.token = None


def call(server, method, token, message=b""):
    with grpc.insecure_channel(server.grpc) as channel:
        metadata = [("authorization", f"Bearer {token}")] if token else []
        try:
            return b"".join(channel.unary_stream(method)(message, metadata=metadata))
        except grpc.RpcError as error:
            return error.code().name


@pytest.mark.parametrize("method", RPCS)
def test_writing_over_grpc(team, method):
    server, tokens, _ = team
    outcomes = [call(server, method, tokens.get(name)) for name in ("none", "revoked", "read", "other")]

    assert outcomes == ["UNAUTHENTICATED"] * 2 + ["PERMISSION_DENIED"] * 2
    assert isinstance(call(server, method, tokens["ingest"]), bytes)


@pytest.mark.parametrize("signal", [it.name for it in SIGNALS])
def test_writing_over_http(team, signal):
    server, tokens, _ = team

    def status(name):
        headers = {"Content-Type": "application/x-protobuf", "Authorization": f"Bearer {tokens.get(name, '')}"}
        return request(server.otlp_http, "POST", f"/v1/{signal}", b"", headers).status

    assert [status(name) for name in ("none", "revoked", "read", "ingest")] == [401, 401, 403, 200]


def test_an_agent_learns_nothing_of_another_owners_sources(team):
    server, tokens, _ = team
    asked = ingest_pb2.SyncRequest(host="zebra").SerializeToString()

    assert b"zebra" in call(server, RPCS[0], tokens["ingest"], asked)
    assert call(server, RPCS[0], tokens["other ingest"], asked) == b""


def test_health_needs_no_token(team):
    server, *_ = team
    assert [server.request(path).status for path in ("/healthz", "/readyz")] == [200, 200]
    answer = health_pb2.HealthCheckResponse.FromString(call(server, "/grpc.health.v1.Health/Check", None))
    assert answer.status == answer.SERVING


def test_a_browser_signs_in_once(team):
    server, tokens, _ = team
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    assert server.request("/signin", "POST", "token=wrong", form).status == 401
    reply = server.request("/signin", "POST", f"token={tokens['read']}&next=//elsewhere.example", form)

    cookie = reply.headers["Set-Cookie"]
    assert ("HttpOnly" in cookie, "SameSite" in cookie, reply.headers["Location"]) == (True, True, "/")
    assert server.request("/api/stats", headers={"Cookie": cookie.partition(";")[0]}).status == 200


def test_tokens_are_stored_hashed(team):
    server, tokens, _ = team
    stored = b"".join(path.read_bytes() for path in (server.machine.home / "store").glob("asz.db*"))

    assert b"bob-laptop" in stored
    assert [name for name, token in tokens.items() if token[-20:].encode() in stored] == []


def test_two_owners_of_one_id_are_told_apart(central):
    server = central.serve(token=central.token("lead", "read"))
    for owner in ("ada", "bob"):
        post(server, Thread("1").turn(owner, "Hello."), Authorization=f"Bearer {central.token(owner, 'ingest')}")
    server.settle()

    reply = server.request("/api/sessions/1")
    assert reply.status == 409
    assert b"bob:langgraph:1" in reply.body
    assert server.get("/api/sessions/bob:langgraph:1")["title"] == "bob"


def test_a_token_over_its_rate_holds_up_no_other(central):
    server = central.serve(token=central.token("greedy", "read"), ASZ_RATE_LIMIT="1")

    assert 429 in [server.request("/api/status").status for _ in range(20)]
    assert server.request("/api/status", token=central.token("modest", "read")).status == 200


def test_a_foreign_host_name_is_refused_on_loopback(central):
    server = central.serve()
    statuses = [server.request("/api/stats", headers={"Host": it}).status for it in ("localhost:1", "rebound.example")]

    assert statuses == [200, 403]


def test_tls_with_a_private_authority(central, laptop):
    authority, context = trustme.CA(), ssl.create_default_context()
    certificate = authority.issue_cert("127.0.0.1")
    authority.configure_trust(context)
    authority.cert_pem.write_to_path(laptop.home / "ca.pem")
    certificate.cert_chain_pems[0].write_to_path(central.home / "cert.pem")
    certificate.private_key_pem.write_to_path(central.home / "key.pem")
    server = central.serve("--tls-cert", "cert.pem", "--tls-key", "key.pem", tls=context)
    Session().talk("Hello.").write(laptop.projects)

    laptop.ship(server, "--tls", status=1)
    laptop.ship(server, "--tls-ca", "ca.pem")
    assert server.settle()["talks"] == 1


def test_the_agent_sends_no_token_in_the_clear(laptop):
    # It refuses before it connects, and `.invalid` names no host.
    done = laptop.run("asz-agent", "--once", "--collector", "collector.invalid:4317", status=None, ASZ_TOKEN="asz_x")

    assert done.returncode in (1, 2)
    assert "--allow-cleartext-token" in done.stderr
