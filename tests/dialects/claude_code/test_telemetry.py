"""Claude Code's own telemetry: alone it tells the session, and beside the files it only measures."""

import pytest

from asz_assembler.records import Usage
from asz_collector.core.units import frame
from samples.claude import Session
from tests.dialects.claude_code.exporting import Export, exported_session
from tests.dialects.claude_code.reading import ANSWERED, loose_ends, only, pieces, read, steps_of, texts

OUTLINE = [
    ("prompt", [["input", "model_call", "tool", "model_call", "agent_call", "model_call", "text"]]),
    ("prompt", [ANSWERED]),
]


@pytest.mark.parametrize("order", [1, -1])
def test_alone_it_gives_talks_calls_tools_and_children(order):
    session, export = exported_session()
    [child] = session.children
    it = only((export.spans + export.logs)[::order])
    assert it.outline() == OUTLINE
    assert it.outline(child.agent_id) == [("delegated", [["model_call", "text"]])]
    assert [(it.text(talk.input), it.text(talk.reply)) for talk in it.talks()] == [
        ("Run the tests.", "It was a typo."),
        ("Thanks.", "Welcome."),
    ]
    assert {(call.usage, call.duration_ms) for call in steps_of(it, "model_call")} == {(Usage(10, 20, 300, 40), 700)}
    [tool] = steps_of(it, "tool")
    assert (it.content(tool.content).command, tool.outcome, tool.duration_ms) == ("pytest", "error", 250)
    assert ("starts", child.tool_id, child.agent_id, "exact_unique") in it.relations()
    assert (it.structure.facts.title, loose_ends(it)) == ("Run the tests.", [])


def test_log_records_without_tracing_are_enough():
    _, export = exported_session(traced=False)
    assert only(export.logs).outline() == OUTLINE


def test_spans_alone_do_not_say_which_call_asked_for_a_tool():
    _, export = exported_session()
    it = only(export.spans)
    assert it.outline() == [(kind, [[step for step in run if step != "text"]]) for kind, [run] in OUTLINE]
    assert [tool.qualification for tool in steps_of(it, "tool")] == ["proposed"]


def test_what_is_not_recorded_is_unavailable_and_names_its_setting():
    session = Session()
    export = Export(session.id)
    export.prompt("<REDACTED>")
    session.request("Bash", {})
    export.call(session.lines[-1], reply="<REDACTED>")
    export.tool(session.lines[-1], None)
    steps = only(export.logs).steps()
    assert [step.content for step in steps] == [None] * 4
    assert [step.note.split()[1] for step in steps if step.note] == [
        "OTEL_LOG_USER_PROMPTS=1",
        "OTEL_LOG_ASSISTANT_RESPONSES=1",
        "OTEL_LOG_TOOL_DETAILS=1",
    ]


def test_commands_failures_and_side_calls():
    session = Session()
    export = Export(session.id)
    export.prompt("/usage")
    export.prompt("Go.")
    export.call(session.reply("A title"), query_source="generate_session_title")
    export.log("api_error", export.root, error="Overloaded")
    export.log("plugin_loaded", export.root)
    it = only(export.logs)
    assert it.outline() == [("command", [["command"]]), ("prompt", [["input", "api_error"]])]
    assert it.structure.streams["side-calls"].kind == "auxiliary"
    assert (texts(it, "api_error"), loose_ends(it)) == (["Overloaded"], [])


@pytest.mark.parametrize("signals", [["spans"], ["logs"], ["spans", "logs"]])
@pytest.mark.parametrize("order", [1, -1])
def test_with_the_files_it_only_adds_durations(order, signals):
    session, export = exported_session()
    export.call(Session().reply("A title"), query_source="generate_session_title")
    telemetry = [evidence for name in signals for evidence in getattr(export, name)]
    it, files = only((pieces(session) + telemetry)[::order]), read(session)

    assert {key: (step.id, step.usage, step.resolution) for key, step in it.structure.steps.items()} == {
        key: (step.id, step.usage, step.resolution) for key, step in files.structure.steps.items()
    }
    assert (it.relations(), loose_ends(it)) == (files.relations(), [])
    assert {(step.kind.value, step.duration_ms) for step in it.structure.steps.values() if step.key} == {
        ("model_call", 700),
        ("tool", 250),
        ("agent_call", 250),
    }


def test_a_disagreement_is_a_conflict_and_the_files_stand():
    session = Session()
    export = Export(session.id)
    export.prompt("Go.")
    session.tool("Bash", {"command": "make"})
    export.call(session.lines[0], output_tokens=999)
    export.tool(session.lines[0], None, success=False)
    call, tool = only(pieces(session) + export.logs).steps()
    assert (call.resolution, call.usage.output) == ("conflict", 20)
    assert (tool.resolution, tool.outcome) == ("conflict", "ok")


def test_a_unit_that_cannot_be_decoded_is_counted():
    _, export = exported_session()
    it = only([*export.logs, (export.logs[0][0], frame([b"\xff"]))])
    assert (it.outline(), loose_ends(it)) == (OUTLINE, [*loose_ends(only(export.logs)), ("unreadable", "logs")])
