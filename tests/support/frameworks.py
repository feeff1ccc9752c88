"""One exchange about a parcel, in the shapes that each framework writes."""

import json

from tests.support.tracing import Trace, asked, chat, said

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
