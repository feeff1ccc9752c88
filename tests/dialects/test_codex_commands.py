"""Commands and patches that Codex runs inside scripts, or that outlast their tool call."""

import json

import pytest

from asz_collector.dialects import commands
from samples.codex import CWD, MODEL, TURNS, Rollout, Tool, execution, printed, running, script
from tests.dialects.test_codex import read
from tests.support.clients import unread


def ran(assembled):
    """[(command, output, exit code)] for each step that ran a command."""
    found = ((commands.command_of(step, assembled.content), step) for step in assembled.steps())
    return [(text, *commands.result_of(step, assembled.content)[:2]) for text, step in found if text]


def calls(assembled):
    return [step for step in assembled.steps() if step.request and step.key]


def test_a_script_fails_with_a_command_inside_it():
    events = execution("ls", "a.py\n"), execution("make", "no rule\n", 2)
    rollout = Rollout().ask("Build.").call(script("await work()", events=events), script("text(1)", "1"))
    assembled = read(rollout)
    failed, fine = calls(assembled)

    assert (failed.outcome, fine.outcome) == ("error", "ok")
    assert assembled.content(commands.failed_call(failed).content).command == "make"
    assert ran(assembled)[1:] == [("ls", "a.py\n", 0), ("make", "Exit code 2\nno rule\n", 2)]


@pytest.mark.parametrize(
    ("source", "output", "expected", "outcome"),
    [
        (
            r'text(await tools.exec_command({workdir: "/", "cmd": "git commit -m \"Caf\u00e9\""}))',
            [printed("[main 1a2b3c4] Café\n")],
            [('git commit -m "Café"', "[main 1a2b3c4] Café\n", 0)],
            "ok",
        ),
        (
            "text(await Promise.all([tools.exec_command({cmd: 'ls'}), tools.exec_command({cmd: `make`})]))",
            [f"[{printed('a.py')}, {printed('no rule', 2)}]"],
            [("ls", "a.py", 0), ("make", "Exit code 2\nno rule", 2)],
            "error",
        ),
        (
            'show(await tools.exec_command({cmd: "ls"})); show(await tools.exec_command({cmd: "pwd"}))',
            ["a.py\n", "/srv\n"],
            [("ls\npwd", "a.py\n/srv", None)],
            "ok",
        ),
        (
            "for (const it of all) text(await tools.exec_command({cmd: `cat ${it}`}))",
            [printed("one"), printed("missing", 1)],
            [
                (
                    "for (const it of all) text(await tools.exec_command({cmd: `cat ${it}`}))",
                    "Exit code 1\none\nmissing",
                    1,
                )
            ],
            "error",
        ),
    ],
)
def test_commands_that_have_no_event_are_read_from_the_script(source, output, expected, outcome):
    assembled = read(Rollout(TURNS).ask("Go.").call(script(source, *output)))

    assert ran(assembled) == expected
    assert [step.outcome for step in calls(assembled)] == [outcome]
    assert {step.qualification for step in assembled.steps() if step.within is not None} == {"proposed"}


def test_a_call_that_a_script_only_quotes_did_not_run():
    source = '// tools.exec_command({cmd: "rm a"})\ntext(\'tools.exec_command({cmd: "rm b"})\')'
    assembled = read(Rollout(TURNS).ask("Go.").call(script(source, "x")))

    assert [step for step in assembled.steps() if step.within is not None] == []


@pytest.mark.parametrize("output", [printed("", None), printed("1 failed", 1)])
def test_a_command_whose_event_follows_its_script_counts_once_and_fails_that_script(output):
    rollout = Rollout().ask("Test.")
    rollout.call(script('text(await tools.exec_command({cmd: "pytest"}))', output))
    rollout.call(script("await tools.write_stdin({session_id: 7})", events=(execution("pytest", "1 failed", 1),)))
    assembled = read(rollout)

    assert [step.outcome for step in calls(assembled)] == ["error", "ok"]
    assert [it for it in ran(assembled) if it[0] == "pytest"] == [("pytest", "Exit code 1\n1 failed", 1)]


def test_a_patch_that_is_only_in_an_older_event_is_an_edit():
    rollout = Rollout(TURNS).ask("Go.").call(Tool("exec", "await tools.apply_patch(p)", None))
    changes = {f"{CWD}/new.py": {"type": "add", "content": "X = 1\n"}}
    rollout.event("patch_apply_end", call_id="exec-1", success=True, changes=changes)
    rollout.event("dynamic_tool_call_request", callId="d1").event("dynamic_tool_call_response", call_id="d1")
    assembled = read(rollout)
    [edit] = (step for step in assembled.steps() if step.within is not None)

    assert (edit.request.paths, edit.outcome, unread(assembled)) == ((f"{CWD}/new.py",), "ok", [])
    assert assembled.content(edit.content).edits[0].after == "X = 1\n"


@pytest.mark.parametrize("ending", ["event before", "event after", "poll", "event and poll"])
def test_a_command_that_outlasts_its_call_gets_its_output_and_fails_once(ending):
    rollout = Rollout(TURNS).ask("Test.").call(Tool("exec_command", {"cmd": "pytest"}, running(7)))
    if "event" in ending:
        rollout.event("exec_command_end", call_id="call_1_0", aggregated_output="1 failed", exit_code=1)
    if ending == "event before":
        rollout.lines[-2:] = reversed(rollout.lines[-2:])
    if "poll" in ending:
        rollout.call(Tool("write_stdin", {"session_id": 7}, "1 failed", 1))
    assembled = read(rollout)

    assert ran(assembled) == [("pytest", "Exit code 1\n1 failed", 1)]
    [failed] = (step for step in calls(assembled) if step.outcome == "error")
    assert "1 failed" in assembled.text(commands.failed_call(failed).result)


def test_a_failed_model_request_keeps_its_model():
    assembled = read(Rollout().ask("Go.").finish(error={"message": "429"}))

    assert [step.model for step in assembled.steps() if step.kind == "api_error"] == [MODEL]


def test_an_older_event_ties_a_sub_agent_to_its_call():
    parent = Rollout(TURNS).ask("Delegate.").call(Tool("spawn_agent", {"message": "Count."}, json.dumps({"task": "a"})))
    child = Rollout(TURNS, source={"subagent": {"thread_spawn": {"parent_thread_id": parent.id}}}).talk("Count.", "1")
    parent.event("sub_agent_activity", event_id="call_1_0", kind="started", agent_thread_id=child.id)

    assert ("starts", "call_1_0", child.id, "exact_unique") in read(parent, child).relations()


@pytest.mark.parametrize(
    "tool",
    [
        Tool("exec_command", {"cmd": "pytest"}, running(7)),
        script('tools.exec_command({cmd: "pytest"})', printed("", None)),
    ],
)
def test_a_command_whose_end_is_not_recorded_is_still_running(tool):
    assembled = read(Rollout(TURNS).ask("Test.").call(tool))
    [step] = filter(commands.runs_command, assembled.steps())

    assert commands.result_of(step, assembled.content) == ("", None, True)
