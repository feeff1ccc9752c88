"""Every route of the table on Citus, so that a new query is tried there without being named."""

import contextlib
import json
from typing import get_args
from urllib.parse import urlencode

import msgspec
import pytest

from asz_collector.queries.session.parameters import Sort
from asz_collector.store import open_store
from asz_collector.web.app import ROUTES
from asz_collector.web.routing import JSON
from samples import citus
from samples.processes import Machine, eventually
from samples.spans import Thread, post
from tests.support.histories import busy_session, steps
from tests.support.landing import settle
from tests.support.routes import address

READING = [it for it in ROUTES if it.method == "GET" and it.scope and it.path != "/api/events"]
# Their answers change with the time, or with each request.
UNSTEADY = ("/api/audit", "/api/tokens", "/api/status", "/api/people", "/api/digest")
GROUPS = ("day", "model", "tool", "owner", "session", "talk", "token", "attr:user.id")
# Each makes for another query, in the routes that take all of its parameters.
VARIANTS = [
    *({"by": it} for it in GROUPS),
    *({"sort": it, "fold": "true"} for it in get_args(Sort)),
    *({"only": it} for it in ("running", "waiting", "errors", "findings", "failed")),
    {"owner": "bob", "project": "shop", "since": "2020-01-01", "until": "2026-06-01"},
    {"tool": "Bash", "branch": "main"},
    {"tag": "good", "starred": "true"},
    {"score": "quality>=0.5"},
    {"attr": "user.id=7"},
    {"sort": "relevance", "any": "true", "without": "numbat"},
    {"failed": "true", "kind": "tool"},
    {"prompts": "true"},
    {"a": "owner=ada", "b": "owner=bob", "measure": "cost"},
]
ANNOTATIONS = [
    {"kind": "star"},
    {"kind": "tag", "name": "good"},
    {"kind": "title", "value": "The cart"},
    {"kind": "note", "value": "A wombat."},
    {"kind": "score", "name": "quality", "value": 1},
]


def worked():
    session = busy_session().talk("Round it, wombat.")
    session.tool("Edit", {"file_path": "/home/dev/shop/cart.py", "old_string": "a", "new_string": "b"})
    for _ in range(3):
        session.tool("Bash", {"command": "make"}, "no", error=True)
    session.tool("Bash", {"command": "git commit -am Round"}, "[main abc1234] Round")
    return session


@pytest.fixture(scope="module")
def team(tmp_path_factory):
    """Three owners' history on a cluster, the answers that it gave before it was sharded, and a server on it."""
    with (
        citus.new_database(citus.URL or pytest.skip(citus.MISSING)) as url,
        Machine(tmp_path_factory.mktemp("central"), url) as central,
    ):
        sessions = {owner: worked() for owner in ("ada", "bob", "cy")}
        with open_store(url) as store:
            settle(store, sessions)
            settle(store, {"ada": sessions["ada"].fork().talk("And on.")})
        tokens = {"lead": central.token("lead", "admin")}
        tokens |= {it: central.token(it, "admin", "--own") for it in ("ada", "bob")}
        server, own = central.serve(token=tokens["lead"]), sessions["ada"].id
        app = central.token("app", "ingest", "--owner", "ada")
        post(server, Thread("trip").turn("Weather?", "Sunny."), Authorization=f"Bearer {app}")
        server.settle()
        for annotation in ANNOTATIONS:
            add(server, f"/api/sessions/{own}/annotations", annotation)
        add(server, f"/api/sessions/{own}/shares", {"name": "bob"})
        step, talk = steps(server, own)[0], server.get(f"/api/sessions/{own}/talks")["talks"][0]
        names = {"id": own, "session_id": own, "stream": "main", "talk": talk["id"], "step": step["id"]}
        names["sent"] = {"id": "trip", "step": steps(server, "trip", kind="model_call")[0]["id"]}
        names["source"] = step["evidence"][0]["source"]
        before = {route: answers(server, route, names, tokens) for route in READING}
        server.stop()
        central.asz("shard", "--shards", 4)
        server.start()
        yield server, names, tokens, before


def add(server, path, body):
    reply = server.request(path, "POST", json.dumps(body), {"Content-Type": "application/json"})
    assert reply.status == 200, reply.body


def answers(server, route, names, tokens):
    taken = {it.encode_name for struct in route.parameters for it in msgspec.structs.fields(struct)}
    variants = [{}, *(it for it in VARIANTS if it.keys() <= taken)]
    found = {}
    for variant in variants:
        path, _, query = address(route, names).partition("?")
        kept = [it for it in query.split("&") if it.partition("=")[0] not in variant]
        for caller in ("lead", "bob"):
            reply = server.request(f"{path}?{'&'.join([*kept, urlencode(variant)])}", token=tokens[caller])
            is_compared = route.media_type == JSON and route.path not in UNSTEADY
            found[caller, urlencode(variant)] = reply.status, reply.json() if is_compared else None
    return found


@pytest.mark.parametrize("route", READING, ids=lambda route: route.path)
def test_a_route_answers_as_it_did_before_the_store_was_sharded(team, route):
    server, names, tokens, before = team

    assert max(status for status, _ in before[route].values()) < 500
    assert answers(server, route, names, tokens) == before[route]


@contextlib.contextmanager
def refusing_several_shards(server):
    def set_level(level):
        name = server.machine.store.rpartition("/")[2]
        citus.sql(citus.URL, f"ALTER DATABASE {name} SET citus.multi_task_query_log_level = '{level}'")
        own = "datname = %s AND application_name = 'asz'"
        citus.sql(citus.URL, f"SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity WHERE {own}", name)
        eventually(lambda: server.request("/readyz").status == 200)
        eventually(lambda: (server.request("/api/stats").status == 200) == (level == "off"))

    set_level("error")
    try:
        yield
    finally:
        set_level("off")


def test_a_sessions_pages_touch_one_shard_for_its_owner(team):
    server, names, tokens, before = team
    routes = [it for it in READING if "sessions/{id}" in it.path]
    with refusing_several_shards(server):
        statuses = {it.path: server.request(address(it, names), token=tokens["ada"]).status for it in routes}

    assert statuses == {it.path: before[it]["lead", ""][0] for it in routes}
