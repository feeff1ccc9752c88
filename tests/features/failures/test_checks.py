import contextlib
import json
import random
import threading

import pytest

from asz_collector.projections import stretches
from asz_collector.projections.checks import RULES
from asz_collector.queries.findings import list_findings
from asz_collector.queries.parameters import Filters, Paging
from asz_collector.queries.types import FindingListing
from asz_collector.queries.view import viewing
from samples import codex
from samples.claude import Session
from tests.support.inprocess import Desk


def fail(session, commands):
    for command in commands:
        session.tool("Bash", {"command": command}, "no", error=True)


def edit(session, *texts):
    for before, after in texts:
        session.tool("Edit", {"file_path": "cart.py", "old_string": before, "new_string": after})


def compact(session, times):
    for _ in range(times):
        session.reply("Working.")
        session.compact()


def miss_cache(session, times):
    session.reply("Hit.", usage={"input_tokens": 1, "output_tokens": 1, "cache_read_input_tokens": 50_000})
    for _ in range(times):  # The session's closing reply is one more miss.
        session.reply("Miss.", usage={"input_tokens": 50_000, "output_tokens": 1})


def leave_hanging(session, interrupted):
    session.call({"type": "text", "text": "Running."}, session.tool_use("Bash", {"command": "sleep 999"}))
    if interrupted:
        session.interrupt()
    session.prompt("Next.")


def stay_silent(session, interrupted):
    session.tool("Bash", {"command": "make"})
    if interrupted:
        session.interrupt()
    session.prompt("Next.")


def spend(session, output_tokens):
    session.reply("Long.", usage={"input_tokens": 0, "output_tokens": output_tokens})


def refuse(session, times, words="The user doesn't want to proceed with this tool use."):
    for _ in range(times):
        session.tool("Bash", {"command": "rm -r build"}, words, error=True)


def complain(session, prompts):
    for prompt in prompts:
        session.reply("Try now.")
        session.prompt(prompt)


# What a session does, with an argument that makes a finding and one that just does not.
CASES = {
    "repeated_failure": (fail, "aaa", "aab"),
    "repeated_refusal": (refuse, 3, 2),
    "repeated_denial": (lambda session, times: refuse(session, times, "This command requires approval"), 3, 2),
    "still_failing": (complain, ["It doesn't work.", "Still broken."], ["It doesn't work.", "Still, thanks."]),
    "error_run": (fail, "abcde", "abcd"),
    "undone_edit": (lambda session, texts: edit(session, *texts), ["ab", "cd", "ba", "dc"], ["ab", "cd", "ba", "de"]),
    "never_returned": (leave_hanging, False, True),
    "no_reply": (stay_silent, False, True),
    "repeated_compaction": (compact, 2, 1),
    "cache_collapse": (miss_cache, 2, 1),
    "over_budget": (spend, 3_400_000, 3_300_000),
}


def session_that(does, argument):
    session = Session()
    session.prompt("Go.")
    does(session, argument)
    session.reply("Done.")
    return session


@pytest.mark.parametrize("rule", RULES)
def test_a_rule_finds_its_case_and_not_the_near_miss(tmp_path, rule):
    does, bad, fine = CASES[rule]
    guilty = session_that(does, bad)
    with contextlib.closing(Desk(tmp_path)) as desk:
        for session in (guilty, session_that(does, fine)):
            session.write(desk.projects)
        desk.collect()
        with viewing(desk.store, desk.settings) as view:
            findings = list_findings(view, Filters(), FindingListing(), Paging())["findings"]

    assert [(it["rule"], it["session_id"], bool(it["steps"])) for it in findings] == [(rule, guilty.id, True)]


