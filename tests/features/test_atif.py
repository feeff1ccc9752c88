"""ATIF trajectories, out and in."""

import json

import atif
import pytest

from samples.claude import Session
from tests.support.histories import all_bytes
from tests.support.round_trips import KEPT

SECRET = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"


def totals(machine):
    found = machine.json("stats")
    return {key: found[key] for key in KEPT}


def with_sub_agents():
    session = Session().talk("Is the mill open?", "It opens at nine.")
    session.command("/usage")
    session.prompt("Check the flour.")
    session.tool("Bash", {"command": "weigh flour"}, "no scales", error=True)
    with session.agent("Count the sacks.") as child:
        with child.agent("Look in the loft.", background=True) as grandchild:
            grandchild.reply("Four there.")
        child.reply("Eleven sacks.")
    session.compact()
    session.api_error()
    return session


def trajectory(*steps, **fields):
    steps = [{"step_id": number, **step} for number, step in enumerate(steps, 1)]
    agent = {"name": "miller", "version": "2", "model_name": "openai/gpt-4o"}
    return {"schema_version": "ATIF-v1.8", "session_id": "run-1", "agent": agent, "steps": steps} | fields


def user(message, **fields):
    return {"source": "user", "message": message, **fields}


def agent(message, **fields):
    metrics = {"prompt_tokens": 100, "completion_tokens": 10, "cached_tokens": 40}
    return {"source": "agent", "message": message, "metrics": metrics, **fields}


def saved(machine, document, name="trajectory.json", encoding="utf-8"):
    (path := machine.home / name).write_text(json.dumps(document, indent=1), encoding=encoding, newline="\r\n")
    return path


def test_an_export_is_valid_and_comes_back_with_the_same_totals_once(laptop, any_store):
    laptop.collect(session := with_sub_agents())
    laptop.asz("export", session.id, "-o", path := laptop.home / "mill.atif.json")
    document = atif.Trajectory.model_validate_json(path.read_bytes())

    (child,) = document.subagent_trajectories
    (delegating,) = (step for step in document.steps if step.tool_calls and step.tool_calls[0].function_name == "Agent")
    assert [ref.trajectory_id for ref in delegating.observation.results[0].subagent_trajectory_ref] == [
        child.trajectory_id
    ]
    assert child.subagent_trajectories[0].steps[-1].message == "Four there."

    any_store.asz("import", path)
    assert totals(any_store) == totals(laptop)
    assert "Added nothing" in any_store.asz("import", path).stderr
    assert "Added nothing" in laptop.asz("import", path).stderr
    assert totals(any_store) == totals(laptop)
    assert any_store.json("search", "loft")["hits"]
    any_store.asz("verify")


def test_a_fork_marks_its_inherited_steps_and_does_not_bill_them(laptop, central):
    original = Session().talk("One.")
    laptop.collect(original, fork := original.fork().talk("Two."))
    laptop.asz("export", fork.id, "--format", "atif", "-o", path := laptop.home / "fork.json")
    central.asz("import", path)

    steps = atif.Trajectory.model_validate_json(path.read_bytes()).steps
    assert [(bool(it.is_copied_context), bool(it.metrics)) for it in steps if it.source == "agent"] == [
        (True, False),
        (False, True),
    ]
    assert (totals(central)["talks"], totals(central)["llm_calls"]) == (1, 1)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_another_agents_files_are_read_with_their_sub_agents_and_continuation(laptop, encoding):
    calls = [
        {"tool_call_id": f"c{it}", "function_name": "bash_command", "arguments": {"keystrokes": "ls"}} for it in "12"
    ]
    screen = {"results": [{"content": f"réserve.txt {SECRET}"}]}
    refs = [{"trajectory_path": "summary.json"}, {"trajectory_path": "../outside.json"}]
    compaction = {
        "source": "system",
        "message": "Summarised.",
        "extra": {"context_management": {"type": "compaction", "boundary": "replace"}},
        "observation": {"results": [{"subagent_trajectory_ref": refs}]},
    }
    saved(laptop, trajectory(user("Sum up."), agent("Summary."), session_id="other"), "summary.json")
    saved(laptop, trajectory(user("Private."), agent("Private.")), "../outside.json")
    saved(laptop, trajectory(user("List it.", is_copied_context=True), agent("Done.", llm_call_count=3)), "next.json")
    steps = user([{"type": "text", "text": "List it."}]), agent("", tool_calls=calls, observation=screen), compaction
    path = saved(laptop, trajectory(*steps, continued_trajectory_ref="next.json"), encoding=encoding)

    assert "../outside.json, which is not in its folder" in laptop.asz("import", path).stderr
    laptop.asz("import", laptop.home / "next.json")

    found = totals(laptop)
    assert [found[key] for key in KEPT[:5]] == [1, 1, 1, 5, 2]
    assert (found["input_tokens"], found["cache_read_tokens"], found["compactions"]) == (180, 120, 1)
    shown = laptop.asz("show", "run-1", "--steps").stdout
    assert ("réserve.txt" in shown, SECRET in shown, "Private" in shown) == (True, False, False)


def test_a_file_that_has_grown_takes_the_place_of_the_earlier_one_and_a_forgotten_one_stays_out(laptop):
    steps = [user("Grind the barleycorn."), agent("Grinding.")]
    laptop.asz("import", saved(laptop, trajectory(*steps)))
    laptop.asz("import", path := saved(laptop, trajectory(*steps, agent("Ground."))))
    assert (totals(laptop)["talks"], totals(laptop)["llm_calls"]) == (1, 2)

    laptop.asz("forget", "run-1")
    assert "has forgotten" in laptop.asz("import", path).stderr
    assert (totals(laptop)["sessions"], b"barleycorn" in all_bytes(laptop.home / "store")) == (0, False)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Dear diary", "neither an asz bundle nor an ATIF trajectory"),
        ('{"steps": [\n{"source": "us', "line 2"),
        ('{"type": "user"}\n{"type": "assistant"}\n', "JSON lines"),
        ("[]", "is no JSON object"),
        ('{"session": {}, "talks": []}', "has no list of `steps`"),
        ('{"steps": []}', "has no `agent`"),
        (json.dumps(trajectory(user("Hi."), {"source": "robot"})), "step 2 whose `source`"),
        (json.dumps(trajectory(schema_version="ATIF-v2.0")), "asz reads 1.0 to 1.8"),
        ("[" * 100_000, "nested too deeply"),
    ],
    ids=range(9),
)
def test_a_file_that_is_no_trajectory_gets_its_cause(laptop, text, cause):
    (path := laptop.home / "file.json").write_text(text)
    assert cause in laptop.asz("import", path, status=1).stderr
