"""What an application says of its own sessions: attributes, evaluations and the name of its service."""

import json

import pytest

from samples.processes import Machine
from tests.support.frameworks import ASK, DONE
from tests.support.histories import steps
from tests.support.tracing import Trace, chat, send, sessions_of

RESPONSE = "chatcmpl-8f3kq0Zr71xWm2PbVt"


def labelled(thread, version, **resource):
    trace = Trace("pydantic-ai", **{"service.version": version, **resource})
    root = trace.span("POST /chat", None, {"user.id": 7, "tenant": "acme", "http.route": "/chat"}, scope="app")
    return trace, trace.span(
        "chat", root, chat([ASK], DONE) | {"~conversation.id": thread, "~response.id": RESPONSE + thread}
    )


def test_attributes_are_bounded():
    trace = Trace("openinference.instrumentation.something_else")
    metadata = {"long": "x" * 5000, "nested": {"a": 1}, "ids": list(range(100))} | {f"key{it}": it for it in range(200)}
    trace.span("run", None, {"openinference.span.kind": "LLM", "metadata": json.dumps(metadata)})
    (session,) = sessions_of(trace.messages).values()
    attributes = session.structure.facts.attributes

    assert [key for key, _ in attributes[:11]] == ["service.name", "long", *["ids"] * 8, "key0"]
    assert (len(attributes), len(dict(attributes)["long"])) == (64, 200)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Machine(tmp_path_factory.mktemp("central")) as machine:
        machine.configure(session_attributes=["tenant"])
        yield machine.serve()


@pytest.mark.parametrize("first", ["span", "evaluation"])
@pytest.mark.parametrize("names", ["span", "response"])
def test_an_evaluation_is_a_score_on_its_step_and_attributes_label_the_session(server, first, names):
    thread = f"{first}-{names}"
    trace, model = labelled(thread, "2.4")
    verdict = {"name": "helpful", "score.value": 0.25, "score.label": "fail", "explanation": "Too short."}
    attributes = {f"~evaluation.{key}": it for key, it in verdict.items()} | {"~response.id": RESPONSE + thread}
    trace.log("~evaluation.result", model if names == "span" else None, attributes=attributes)
    for messages in (trace.messages[:2], trace.messages[2:])[:: 1 if first == "span" else -1]:
        send(server, messages)
        server.settle()

    (score,) = server.get(f"/api/sessions/{thread}/annotations")["annotations"]
    (call,) = steps(server, thread, kind="model_call")
    assert {"kind": "score", "name": "helpful", "value": 0.25, "step": call["id"]}.items() <= score.items()
    assert "Too short." in json.dumps(score)
    expected = {"service.name": ["shop"], "service.version": ["2.4"], "user.id": ["7"], "tenant": ["acme"]}
    assert server.get(f"/api/sessions/{thread}")["attributes"] == expected
    assert server.machine.json("verify")["problems"] == []


def test_sessions_are_filtered_and_grouped_by_an_attribute(server):
    for thread, version in (("a", "blue"), ("b", "blue"), ("c", "green")):
        send(server, labelled(thread, version, **{"service.name": "colours"})[0].messages)
    server.settle()

    assert [it["id"] for it in server.get("/api/sessions", attr="service.version=green")["sessions"]] == ["c"]
    groups = server.get("/api/stats", by="attr:service.version", project="colours")["groups"]
    assert {it["key"]: it["sessions"] for it in groups} == {"blue": 2, "green": 1}


def test_services_that_share_a_thread_id_are_marked_and_can_be_kept_apart(any_store):
    server = any_store.serve()
    for service in ("shop", "bank"):
        send(server, labelled("2", "1", **{"service.name": service})[0].messages)
    server.settle()
    assert server.get("/api/sessions/2")["attributes"]["service.name"] == ["shop", "bank"]
    assert b"Several services used this id: shop, bank" in server.request("/sessions/2").body

    server.stop()
    any_store.configure(separate_services=True)
    server = any_store.serve()
    send(server, labelled("2", "1", **{"service.name": "bank"})[0].messages)
    server.settle()
    assert {it["id"]: it["talks"] for it in server.get("/api/sessions")["sessions"]} == {"shop/2": 1, "bank/2": 2}
