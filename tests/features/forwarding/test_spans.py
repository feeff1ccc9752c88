"""What `asz forward` sends, and when."""

import json
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

from asz_collector.features.forwarding import forwarder
from samples import hermes
from samples.backend import attributes
from samples.claude import Session
from samples.codex import Rollout
from samples.spans import Thread, post
from tests.support.frameworks import WITH_A_CHILD
from tests.support.round_trips import KEPT
from tests.support.tracing import send


def just_now():
    return Session(start=datetime.now(UTC) - timedelta(minutes=2))


def baking():
    """Every text in it has the word quince."""
    session = Session()
    session.title("Quince tart")
    session.prompt("Bake a quince tart.")
    session.tool("Bash", {"command": "peel quince"}, "quince: no knife", error=True)
    with session.agent("Find a quince.", description="Quince finder", role="Explore") as child:
        child.reply("One quince.", thinking="Where is a quince?")
    session.compact("So far: quince.")
    session.api_error("The quince is overloaded.")
    return session.talk("Is the quince done?", "The quince is done.")


def test_a_talk_is_a_trace_with_its_sub_agent_under_the_call_and_no_text(laptop, backend):
    laptop.collect(session := baking())
    laptop.asz("annotate", session.id, "--score", "taste=0.8", "--note", "More quince.")
    laptop.asz("forward", backend.url)

    by_id = {span.span_id: span for span in backend.spans}
    (child,) = backend.named("invoke_agent Explore")
    call = by_id[child.parent_span_id]
    assert (call.name, by_id[call.parent_span_id].name) == ("execute_tool Agent", "invoke_agent claude-code")
    assert len({span.trace_id for span in backend.spans}) == 2
    assert [attributes(it)["error.type"] for it in backend.spans if it.status.code] == [
        "talk_failed",
        "tool_error",
        "model_error",
    ]
    usage = [attributes(span).get("gen_ai.usage.input_tokens") for span in backend.spans]
    assert list(filter(None, usage)) == [350] * 4
    assert sum(attributes(it).get("asz.cost_usd", 0) for it in backend.spans) == pytest.approx(
        laptop.json("stats")["cost_usd"]
    )
    assert f"/sessions/{session.id}/talks/t" in attributes(child)["asz.url"]
    (event,) = backend.named("evaluation taste")[0].events
    assert (event.name, attributes(event)["gen_ai.evaluation.score.value"]) == ("gen_ai.evaluation.result", 0.8)
    assert b"quince" not in b"".join(request.SerializeToString() for request in backend.requests).lower()


def test_content_is_masked_and_holds_only_what_is_new_to_each_call(laptop, backend):
    laptop.collect(baking())
    laptop.configure(mask_patterns=["knife"])
    laptop.asz("forward", backend.url, "--content")

    first, second = (json.loads(attributes(it)["gen_ai.input.messages"]) for it in backend.named("chat")[:2])
    assert first == [{"role": "user", "parts": [{"type": "text", "content": "Bake a quince tart."}]}]
    assert [part["type"] for message in second for part in message["parts"]] == ["tool_call_response"]
    assert attributes(backend.named("invoke_agent claude-code")[1])["output.value"] == "The quince is done."
    (tool,) = backend.named("execute_tool Bash")
    assert json.loads(attributes(tool)["gen_ai.tool.call.arguments"]) == {"command": "peel quince"}
    assert tool.status.message.startswith("quince: no ")
    assert b"knife" not in b"".join(request.SerializeToString() for request in backend.requests)


def test_nothing_is_sent_twice_after_a_rebuild_or_an_adoption(any_store, backend):
    any_store.collect(session := baking())
    any_store.asz("forward", backend.url)
    any_store.asz("rebuild")
    any_store.asz("adopt", "ada")
    assert "Sent 0 spans" in any_store.asz("forward", f"{backend.url}/v1/traces").stderr

    any_store.collect(session.talk("And now?"))
    assert "Sent 2 spans" in any_store.asz("forward", backend.url).stderr
    assert backend.repeated() == []
    any_store.asz("verify")


def test_inherited_history_is_sent_once_even_if_the_fork_came_first(laptop, backend):
    original = Session().talk("One.")
    for session in (original.fork().talk("Two."), original):
        laptop.collect(session)
        laptop.asz("forward", backend.url)

    assert (len(backend.named("chat")), len(backend.named("invoke_agent")), backend.repeated()) == (2, 2, [])


