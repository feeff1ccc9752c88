"""Real LangGraph graphs, under each of the four instrumentations."""

import random
import re
from pathlib import Path

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from asz_collector.projections.checks.wording import Wording
from asz_collector.projections.stretches import findings_in
from samples.processes import Machine
from tests.support.tracing import dialogue_of, everything, send, sessions_of, singly

WITH_NODES = ("openinference", "traceloop", "langsmith")
with_nodes = pytest.mark.parametrize("instrumentation", WITH_NODES)
with_all = pytest.mark.parametrize("instrumentation", (*WITH_NODES, "genai"))

QUESTION = "question: Where do quokkas live?"
GONE = "the index is gone"


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    with Machine(tmp_path_factory.mktemp("graphs")) as machine:
        machine.run("python", "-m", "samples.graphs", machine.home, PYTHONPATH=str(Path(__file__).parents[2]))
        yield machine


def recorded(machine, instrumentation, name):
    return singly(
        ExportTraceServiceRequest.FromString((machine.home / instrumentation / name / "spans.pb").read_bytes())
    )


@pytest.fixture
def run(machine, instrumentation):
    def assembled(name):
        ((runtime, thread), session), *others = sessions_of(recorded(machine, instrumentation, name)).items()
        assert (runtime, thread, others) == ("langgraph", name, [])
        return session

    return assembled


def of_kind(session, kind, stream="main"):
    return [step for step in session.steps(stream) if step.kind == kind]


def endings(session):
    return [talk.ending for talk in session.talks()]


@with_nodes
def test_a_talk_has_the_graphs_input_and_result_and_its_nodes_are_steps(run):
    session = run("rag")

    result = "answer: On Rottnest.\n\ngrade: yes\n\ndocuments: Quokkas live on Rottnest."
    assert dialogue_of(session) == [(QUESTION, result)]
    nodes = of_kind(session, "node")
    assert [(it.name, it.visit.stage, session.text(it.content)) for it in nodes] == [
        ("retrieve", 0, "documents: Quokkas live on Rottnest."),
        ("generate", 1, "answer: On Rottnest."),
        ("grade", 2, "grade: yes"),
    ]
    assert None not in [it.duration_ms for it in nodes]


@with_nodes
def test_fields_beside_the_messages_are_named(run):
    assert dialogue_of(run("beside_messages")) == [
        ("It is down.\n\ncustomer: numbat", "We are on it.\n\npriority: urgent")
    ]


@with_nodes
def test_a_field_named_resume_is_input_and_documents_come_last_without_their_wrapping(run):
    result = "verdict: hire\n\nreferences:\n- page_content: Reliable.\n- metadata:\n  - by: zoo"
    assert dialogue_of(run("hiring")) == [("resume: Ten years with quokkas.", result)]


@with_nodes
def test_a_state_with_a_role_and_a_content_keeps_its_other_fields(run):
    session = run("moderation")

    assert dialogue_of(session) == [("Buy quokkas!\n\nforum: pets", "verdict: spam")]
    assert "verdict: spam" in session.text(of_kind(session, "node")[0].content)


@with_all
def test_a_stream_that_its_caller_leaves_is_no_failure(run):
    session = run("left_unread")

    assert (endings(session), session.steps()[-1].kind, session.talks()[0].reply) == (["finished"], "interrupt", None)


@with_all
def test_a_chat_agent_has_no_steps_for_its_nodes(run):
    assert run("hand_built_agent").outline() == [("prompt", [["input", "model_call", "tool", "model_call", "text"]])]


@with_all
@pytest.mark.parametrize(
    ("name", "node", "error"),
    [
        ("raises", "check", GONE),
        ("subgraph_raises", "research", GONE),
        ("crash_after_tool_error", "report", GONE),
        ("endless", None, "GraphRecursionError"),
    ],
)
def test_what_raises_fails_the_talk(run, instrumentation, name, node, error):
    session = run(name)

    assert (endings(session), session.talks()[0].reply) == (["failed"], None)
    failed = [it for it in session.steps() if it.outcome == "error" and it.kind != "tool"]
    assert [it.name for it in failed] == [node] * bool(node and instrumentation != "genai") + ["graph failed"]
    assert all(error in session.text(it.content) for it in failed)
    [finding] = findings_in(session.structure, ("main", 0), 0, {"no_reply": 1}, Wording(session.content))
    assert finding.message.startswith(f"The run crashed in node {node} (" if failed[1:] else "The run crashed (")


