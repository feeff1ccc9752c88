import contextlib
import random

import pytest

from asz_collector.projections import stretches
from asz_collector.projections.checks import RULES
from asz_collector.queries.findings import FindingListing, list_findings
from asz_collector.queries.parameters import Filters, Paging
from asz_collector.queries.view import viewing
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


# What a session does, with an argument that makes a finding and one that just does not.
CASES = {
    "repeated_failure": (fail, "aaa", "aab"),
    "error_run": (fail, "abcde", "abcd"),
    "undone_edit": (lambda session, texts: edit(session, *texts), ["ab", "ba"], ["ab", "bc"]),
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
    laptop.asz("check", "--project", "another")

    for setting in (4, False):
        laptop.configure(checks={"repeated_failure": setting})
        assert laptop.json("check")["findings"] == []
