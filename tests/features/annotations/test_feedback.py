import json
import time

import pytest

from samples import spans
from samples.processes import Machine, request

JSON = {"Content-Type": "application/json"}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Machine(tmp_path_factory.mktemp("central")) as central:
        app, other = (central.token(name, "ingest") for name in ("travel", "other"))
        running = central.serve(token=central.token("admin", "admin"))
        running.app, running.other = ({"Authorization": f"Bearer {it}"} for it in (app, other))
        yield running


def give(server, caller=None, address=None, **feedback):
    headers = JSON | (caller or server.app)
    return request(address or server.otlp_http, "POST", "/v1/feedback", json.dumps(feedback), headers)


def scores(server, thread):
    """Each score's name, value and the prompt that it is on."""
    server.settle()
    path = f"/api/sessions/{thread}"
    return {
        (it["name"], it["value"], server.get(f"{path}/steps/{it['step']}")["content"]["text"])
        for it in server.get(f"{path}/annotations")["annotations"]
    }


@pytest.mark.parametrize("comes_first", [True, False])
def test_feedback_reaches_its_talk_before_or_after_the_spans(server, comes_first):
    thread, word = spans.Thread(f"trip-{comes_first}"), f"soggy{comes_first}"
    turns = [thread.turn(question, "Sunny.") for question in ("Lisbon?", "Porto?", "Ghent?")]
    for span in turns[2]:  # This Talk begins only after the feedback is given.
        span.start_time_unix_nano += (later := time.time_ns() + 600 * 10**9 - spans.START_NS)
        span.end_time_unix_nano += later

    def send_feedback():
        assert give(server, trace_id=turns[0][0].trace_id.hex(), name="helpful", value=True).status == 200
        reply = give(server, address=server.http, thread_id=thread.id, name="helpful", value=0, comment=f"All {word}.")
        assert reply.json() == {"stored": True}
        give(server, server.other, thread_id=thread.id, name="forged", value="bad")

    def send_spans():
        for turn in turns:
            spans.post(server, turn, **server.app)
            server.settle()

    for send in (send_feedback, send_spans)[:: 1 if comes_first else -1]:
        send()

    assert scores(server, thread.id) == {("helpful", 1, "Lisbon?"), ("helpful", 0, "Porto?")}
    (hit,) = server.get("/api/search", q=word)["hits"]
    assert (hit["session_id"], hit["snippet"]) == (thread.id, f"All {word}.")
    assert server.machine.json("verify")["problems"] == []


def test_a_comment_is_masked_and_is_forgotten_with_its_thread(server):
    secret = "ghp_" + "a1B2" * 9
    spans.post(server, spans.Thread("gone").turn("Turin?", "Sunny."), **server.app)
    give(server, thread_id="gone", name="tone", value="polite")
    give(server, thread_id="gone", name="tone", value="rude", comment=f"It leaked {secret}, quokka.")

    assert scores(server, "gone") == {("tone", "rude", "Turin?")}
    assert secret not in json.dumps(server.get("/api/sessions/gone/annotations"))
    assert server.request("/api/sessions/gone", "DELETE").status == 200
    assert "forgotten" in give(server, thread_id="gone", name="tone", value="quokka").json()["error"]
    server.settle()
    assert server.get("/api/search", q="quokka")["hits"] == []


@pytest.mark.parametrize(
    ("feedback", "cause"),
    [
        ({"name": "good", "value": 1}, "thread_id or a trace_id"),
        ({"trace_id": "12", "name": "good", "value": 1}, "trace_id"),
        ({"thread_id": "a", "name": "a=b", "value": 1}, "cannot hold"),
        ({"thread_id": "a", "name": "good", "value": 1, "note": ""}, "unknown field"),
    ],
)
def test_bad_feedback_is_refused_with_its_cause(server, feedback, cause):
    reply = give(server, **feedback)

    assert (reply.status, cause in reply.json()["error"]) == (400, True)


def test_feedback_that_is_too_large_is_told_its_own_limit(server):
    reply = give(server, thread_id="a", name="good", value=1, comment="x" * (128 << 10))

    assert (reply.status, reply.json()["error"]) == (413, "feedback may hold 128 KiB at most")


def test_feedback_needs_an_ingest_token_and_json(server):
    feedback = {"thread_id": "a", "name": "good", "value": 1}

    assert give(server, {"Authorization": f"Bearer {server.token}"}, **feedback).status == 403
    assert give(server, server.app | {"Content-Type": "text/plain"}, **feedback).status == 415
