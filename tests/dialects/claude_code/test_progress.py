"""A sub-agent whose own file is missing, and whose parent repeats its work in progress lines."""

import pytest

from tests.dialects.claude_code.reading import only, pieces, read, steps_of

EDIT = {"file_path": "/home/dev/shop/tax.py", "old_string": "net", "new_string": "round(net)"}


@pytest.fixture
def child(session):
    session.prompt("Delegate.")
    with session.agent("Round it.") as child:
        child.tool("Edit", EDIT, "Updated.")
        session.report_progress(child)
        child.reply("Rounded.")
    session.reply("Done.")
    return child


def test_its_calls_are_read_from_the_progress_lines(session, child):
    it = read(session, without=("subagent", "sidecar"))
    [edit], [call] = steps_of(it, "tool", child.agent_id), steps_of(it, "model_call", child.agent_id)

    assert it.outline(child.agent_id) == [("delegated", [["input", "model_call", "tool"]])]
    assert (it.content(edit.content).edits[0].after, it.text(edit.result)) == ("round(net)", "Updated.")
    assert call.usage.incomplete
    assert it.structure.streams[child.agent_id].partial
    assert [step.child_missing for step in steps_of(it, "agent_call")] == [True]


@pytest.mark.parametrize("order", [list, reversed])
def test_its_file_takes_their_place_and_the_steps_keep_their_ids(session, child, order):
    before, after = read(session, without=("subagent", "sidecar")), only(list(order(pieces(session))))

    assert after.outline(child.agent_id) == [("delegated", [["input", "model_call", "tool", "model_call", "text"]])]
    assert [it.id for it in after.steps(child.agent_id)[:3]] == [it.id for it in before.steps(child.agent_id)]
    assert not after.structure.streams[child.agent_id].partial
    assert [step.child_missing for step in steps_of(after, "agent_call")] == [False]


def test_a_sub_agent_with_no_record_is_marked_as_missing_but_a_refused_one_is_not(session):
    session.prompt("Delegate.")
    session.tool("Task", {"prompt": "Look."}, "Seen.")
    session.tool("Task", {"prompt": "Look again."}, "No such agent type.", error=True)

    assert [step.child_missing for step in steps_of(read(session), "agent_call")] == [True, False]


def test_a_fork_that_copied_the_progress_lines_counts_them_once(laptop, session, child):
    fork = session.fork()
    fork.talk("And now?")
    for each in (fork, session):
        each.write(laptop.projects)
        laptop.collect()

    assert {"llm_calls": 5, "tool_calls": 2, "child_streams": 1}.items() <= laptop.json("stats").items()
