"""Spans in the shapes that each framework writes."""

import json
import random

import pytest

from asz_assembler.records import Usage
from asz_collector.dialects import OVER_OTLP
from asz_collector.dialects.otel.frameworks import RUNTIMES
from samples.spans import Thread, export_request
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

ASK, DONE = said("user", "Where is my parcel?"), said("assistant", "In Ghent.")
TALK = [("Where is my parcel?", "In Ghent.")]
AGENT = {"~operation.name": "invoke_agent"}


def tool(name, id, result, **arguments):
    call = {"~tool.call.id": id, "~tool.call.arguments": json.dumps(arguments), "~tool.call.result": result}
    return {"~operation.name": "execute_tool", "~tool.name": name, **call}


def answered(id, key="response", text="Ghent"):
    return said("user", {"type": "tool_call_response", "id": id, key: text})


def flat_chat(prompt, **reply):
    """The attributes of a model call, as OpenInference has them."""
    flat = {f"llm.output_messages.0.message.{key}": it for key, it in {"role": "assistant", **reply}.items()}
    sent = {"llm.input_messages.0.message.role": "user", "llm.input_messages.0.message.content": prompt}
    return flat | sent | {"openinference.span.kind": "LLM", "llm.token_count.prompt": 100}


def pydantic_ai():
    trace, own = Trace("pydantic-ai"), {"~conversation.id": "parcel"}
    childs = {"~conversation.id": "another", "pydantic_ai.root_conversation_id": "parcel"}
    request = said("assistant", asked("c1", "track", parcel=7))
    repeated = {"pydantic_ai.all_messages": json.dumps([ASK, request]), "~aggregated_usage.input_tokens": 200}
    agent = trace.span("invoke_agent", None, AGENT | own | repeated)
    trace.span("chat", agent, chat([ASK], request) | own)
    call = trace.span("execute_tool", agent, tool("track", "c1", "Ghent", parcel=7) | own)
    child = trace.span("invoke_agent", call, AGENT | childs)
    trace.span("chat", child, chat([said("user", "Track 7.")], said("assistant", "Ghent")) | childs)
    trace.span("chat", agent, chat([ASK, request, answered("c1", "result")], DONE) | own)
    return trace


def google_adk():
    """The first agent hands over, and the second calls a child. No tool's span has the id of its request."""
    trace, own, childs = Trace("gcp.vertex.agent"), {"~conversation.id": "parcel"}, {"~conversation.id": "another"}
    workflow = trace.span("invoke_workflow", None, {"~operation.name": "invoke_workflow"} | own)
    trace.span("invoke_agent", workflow, AGENT | own)
    agent = trace.span("invoke_agent", workflow, AGENT | own)
    sent, request = (
        [ASK, said("user", "For context: the desk handed over.")],
        said("assistant", asked("track_0", "track")),
    )
    trace.span("generate_content", agent, chat(sent, request, "generate_content") | own)
    call = trace.span("execute_tool track", agent, tool("track", "adk-1", "Ghent"))
    child = trace.span(
        "invoke_workflow", call, {"~operation.name": "invoke_workflow", "~workflow.nested": True} | childs
    )
    child = trace.span("invoke_agent", child, AGENT | childs)
    trace.span("generate_content", child, chat([said("user", "Track 7.")], said("assistant", "Ghent")) | childs)
    trace.span("execute_tool (merged)", agent, {"~operation.name": "execute_tool", "~tool.call.id": "merged"})
    trace.span("generate_content", agent, chat([*sent, request, answered("track_0")], DONE) | own)
    return trace


def strands():
    trace, own = Trace("strands.telemetry.tracer"), {"session.id": "parcel"}

    def run(parent, own, prompt, reply):
        events = [("~user.message", {"content": json.dumps([{"text": prompt}])})]
        ending = [("~choice", {"message": reply + "\n"})]
        agent = trace.span(
            "agent", parent, {"~operation.name": "invoke_agent", "~usage.input_tokens": 999} | own, events + ending
        )
        cycle = trace.span("cycle", agent, {"~operation.name": "execute_event_loop_cycle"} | own, events)

        def model(*blocks):
            choice = ("~choice", {"message": json.dumps(blocks)})
            trace.span("chat", cycle, {"~operation.name": "chat", "~usage.input_tokens": 100} | own, [*events, choice])

        return cycle, model

    cycle, model = run(None, own, "Where is my parcel?", "In Ghent.")
    model({"toolUse": {"toolUseId": "c1", "name": "track", "input": {"parcel": 7}}})
    events = [("~tool.message", {"content": '{"parcel": 7}'}), ("~choice", {"message": '[{"text": "Ghent"}]'})]
    named = {"~operation.name": "execute_tool", "~tool.name": "track", "~tool.call.id": "c1"}
    run(trace.span("tool", cycle, named | own, events), {}, "Track 7.", "Ghent")[1]({"text": "Ghent"})
    model({"text": "In Ghent."})
    return trace