@pytest.mark.parametrize("seed", range(4))
def test_findings_kept_current_stretch_by_stretch_equal_a_fresh_judgement(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(stretches, "STRETCH_STEPS", 8)
    session, chance = Session(), random.Random(seed)
    with contextlib.closing(Desk(tmp_path)) as desk:
        for does, *arguments in chance.choices(list(CASES.values()), k=20):
            session.prompt("Go.")
            does(session, chance.choice(arguments))
            session.write(desk.projects)
            desk.collect()
            assert desk.problems() == []
        with viewing(desk.store, desk.settings) as view:
            assert len(list_findings(view, Filters(), FindingListing(), Paging())["findings"]) >= 3


def test_check_fails_ci_by_the_thresholds_in_the_settings(laptop):
    laptop.collect(session_that(fail, "aaa"))
    assert "failed 3 times" in laptop.asz("check", status=1).stdout
    assert "no session matches" in laptop.asz("check", "--project", "another", status=1).stderr

    for setting in (4, False):
        laptop.configure(checks={"repeated_failure": setting})
        assert laptop.json("check")["findings"] == []


def test_a_child_that_was_waited_for_or_stopped_has_no_finding_nor_have_calls_that_were_dropped(laptop):
    def launched(tool, result="Done.", arguments=lambda child: {"task_id": child}):
        session = Session().talk("Review.")
        (child := session.child()).prompt("Review.")
        session.result(
            session.request("Task", {"prompt": "Review."}), "", status="async_launched", agentId=child.agent_id
        )
        session.tool(tool, arguments(child.agent_id), result)
        return session

    fine = [launched("TaskStop"), launched("Bash", arguments=lambda child: {"command": f"tail {child}.output"})]
    open_ended = [launched("SendMessage"), launched("TaskOutput", "<status>running</status>")]
    fine.append(dropped := Session().talk("Build."))
    for number in range(6):
        dropped.tool("Bash", {"command": f"make {number}"}, "Sibling tool call errored" if number else "no", error=True)
    thread = codex.Rollout(codex.TURNS).ask("Review.")
    (helper := thread.spawn("Review.")).call(say="Fine.").finish().write(laptop.codex)
    answer = json.dumps({"status": {helper.id: {"completed": "Fine."}}, "timed_out": False})
    thread.call(codex.Tool("wait_agent", {"targets": [helper.id]}, answer)).call(say="Fine.").finish().write(
        laptop.codex
    )
    laptop.collect(*fine, *open_ended)

    found = laptop.json("check", status=1)["findings"]
    assert sorted((it["session_id"], it["rule"]) for it in found) == [(it.id, "never_returned") for it in open_ended]


def test_messages_name_what_failed_and_whether_the_agent_recovered(tmp_path):
    def tests(session, results, last="pytest -q"):
        for result in results:
            session.tool("Bash", {"command": "pytest -q"}, result, error=True)
        session.tool("Bash", {"command": last}, "passed")

    stuck, mending, asked, fetched, cut_off = sessions = [Session().talk("Begin.") for _ in range(5)]
    tests(stuck, [f"collected\nImportError: no cart\ntook 0.{n}s" for n in range(3)])
    tests(mending, ["3 failed", "2 failed", "1 failed"], last="cd shop && pytest tests")
    edit(asked, "ab", "cd")
    edit(asked.talk("Take that back."), "ba", "dc")
    child = fetched.child()
    child.prompt("Review.")
    fetched.result(fetched.request("Task", {"prompt": "Review."}), "", status="async_launched", agentId=child.agent_id)
    answer = (
        f"<retrieval_status>success</retrieval_status><task_id>{child.agent_id}</task_id><status>completed</status>"
    )
    fetched.tool("TaskOutput", {"task_id": child.agent_id}, answer)
    cut_off.api_error("API Error: 500 Overloaded")
    with contextlib.closing(Desk(tmp_path)) as desk:
        for session in sessions:
            session.write(desk.projects)
        desk.collect()
        with viewing(desk.store, desk.settings) as view:
            found = list_findings(view, Filters(), FindingListing(), Paging())["findings"]

    assert {(it["session_id"], it["message"]) for it in found} == {
        (stuck.id, 'Bash `pytest -q` failed 3 times in a row ("ImportError: no cart"); a later test run passed'),
        (
            cut_off.id,
            'The Talk ended at a failed model request ("API Error: 500 Overloaded"); no reply has followed',
        ),
    }


def messages(laptop, *sessions):
    laptop.collect(*sessions)
    return [(it["message"], it["count"]) for it in laptop.json("check", status=1)["findings"]]


def test_one_event_is_one_finding_and_ordinary_work_is_none(laptop):
    renamed, debugged, tested, cut_off, compacted, overloaded = sessions = [Session().talk("Go.") for _ in range(6)]
    names = [(f"old_{number}()", f"new_{number}()") for number in range(3)]
    edit(renamed, *names)
    renamed.reply("The names clash.")
    edit(renamed, *(pair[::-1] for pair in names))
    for change in (("pay()", 'print("here")\npay()'), ("import os", "import os\nimport re")):
        edit(debugged, change, change[::-1])
    edit(tested, "ab", "ba", "ab")
    laptop.configure(checks={"undone_edit": 1})
    cut_off.prompt("More.")
    cut_off.request("Bash", {"command": "git commit"})
    compacted.request("Read", {"file_path": "cart.py"})
    compacted.compact()
    compacted.talk("Go on.")
    for _ in range(2):
        overloaded.prompt("Again.")
        overloaded.api_error("API Error: 529 Overloaded")
    overloaded.talk("Once more.")

    assert sorted(messages(laptop, *sessions)) == [
        (
            'The Talk ended at a failed model request ("API Error: 529 Overloaded"); the agent replied later (2 times)',
            2,
        ),
        ('The agent made 3 edits to cart.py and undid them unasked, saying "The names clash."', 1),
    ]
    assert laptop.json("stats")["failed_talks"] == 2


def test_a_test_that_keeps_failing_is_found_behind_pipes_and_across_commands(laptop):
    session = Session().talk("Fix the tax.")
    for lines in (10, 20, 30):
        output = "--- FAIL: TestTax (0.00s)\n    tax_test.go:9: got 1, want 0\nFAIL"
        session.tool("Bash", {"command": f"go test ./... | tail -{lines}"}, output)

    assert messages(laptop, session) == [
        ('Test TestTax failed 3 times in a row ("tax_test.go:9: got 1, want 0"); no later attempt succeeded', 1)
    ]


def test_check_does_not_pass_before_what_was_received_is_assembled(laptop):
    laptop.collect(Session().talk("Hello."))
    with contextlib.closing(Desk(laptop.home)) as desk:
        session_that(fail, "aaa").write(desk.projects)
        desk.land()
        assert "still to be assembled" in laptop.asz("check", "--wait", 0, status=1).stderr
        (assembling := threading.Timer(0.5, desk.pipeline.drain)).start()
        report = laptop.json("check", status=1)
        assembling.join()

    assert report["rules"] == [{"rule": "repeated_failure", "findings": 1, "sessions": 1}]
