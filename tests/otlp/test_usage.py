"""What the model calls in spans count and cost, and what asz says of those that it cannot read."""

import json

import pytest

from asz_collector.projections.pricing import Pricer
from tests.support.tracing import Trace, asked, chat, dialogue_of, everything, said, send, sessions_of, totals_of

ASK, ANSWER = "Is the ferry on time?", "It is ten minutes late."
LANGCHAIN, OPENAI = "openinference.instrumentation.langchain", "openinference.instrumentation.openai"
KIND = "openinference.span.kind"


def only(*traces):
    (session,) = sessions_of([message for trace in traces for message in trace.messages]).values()
    return session


def calls_of(session):
    return [step for step in session.structure.steps.values() if step.kind == "model_call"]


def one_call(model, operation="chat", **attributes):
    trace = Trace("app")
    trace.span(operation, None, {"~operation.name": operation, "~request.model": model} | attributes)
    (call,) = calls_of(only(trace))
    return call


def usage(**counts):
    return {f"~usage.{name.replace('__', '.')}_tokens": value for name, value in counts.items()}


def dollars(call):
    cost = Pricer({}).cost(call.name, call.usage, call.time)
    return cost and round(cost / 10**9, 4)


@pytest.mark.parametrize(
    ("model", "counts", "expected"),
    [
        ("gpt-4o", usage(input=900, cache_read=300, output=50, reasoning=20, total=950), (600, 50, None)),
        ("nova-pro", usage(input=900, cache_read=300, cache_write=100, output=50, total=1350), (900, 50, None)),
        ("gemini-2.5-flash", usage(input=900, cache_read=300, output=50, total=1150), (600, 250, None)),
        ("any", usage(input=900, output=50, reasoning=40, total=990), (900, 90, None)),
        ("any", usage(input=900, cache_read=300, output=50, reasoning=40, total=1290), (900, 90, None)),
        ("claude-haiku-4-5", usage(input=900, output=50, total=5000), (900, 50, True)),
    ],
)
def test_the_total_tells_what_input_and_output_include(model, counts, expected):
    found = one_call(model, **counts).usage
    assert (found.input, found.output, found.incomplete) == expected


@pytest.mark.parametrize(
    ("model", "where"),
    [
        ("deepseek-r1", {"~provider.name": "ollama"}),
        ("deepseek-r1", {"~system": "openai", "server.port": 11434}),
        ("deepseek-r1:32b", {}),
    ],
)
def test_a_local_model_has_no_list_price(model, where):
    counts = usage(input=10**6, output=0)
    assert dollars(one_call(model, **counts, **where)) is None
    assert dollars(one_call("deepseek-r1", **counts, **{"server.address": "127.0.0.1"})) == 0.55


def test_audio_and_image_tokens_have_their_own_prices():
    half_audio = usage(input=10**6, audio__input=500_000, output=10**5, audio__output=50_000)
    assert dollars(one_call("gpt-audio", **half_audio)) == 1.25 + 16 + 0.5 + 3.2
    assert dollars(one_call("gpt-4o-audio-preview", **half_audio)) is None
    assert dollars(one_call("gemini-2.5-flash-image", **usage(input=0, output=10**5, image__output=10**5))) == 3


def test_an_embedding_costs_money_and_is_no_talk():
    assert dollars(one_call("text-embedding-3-small", "embeddings", **usage(total=10**6))) == 0.02
    trace = Trace(OPENAI)
    root = trace.span("answer", None, {KIND: "CHAIN"})
    embedding = {KIND: "EMBEDDING", "embedding.model_name": "text-embedding-3-large"}
    wrapper = trace.span("embed_query", root, embedding)
    trace.span("CreateEmbeddings", wrapper, embedding | {"llm.token_count.prompt": 7})
    trace.span("chat", root, chat([said("user", ASK)], said("assistant", ANSWER)), scope="app")

    session = only(trace)

    assert dialogue_of(session) == [(ASK, ANSWER)]
    assert (totals_of(session)["llm_calls"], totals_of(session)["input_tokens"]) == (2, 107)


