"""Pydantic AI, OpenAI Agents, Strands, Google ADK and instrumented model clients."""

import json
import random

import pytest

from asz_assembler.records import Usage
from asz_collector.dialects.otel.frameworks import RUNTIMES
from asz_collector.dialects.runtimes import OVER_OTLP
from samples.spans import Thread, export_request
from tests.support.frameworks import (
    AGENT,
    ASK,
    DONE,
    TALK,
    WITH_A_CHILD,
    answered,
    bare_client_with_logs,
    flat_chat,
    google_adk_approval,
    pydantic_ai_approval,
    strands_approval,
)
from tests.support.histories import dialogue
from tests.support.tracing import (
    Trace,
    asked,
    chat,
    dialogue_of,
    everything,
    said,
    send,
    sessions_of,
    singly,
    totals_of,
)


def only(trace):
    (session,) = sessions_of(trace.messages).values()
    return session


def in_any_order(messages):
    expected = everything(sessions_of(messages))
    orders = (random.Random(seed).sample(messages, len(messages)) for seed in range(10))
    return all(everything(sessions_of(order)) == expected for order in (messages[::-1], *orders))


def test_every_framework_is_registered():
    assert {runtime.name for runtime in RUNTIMES} == set(OVER_OTLP) - {"otlp"}


@pytest.mark.parametrize("runtime", WITH_A_CHILD)
def test_each_framework_gives_the_same_session_under_its_own_name(runtime):
    trace = WITH_A_CHILD[runtime]()
    session = only(trace)

    assert (session.name, dialogue_of(session)) == ((runtime, "parcel"), TALK)
    assert session.outline() == [("prompt", [["input", "model_call", "agent_call", "model_call", "text"]])]
    assert session.text(session.steps()[2].result) == "Ghent"
    (child,) = session.structure.streams.keys() - {"main"}
    assert dialogue_of(session, child) == [("Track 7.", "Ghent")]
    assert {"llm_calls": 3, "tool_calls": 1, "input_tokens": 300}.items() <= totals_of(session).items()
    assert not session.structure.open_references
    assert in_any_order(trace.messages)


def test_messages_come_in_log_records_and_the_session_from_the_apps_own_span():
    trace = bare_client_with_logs()
    session = only(trace)

    assert (session.name, dialogue_of(session)) == (("otel", "parcel"), TALK)
    assert session.text(session.steps()[2].result) == "Ghent"
    assert {it.name for it in session.structure.unplaced.values()} == {"POST /chat", "gen_ai.something.new"}
    assert in_any_order(trace.messages)


def test_one_log_record_holds_all_messages_as_structured_values():
    trace = Trace("gcp.vertex.agent")
    model = trace.span("generate_content", None, {"~operation.name": "generate_content", "~usage.input_tokens": 100})
    details = {"~input.messages": [ASK], "~output.messages": [DONE], "~usage.input_tokens": 100}
    trace.log("~client.inference.operation.details", model, attributes=details)
    session = only(trace)

    assert (dialogue_of(session), totals_of(session)["input_tokens"]) == (TALK, 100)


def test_the_older_schema_of_adk_counts_each_call_once():
    trace, usage = Trace("gcp.vertex.agent"), {"~usage.input_tokens": 100}
    agent = trace.span("invoke_agent", trace.span("invocation", None, {}), AGENT)
    older = {
        "session_id": "parcel",
        "llm_request": json.dumps({"contents": [{"role": "user", "parts": [{"text": "Where is my parcel?"}]}]}),
        "llm_response": json.dumps({"content": {"role": "model", "parts": [{"text": "In Ghent."}]}}),
    }
    call = trace.span("call_llm", agent, {f"gcp.vertex.agent.{key}": it for key, it in older.items()} | usage)
    trace.span("generate_content", call, {"~operation.name": "generate_content"} | usage)
    session = only(trace)

    assert (session.name.id, dialogue_of(session), totals_of(session)["input_tokens"]) == ("parcel", TALK, 100)


