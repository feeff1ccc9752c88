"""The first release stored every framework as LangGraph."""

import sys

import pytest

from samples.processes import request
from samples.spans import export_request
from tests.promises import released
from tests.support.frameworks import TALK, google_adk, pydantic_ai, strands
from tests.support.histories import dialogue
from tests.support.tracing import send


def renamed(trace, **names):
    for message in trace.messages:
        for pair in message.scope_spans[0].spans[0].attributes:
            if pair.value.string_value in names:
                pair.value.string_value = names[pair.value.string_value]
    return trace


@pytest.mark.skipif(sys.version_info >= (3, 15), reason="the first release cannot open SQLite on this Python")
def test_sessions_get_their_runtime_keep_their_addresses_and_stay_forgotten(central, tmp_path):
    tree = released.unpack("0.1.0", tmp_path / "released")
    old = {"PYTHONPATH": ":".join(str(tree / it) for it in ("proto", "agents", "assembler", "collector"))}
    child = "01a2b329-47b2-74b2-9f24-4a7c3a303f0e"
    unnamed = renamed(strands(), parcel="by-trace")
    server = central.serve(**old)
    for trace in (renamed(pydantic_ai(), another=child), renamed(google_adk(), parcel="gone"), unnamed):
        send(server, trace.messages)
    server.settle()
    central.run("asz", "forget", "gone", **old)
    before = {it["id"]: it["runtime"] for it in server.get("/api/sessions")["sessions"]}
    assert before == dict.fromkeys(["parcel", child, "another", unnamed.id.hex()], "langgraph")
    server.stop()

    server = central.serve()
    server.settle()
    late = export_request([])
    late.resource_spans.extend(renamed(google_adk(), parcel="gone").messages)
    headers = {"Content-Type": "application/x-protobuf"}
    assert b"forgotten" in request(server.otlp_http, "POST", "/v1/traces", late.SerializeToString(), headers).body
    server.settle()

    now = {it["id"]: it["runtime"] for it in server.get("/api/sessions", all="true")["sessions"]}
    assert now == {"parcel": "pydantic-ai", "by-trace": "strands"}
    for address in ("parcel", child, unnamed.id.hex()):
        assert dialogue(server, address) == dialogue(server, f":langgraph:{address}") == TALK
    checked = central.json("verify")
    assert (checked["problems"], checked["sources"]) == ([], 2)