def test_a_running_talk_waits_and_a_late_sub_agent_is_added_to_its_trace(laptop, backend):
    session = just_now()
    session.prompt("Search the attic.")
    child = session.child()
    child.tool_id = session.request("Agent", {"prompt": "Look."})
    laptop.collect(session)
    assert "still going on in 1 session" in laptop.asz("forward", backend.url).stderr
    assert backend.spans == []

    session.result(child.tool_id, "Launched.", status="async_launched", agentId=child.agent_id)
    child.prompt("Look.")
    tool = child.request("Read", {"file_path": "attic"})
    session.reply("It is under way.")
    laptop.collect(session)
    laptop.asz("forward", backend.url)
    assert (len(backend.named("invoke_agent")), backend.named("execute_tool Read")) == (1, [])

    child.result(tool, "Dust.")
    child.reply("Only dust.")
    laptop.collect(session)
    laptop.asz("forward", backend.url)
    assert (len(backend.named("chat")), len({span.trace_id for span in backend.spans}), backend.repeated()) == (
        4,
        1,
        [],
    )


def test_more_sessions_than_one_pass_takes_are_all_sent_once_they_are_idle(laptop, backend, monkeypatch):
    monkeypatch.setattr(forwarder, "SESSIONS_PER_PASS", 2)
    sessions = [just_now() for _ in range(5)]
    for session in sessions:
        session.prompt("Is anyone there?")
    laptop.collect(*sessions)
    assert "Sent 0 spans" in laptop.asz("forward", backend.url).stderr

    in_an_hour = forwarder.now_ms() + 3_600_000
    monkeypatch.setattr(forwarder, "now_ms", lambda: in_an_hour)
    assert "Sent 5 spans" in laptop.asz("forward", backend.url).stderr


def test_a_session_whose_query_fails_holds_up_no_other(any_store, backend, monkeypatch):
    any_store.collect(*(Session().talk("Hello.") for _ in range(3)))
    read, failed = forwarder.SessionStructure, []

    def fail_once(connection, row):
        if not failed:
            failed.append(row)
            connection.exec_driver_sql("SELECT no_such_column")
        return read(connection, row)

    monkeypatch.setattr(forwarder, "SessionStructure", fail_once)
    said = any_store.asz("forward", backend.url, status=1).stderr

    assert "Sent 4 spans" in said
    assert "1 session could not be read" in said


def test_filters_select_sessions_and_talks_and_a_wider_one_sends_the_rest(laptop, backend):
    session = Session().talk("In March.")
    session.wait(days=60)
    laptop.collect(session.talk("In May."), Session(cwd="/home/dev/private").talk("Elsewhere."))

    assert "Sent 2 spans" in laptop.asz("forward", backend.url, "--project", "shop", "--since", "2026-04-01").stderr
    assert "Sent 2 spans" in laptop.asz("forward", backend.url, "--project", "shop").stderr


def test_a_second_asz_has_the_same_totals_and_nothing_loops_back(central, new_machine):
    first, second = central.serve(), new_machine("second").serve()
    baking().write(central.projects)
    Rollout().ask("Count.").call(say="Three.", usage=(100, 10)).finish().write(central.codex)
    with closing(hermes.StateDb(central.hermes)) as database:
        database.start("growing")
        for question in ("One?", "Two?"):
            database.append("growing", *hermes.exchange(question, "Yes."))
            database.use("growing", 100, 10, 30, 0)
            central.collect()
            central.asz("forward", f"http://{second.otlp_http}", "--content")
    post(first, Thread("trip").turn("Weather?", "Sunny."))
    for trace in (make() for make in WITH_A_CHILD.values()):
        send(first, trace.messages)
    expected = {key: first.settle()[key] for key in KEPT}

    central.asz("forward", f"http://{second.otlp_http}", "--content")
    assert {key: second.settle()[key] for key in KEPT[1:]} == {key: expected[key] for key in KEPT[1:]}
    assert second.get("/api/search", q="knife")["hits"]

    assert "refused" in central.asz("forward", f"http://{first.grpc}", "--grpc", status=1).stderr
    assert "refused" in second.machine.asz("forward", f"http://{first.otlp_http}", status=1).stderr
    assert {key: first.settle()[key] for key in KEPT} == expected