def test_calls_in_traces_of_their_own_are_one_talk_where_they_name_a_session():
    first, second, request = Trace("client"), Trace("client"), said("assistant", asked("c1", "track"))
    first.span("chat", None, chat([ASK], request) | {"session.id": "parcel"})
    second.span("chat", None, chat([ASK, request, answered("c1")], DONE) | {"session.id": "parcel"})
    (session,) = sessions_of(first.messages + second.messages).values()

    assert (dialogue_of(session), dict(session.structure.open_references)) == (TALK, {})
    assert in_any_order(first.messages + second.messages)


def test_a_failed_first_request_leaves_the_prompt_and_a_failed_talk():
    trace = Trace("pydantic-ai")
    stated = {
        "pydantic_ai.all_messages": json.dumps([said("user", "Old."), DONE, ASK]),
        "pydantic_ai.new_message_index": 2,
    }
    agent = trace.span("invoke_agent", None, AGENT | stated, error="HTTP 500")
    trace.span("chat", agent, {"~operation.name": "chat"}, error="HTTP 500")
    session = only(trace)

    assert (dialogue_of(session), session.talks()[0].ending) == ([("Where is my parcel?", None)], "failed")
    assert session.outline() == [("prompt", [["input", "api_error"]])]


def test_an_output_tool_gives_the_reply():
    trace = Trace("pydantic-ai")
    agent = trace.span("invoke_agent", None, AGENT)
    trace.span("chat", agent, chat([ASK], said("assistant", asked("c1", "final_result", city="Ghent"))))
    session = only(trace)

    assert (dialogue_of(session)[0][1], dict(session.structure.open_references)) == ("city: Ghent", {})


@pytest.mark.parametrize(
    ("approval", "refusals"), [(pydantic_ai_approval, 1), (google_adk_approval, 1), (strands_approval, 0)]
)
def test_a_run_waits_for_an_approval_and_the_next_one_takes_it_up(approval, refusals):
    first, second = approval()
    waiting = only(first)
    (session,) = sessions_of(first.messages + second.messages).values()

    assert (waiting.talks()[0].ending, waiting.talks()[0].reply) == ("waiting", None)
    assert (dialogue_of(session), dict(session.structure.open_references)) == (TALK, {})
    assert (totals_of(session)["tool_calls"], totals_of(session)["tool_rejections"]) == (1, refusals)


def test_tools_without_arguments_are_matched_in_order_and_take_their_results_from_the_next_request():
    trace = Trace("gcp.vertex.agent")
    agent = trace.span("run", None, AGENT)
    request = said("assistant", asked("track_0", "track", parcel=7), asked("track_1", "track", parcel=8))
    trace.span("chat", agent, chat([ASK], request))
    for id in ("adk-1", "adk-2"):
        trace.span("tool", agent, {"~operation.name": "execute_tool", "~tool.name": "track", "~tool.call.id": id})
    trace.span("chat", agent, chat([ASK, request, answered("track_0"), answered("track_1", text="Lille")], DONE))
    session = only(trace)

    assert [session.text(it.result) for it in session.steps() if it.kind == "tool"] == ["Ghent", "Lille"]


def test_a_guardrails_verdict_is_not_the_reply():
    trace, kind = Trace("openinference.instrumentation.openai_agents"), "openinference.span.kind"
    agent = trace.span("desk", None, {kind: "AGENT"})
    trace.span("response", agent, flat_chat("Where is my parcel?", content="In Ghent."))
    guard = trace.span("guard", trace.span("is it polite", agent, {kind: "GUARDRAIL"}), {kind: "AGENT"})
    trace.span("response", guard, flat_chat("In Ghent.", content="safe"))
    session = only(trace)

    assert (dialogue_of(session), totals_of(session)["llm_calls"]) == (TALK, 2)