@with_nodes
def test_a_subgraph_is_a_child_with_the_name_of_its_node(run):
    session = run("subgraph_raises")

    (child,) = session.structure.streams.keys() - {"main"}
    assert (session.structure.streams[child].label, of_kind(session, "agent_call")[0].name) == ("research", "research")
    assert [it.name for it in of_kind(session, "node", child)] == ["look"]


@with_nodes
def test_each_attempt_of_a_node_is_a_step(run):
    session = run("retries")

    attempts = [(it.visit.attempt, it.visit.branches, it.outcome) for it in of_kind(session, "node")]
    assert attempts == [(1, 1, "error"), (2, 1, "error"), (3, 1, "ok")]
    assert (endings(session), dialogue_of(session)) == ([None], [(QUESTION, "answer: Fetched.")])


@with_nodes
def test_parallel_branches_share_a_stage_and_each_keeps_its_work(run):
    session = run("fan_out")

    visits = [(it.name, it.visit.stage, it.visit.branches) for it in of_kind(session, "node")]
    assert visits == [("plan", 0, 1), ("read", 1, 2), ("read", 1, 2), ("merge", 2, 1)]
    for node in of_kind(session, "node")[1:3]:
        assert session.text(session.steps()[node.seq + 2].content) in session.text(node.content)


@with_nodes
def test_tasks_that_follow_each_other_are_not_parallel(run):
    steps = run("functional").structure.steps.values()

    assert [(it.visit.stage, it.visit.branches) for it in steps if it.name == "look_up"] == [(0, 1), (1, 1)]


@with_nodes
def test_an_interrupt_shows_its_question_and_the_resume_its_answer(run):
    waiting, answered = run("asks"), run("answered")

    assert (endings(waiting), dialogue_of(waiting)) == (["waiting"], [(QUESTION, None)])
    for session in (waiting, answered):
        (pause,) = of_kind(session, "synthetic")
        assert session.text(pause.content) == "ask: Send this?\n\ndraft: On Rottnest."
    assert answered.text(of_kind(answered, "input")[1].content) == "ship it"
    assert endings(answered) == [None]
    assert dialogue_of(answered)[0][1].endswith("grade: ship it")
    assert endings(run("moves_on")) == ["unanswered", "waiting"]


@with_all
def test_a_breakpoint_is_inferred_where_the_spans_show_what_was_next(run, instrumentation):
    shown = ["stops_before_tools"]
    shown += ["stops_before_send"] * (instrumentation != "genai") + ["stops_before"] * (instrumentation == "traceloop")
    for session in map(run, shown):
        assert (endings(session), session.talks()[0].reply) == (["waiting"], None)
        assert session.steps()[-1].qualification == "proposed"
    if "stops_before" not in shown:
        assert re.search("breakpoint|no interrupts", run("stops_before").steps()[-1].note)
    assert [len(runs) for _, runs in run("goes_on").outline()] == [2]


@with_all
@pytest.mark.parametrize("name", ["edited", "edited_in_the_state"])
def test_an_edited_call_has_the_arguments_that_ran(run, name):
    session = run(name)

    (tool,) = of_kind(session, "tool")
    assert (session.text(tool.content), session.text(tool.ran)) == ("prod", "staging")
    assert (dialogue_of(session), endings(session)) == ([("Wipe it.", "Done.")], [None])
    assert of_kind(run("hand_built_agent"), "tool")[0].ran is None


@with_all
def test_a_rejected_call_is_a_persons_refusal(run):
    session = run("rejected")

    (tool,) = of_kind(session, "tool")
    assert (tool.outcome, tool.refusal.by, session.text(tool.refusal.reason)) == (
        "error",
        "person",
        "Never on a Friday.",
    )