def twice_recorded(*, has_app_span, ids, client_tokens=40):
    """A LangChain call and the OpenAI client's own span of it, which is not below LangChain's."""
    framework = Trace(LANGCHAIN)
    client = framework if has_app_span else Trace(OPENAI)
    app = framework.span("POST /ask", None, {}, scope="app") if has_app_span else None
    shared = {KIND: "LLM", "session.id": "ferry", "llm.model_name": "gpt-4o", "llm.token_count.completion": 5}
    reply = {"type": "ai", "content": ANSWER, "response_metadata": {"id": ids[0]}}
    payloads = {"input.value": json.dumps({"messages": [[["user", ASK]]]})}
    payloads["output.value"] = json.dumps({"generations": [[{"message": reply}]]})
    outer = framework.span("ChatOpenAI", app, shared | payloads | {"llm.token_count.prompt": 40})
    response = {"output.value": json.dumps({"id": ids[1]}), "llm.token_count.prompt": client_tokens}
    inner = client.span("ChatCompletion", app, shared | response, scope=OPENAI)
    outer.end_time_unix_nano = inner.end_time_unix_nano + 1
    return framework.messages if has_app_span else framework.messages + client.messages


@pytest.mark.parametrize("has_app_span", [True, False])
@pytest.mark.parametrize("ids", [("chatcmpl-1", "chatcmpl-1"), (None, None)])
def test_a_call_that_two_instrumentations_record_counts_once(has_app_span, ids):
    messages = twice_recorded(has_app_span=has_app_span, ids=ids)
    (session,) = sessions_of(messages).values()

    assert (dialogue_of(session), totals_of(session)["input_tokens"]) == ([(ASK, ANSWER)], 40)
    assert list(session.structure.streams) == ["main"]
    assert everything(sessions_of(messages[::-1])) == everything(sessions_of(messages))


@pytest.mark.parametrize(("ids", "tokens"), [(("chatcmpl-1", "chatcmpl-2"), 40), ((None, None), 41)])
def test_calls_that_only_overlap_are_two(ids, tokens):
    (session,) = sessions_of(twice_recorded(has_app_span=True, ids=ids, client_tokens=tokens)).values()
    assert totals_of(session)["llm_calls"] == 2


def test_the_vercel_ai_sdk_streams_with_a_tool():
    trace = Trace("ai")
    meta = {"ai.telemetry.metadata.sessionId": "ferry", "ai.telemetry.metadata.userId": "u7"}

    def span(operation, parent, **attributes):
        named = {f"ai.{key.replace('_', '.')}": it for key, it in attributes.items()}
        return trace.span(operation, parent, {"ai.operationId": operation} | meta | named)

    model = {"model_id": "claude-haiku-4-5", "model_provider": "anthropic.messages", "usage_outputTokens": 5}
    model |= {"usage_inputTokens": 50, "usage_cachedInputTokens": 30}
    call = {"toolCallId": "c1", "toolName": "timetable", "input": '{"line": 4}'}
    sent = [{"role": "user", "content": [{"type": "text", "text": ASK}]}]
    root = span("ai.streamText", None, prompt=json.dumps({"messages": sent}), response_text=ANSWER, **model)
    first = span("ai.streamText.doStream", root, response_id="m1", response_toolCalls=json.dumps([call]), **model)
    span("ai.toolCall", first, toolCall_name="timetable", toolCall_id="c1", toolCall_result='"+10"')
    span("ai.streamText.doStream", first, response_id="m2", response_text=ANSWER, **model)

    session = only(trace)

    assert (session.name, dialogue_of(session)) == (("otel", "ferry"), [(ASK, ANSWER)])
    totals = totals_of(session)
    assert [totals[it] for it in ("llm_calls", "tool_calls", "input_tokens", "cache_read_tokens")] == [2, 1, 100, 60]
    assert [session.text(it.result) for it in session.steps() if it.request] == ["+10"]
    assert ("user.id", "u7") in session.talks()[0].attributes