def test_each_run_that_openai_agents_groups_in_one_trace_is_a_talk():
    trace, kind = Trace("openinference.instrumentation.openai_agents"), "openinference.span.kind"
    root, talks = trace.span("Conversation", None, {kind: "AGENT"}), [*TALK, ("And now?", "In Lille.")]
    for prompt, reply in talks:
        agent = trace.span("desk", trace.span("run", root, {kind: "CHAIN"}), {kind: "AGENT", "agent.name": "desk"})
        trace.span("response", agent, flat_chat(prompt, content=reply))

    assert dialogue_of(only(trace)) == talks
    assert in_any_order(trace.messages)


def test_the_agents_of_a_strands_graph_take_turns_in_one_talk():
    trace, own = Trace("strands.telemetry.tracer"), {"session.id": "parcel"}
    graph = trace.span("invoke_graph", None, {"~operation.name": "invoke_graph"})
    for sent, reply in ((ASK, said("assistant", "Ghent")), (said("user", "From the tracker: Ghent"), DONE)):
        trace.span("chat", trace.span("run", graph, AGENT | own), chat([sent], reply) | own)

    assert dialogue_of(only(trace)) == TALK


def test_a_second_instrumentation_inside_a_graph_adds_no_session_and_no_call():
    spans = Thread("graph").turn("Weather?", "Sunny.")
    inner = Trace("opentelemetry.instrumentation.openai_v2")
    inner.id = spans[0].trace_id
    inner.span("chat", spans[0], chat([ASK], DONE))
    inner.span("GET /", None, {"session.id": "browser"}, scope="app")
    messages = [*inner.messages[:1], *singly(export_request(spans)), *inner.messages[1:]]
    (session,) = sessions_of(messages).values()

    assert (session.name, totals_of(session)["llm_calls"]) == (("langgraph", "graph"), 2)
    assert list(sessions_of(messages[::-1])) == [session.name]


@pytest.mark.parametrize(
    ("attributes", "usage"),
    [
        ({"~usage.input_tokens": 100.0, "~usage.output_tokens": "10"}, Usage(100, 10)),
        ({"~usage.prompt_tokens": 100, "~usage.cache_read_input_tokens": 90}, Usage(10, cache_read=90)),
        ({"~usage.input_tokens": 100, "~usage.cache_creation_input_tokens": "60.0"}, Usage(40, cache_write=60)),
        ({"~usage.input_tokens": 10, "~usage.input_tokens.cached": 90}, Usage(10, cache_read=90)),
        ({"~usage.input_tokens": 100, "openai.response.service_tier": "flex"}, Usage(100, tier="flex")),
        ({"~usage.input_tokens": 100, "~openai.response.service_tier": "default"}, Usage(100)),
        ({"~usage.input_tokens": "many", "~usage.output_tokens": 1.5}, None),
    ],
)
def test_usage_is_read_under_each_name_and_spelling(attributes, usage):
    trace = Trace("client")
    trace.span("chat", None, {"~operation.name": "chat"} | attributes)

    assert only(trace).steps()[1].usage == usage


def test_langchain_names_cached_tokens_after_the_tier():
    counts = {"input_tokens": 100, "output_tokens": 10, "input_token_details": {"priority_cache_read": 90}}
    reply = {
        "type": "ai",
        "content": "Hi.",
        "usage_metadata": counts,
        "response_metadata": {"service_tier": "priority"},
    }
    trace = Trace("langsmith")
    result = json.dumps({"generations": [[{"message": reply}]]})
    trace.span("model", None, {"langsmith.span.kind": "llm", "~completion": result})

    assert only(trace).steps()[1].usage == Usage(10, 10, 90, tier="priority")


def test_log_records_are_kept_and_survive_a_rebuild(central):
    server = central.serve()
    send(server, bare_client_with_logs().messages)
    server.settle()
    server.machine.asz("rebuild")
    server.settle()

    assert dialogue(server, "parcel") == TALK
