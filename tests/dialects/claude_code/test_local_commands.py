"""Whose the work after a local command is."""

import pytest

from tests.dialects.claude_code.reading import read, steps_of


def talks(it):
    return [(talk.kind, it.text(talk.input), it.text(talk.reply)) for talk in it.talks()]


def test_a_command_that_the_model_answers_is_a_prompt_and_the_title(session):
    session.command("/goal", "Goal set", "all tests pass")
    session.reply("They pass.")
    session.command("/model", "Set", "opus")
    session.command("/plan", "Enabled", "a cache")
    session.reply("Here is a plan.")
    it = read(session)

    assert talks(it) == [
        ("prompt", "/goal all tests pass", "They pass."),
        ("command", "/model opus", None),
        ("prompt", "/plan a cache", "Here is a plan."),
    ]
    assert it.structure.facts.title == "/goal all tests pass"


@pytest.mark.parametrize("moment", range(4))
def test_a_command_during_a_run_leaves_the_work_with_the_prompt(session, moment):
    session.prompt("Test it.")
    tool = session.tool_use("Bash", {"command": "pytest"})
    work = [
        lambda: session.call({"type": "text", "text": "Testing."}, id="msg_01abcdefghijklmnopqrstuv"),
        lambda: session.call(tool, id="msg_01abcdefghijklmnopqrstuv"),
        lambda: session.result(tool["id"], "1 passed"),
        lambda: session.reply("It passes."),
    ]
    work.insert(moment, lambda: session.command("/rename", "Renamed", "tests"))
    for write in work:
        write()
    it = read(session)

    assert talks(it) == [("prompt", "Test it.", "It passes."), ("command", "/rename tests", None)]
    assert {step.talk for kind in ("model_call", "tool") for step in steps_of(it, kind)} == {0}