def test_the_claude_agent_sdk_has_usage_only_on_its_agents():
    trace = Trace("openinference.instrumentation.claude_agent_sdk")
    agent = {KIND: "AGENT", "llm.model_name": "claude-sonnet-4-5", "llm.token_count.completion": 0}
    texts = {"input.value": ASK, "output.value": ANSWER}
    root = trace.span("ClaudeAgentSDK.query", None, agent | texts | {"llm.token_count.prompt": 10**6})
    task = trace.span("Task", root, {KIND: "TOOL", "tool.name": "Task", "tool.id": "t1", "input.value": "{}"})
    child = trace.span("ClaudeAgentSDK.Task", task, agent | {"llm.token_count.prompt": 1000})
    trace.span("Read", child, {KIND: "TOOL", "tool.name": "Read", "tool.id": "t2", "input.value": "{}"})

    session = only(trace)

    assert dialogue_of(session) == [(ASK, ANSWER)]
    assert (totals_of(session)["tool_calls"], len(session.structure.streams)) == (2, 2)
    # The sum of many calls is no long context.
    assert sorted(map(dollars, calls_of(session))) == [0.003, 3]


def test_a_remote_agents_usage_counts_unless_its_calls_have_spans():
    trace = Trace("app")
    run = trace.span("agent", None, chat([said("user", ASK)], said("assistant", ANSWER), "invoke_agent"))
    assert (dialogue_of(only(trace)), totals_of(only(trace))["input_tokens"]) == ([(ASK, ANSWER)], 100)

    trace.span("chat", run, chat([said("user", ASK)], said("assistant", ANSWER)))
    assert totals_of(only(trace))["input_tokens"] == 100


def test_llamaindex_gives_the_dialogue_and_no_dumps():
    trace = Trace("openinference.instrumentation.llama_index")
    dumps = {"input.value": '{"init_state": {"is_running": false}}', "output.value": "StopEvent(result=AgentOutput("}
    root = trace.span("ReActAgent.run", None, {KIND: "CHAIN"} | dumps)
    model = {KIND: "LLM", "llm.model_name": "gpt-4o"}
    trace.span("OpenAI._prepare_chat_with_tools", root, model)
    wrapper = trace.span("OpenAI.apredict_and_call", root, model)
    sent = {"llm.input_messages.0.message.role": "user", "llm.input_messages.0.message.content": ASK}
    trace.span("OpenAI.astream_chat", wrapper, model | sent | {"output.value": f"assistant: {ANSWER}"})

    session = only(trace)

    assert (dialogue_of(session), totals_of(session)["llm_calls"]) == ([(ASK, ANSWER)], 1)


def test_a_failed_request_keeps_its_model_and_traceloop_its_stated_one():
    trace = Trace("opentelemetry.instrumentation.langchain")
    stated = {"~request.model": "unknown", "traceloop.association.properties.ls_model_name": "gpt-4o-mini"}
    trace.span("chat", None, chat([said("user", ASK)]) | stated, error="429")

    assert [it.model for it in only(trace).steps() if it.kind == "api_error"] == ["gpt-4o-mini"]


@pytest.mark.parametrize("beside_a_known_call", [False, True])
def test_a_model_call_in_an_unknown_format_is_an_unreadable_record(beside_a_known_call):
    trace = Trace("homegrown")
    root = trace.span("request", None, {"http.route": "/ask", "llm.max_output_tokens": 50})
    trace.span("complete", root, {"acme.llm.prompt_tokens": 12})
    if beside_a_known_call:
        wrapper = trace.span("retry", root, {"acme.llm.prompt_tokens": 100})
        trace.span("chat", wrapper, chat([said("user", ASK)], said("assistant", asked("c1", "timetable"))))

    unplaced = only(trace).structure.unplaced.values()

    assert [it.name for it in unplaced if it.kind == "unreadable"] == ["complete from homegrown"]


def test_the_doctor_and_the_pages_report_model_calls_in_an_unknown_format(central):
    server, trace = central.serve(), Trace("homegrown")
    trace.span("complete", None, {"acme.llm.prompt_tokens": 12})
    send(server, trace.messages)

    assert server.settle()["unreadable_records"] == 1
    assert "asz cannot read, from: homegrown (1)" in central.asz("doctor", status=None).stdout
    for page in ("/dashboard", f"/sessions/{trace.id.hex()}"):
        assert b"unknown span format" in server.request(page).body