def openinference(scope):
    trace = Trace(scope)

    def span(name, parent, kind, **more):
        return trace.span(name, parent, {"openinference.span.kind": kind, "session.id": "parcel"} | more)

    def model(parent, prompt, **reply):
        span("response", parent, "LLM", **flat_chat(prompt, **reply))

    root = span("Agent workflow", None, "AGENT")
    span("desk", root, "AGENT", **{"agent.name": "desk"})
    agent = span("post", root, "AGENT", **{"agent.name": "post"})
    request = {"tool_calls.0.tool_call.id": "c1", "tool_calls.0.tool_call.function.name": "track"}
    model(agent, "Where is my parcel?", **request)
    call = span("track", agent, "TOOL", **{"tool.name": "track", "output.value": "Ghent"})
    model(span("tracker", span("Agent workflow", call, "CHAIN"), "AGENT"), "Track 7.", content="Ghent")
    model(agent, "Where is my parcel?", content="In Ghent.")
    return trace


WITH_A_CHILD = {
    "pydantic-ai": pydantic_ai,
    "google-adk": google_adk,
    "strands": strands,
    "openai-agents": lambda: openinference("openinference.instrumentation.openai_agents"),
    "otel": lambda: openinference("openinference.instrumentation.something_else"),
}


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


def bare_client_with_logs():
    trace = Trace("opentelemetry.instrumentation.openai_v2")
    root = trace.span("POST /chat", None, {"session.id": "parcel"}, scope="app")
    call = {"id": "c1", "function": {"name": "track", "arguments": '{"parcel": 7}'}}
    for result, reply in ((None, {"tool_calls": [call]}), ("Ghent", {"content": "In Ghent."})):
        model = trace.span("chat", root, {"~operation.name": "chat", "~usage.input_tokens": 100})
        trace.log("~system.message", model, {"content": "Be brief."})
        trace.log("~user.message", model, {"content": "Where is my parcel?"})
        if result:
            trace.log("~assistant.message", model, {"tool_calls": [call]})
            trace.log("~tool.message", model, {"id": "c1", "content": result})
        trace.log("~choice", model, {"index": 0, "message": reply})
    trace.log("~something.new", model, {"content": "?"})
    return trace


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


def pydantic_ai_approval():
    first, second = Trace("pydantic-ai"), Trace("pydantic-ai")
    own, request = {"~conversation.id": "parcel"}, said("assistant", asked("c1", "track"))
    deferred = {"final_result": json.dumps({"approvals": [{"tool_name": "track", "tool_call_id": "c1"}]})}
    first.span("chat", first.span("run", None, AGENT | own | deferred), chat([ASK], request) | own)
    denial = answered("c1", "result", "The tool call was denied.")
    second.span("chat", second.span("run", None, AGENT | own), chat([ASK, request, denial], DONE) | own)
    return first, second


def google_adk_approval():
    first, second = Trace("gcp.vertex.agent"), Trace("gcp.vertex.agent")
    own, request = {"~conversation.id": "parcel"}, said("assistant", asked("track_0", "track"))
    agent = first.span("run", None, AGENT | own)
    first.span("chat", agent, chat([ASK], request))
    first.span("tool", agent, tool("track", "adk-1", '{"error": "This tool call requires confirmation."}'))
    agent = second.span("run", None, AGENT | own)
    second.span("tool", agent, tool("track", "adk-1", '{"error": "This tool call is rejected."}'), error="TOOL_ERROR")
    second.span("chat", agent, chat([ASK, request, answered("track_0")], DONE))
    return first, second


def strands_approval():
    first, second = Trace("strands.telemetry.tracer"), Trace("strands.telemetry.tracer")
    own, request = {"session.id": "parcel"}, said("assistant", asked("c1", "track"))
    agent = first.span("run", None, AGENT | own, [("~choice", {"message": "May I?", "finish_reason": "interrupt"})])
    first.span("chat", agent, chat([ASK], request))
    named = {"~operation.name": "execute_tool", "~tool.name": "track", "~tool.call.id": "c1"}
    first.span("tool", agent, named, [("~tool.message", {"content": "{}"})])
    agent = second.span("run", None, AGENT | own)
    second.span("tool", agent, tool("track", "c1", "Ghent"))
    second.span("chat", agent, chat([ASK, request, answered("c1")], DONE))
    return first, second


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