@with_all
@pytest.mark.parametrize("name", ["structured_agent", "structured_node"])
def test_structured_output_is_the_reply_and_leaves_no_call_open(run, name):
    session = run(name)

    assert not session.structure.open_references
    assert re.search("(island|answer): Rottnest", dialogue_of(session)[0][1])


@pytest.mark.parametrize("instrumentation", ["genai"])
def test_a_result_that_was_not_recorded_is_said_to_be_missing(run):
    session = run("rag")

    assert dialogue_of(session) == [(QUESTION, None)]
    assert "records no nodes" in session.steps()[-1].note


@with_nodes
def test_no_models_text_is_the_reply_while_the_graph_runs(machine, instrumentation):
    nodes = [
        it for it in recorded(machine, instrumentation, "rag") if "LangGraph" not in it.scope_spans[0].spans[0].name
    ]
    (session,) = sessions_of(nodes).values()

    assert session.talks()[0].reply is None


@with_all
@pytest.mark.parametrize("name", ["fan_out", "answered", "edited", "subgraph_raises"])
def test_spans_come_in_any_order(machine, instrumentation, name):
    spans = recorded(machine, instrumentation, name)

    assert everything(sessions_of(random.Random(1).sample(spans, len(spans)))) == everything(sessions_of(spans))


def test_lists_pages_and_search_show_it_all(machine):
    server = machine.serve()
    for name in ("rag", "asks", "raises", "fan_out", "edited", "structured_node"):
        send(server, recorded(machine, "langsmith", name))
    server.settle()

    def listed(**query):
        return [it["id"] for it in server.get("/api/sessions", **query)["sessions"]]

    assert (listed(only="waiting"), listed(only="errors")) == (["asks"], ["raises"])
    assert server.get("/api/sessions/rag")["attributes"]["tag"] == ["nightly"]
    assert [it["session_id"] for it in server.get("/api/findings")["findings"]] == ["raises"]
    assert {it["session_id"] for it in server.get("/api/search", q='"both read"')["hits"]} == {"fan_out"}
    (talk,) = server.get("/api/sessions/fan_out/talks")["talks"]
    stages = [stage["nodes"] for stage in talk["path"]["stages"]]
    assert [[node["name"] for node in nodes] for nodes in stages] == [["plan"], ["read", "read"], ["merge"]]
    page = server.request("/sessions/fan_out").body.decode()
    assert all(f'href="/sessions/fan_out/steps/{node["step"]}"' in page for nodes in stages for node in nodes)
    assert "staging" in machine.asz("show", "edited", "--steps").stdout
    assert machine.json("verify")["problems"] == []


@with_nodes
def test_a_talk_has_its_attributes_and_the_graphs_original_input_and_output(run):
    session = run("rag")
    (talk,) = session.talks()

    assert ("prompt_version", "v2") in talk.attributes
    assert session.content(talk.graph_input).arguments == {"question": "Where do quokkas live?"}
    assert session.content(talk.graph_output).arguments["grade"] == "yes"


@with_nodes
def test_a_failed_run_has_its_input_and_its_nodes_traceback(run):
    session = run("raises")
    (talk,) = session.talks()
    (failed,) = (session.content(it.content) for it in of_kind(session, "node") if it.outcome == "error")

    assert (session.content(talk.graph_input).arguments, talk.graph_output) == (
        {"question": "Where do quokkas live?"},
        None,
    )
    assert ("in explode" in failed.traceback, "Traceback" in failed.text) == (True, False)


@with_nodes
@pytest.mark.parametrize(("name", "cause"), [("raises", "check"), ("subgraph_raises", "look")])
def test_of_the_steps_that_one_exception_fails_only_the_innermost_is_its_cause(run, name, cause):
    session = run(name)
    failed = [step for step in session.structure.steps.values() if step.outcome == "error"]

    assert [step.name for step in failed if not step.rethrown] == [cause]
    assert len(failed) > 1
    assert session.talks()[0].duration_ms is not None
