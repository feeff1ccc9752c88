from datetime import timedelta

import pytest

from asz_collector.features.summaries.corrections import instructions_in
from asz_collector.features.summaries.text import lesson_history
from samples.claude import START, Session
from tests.support.routes import call_tool

REFUSED = (
    "The user doesn't want to proceed with this tool use. The tool use was rejected (eg. if it was a file edit, the "
    "new_string was NOT written to the file). To tell you how to proceed, the user said:\n"
)
LINT = "cart.go:4:2: Error return value is not checked (errcheck)\n\tfile.Close()\n\t^\n1 issues:\n* errcheck: 1"


def day(number):
    session = Session(start=START + timedelta(days=number))
    session.prompt(f"Work on part {number}.")
    return session


def history():
    refused, interrupted, told = sessions = [day(number) for number in range(3)]
    refused.tool("Bash", {"command": "git push"}, REFUSED + "pull rebase first", error=True)
    interrupted.prompt("[Request interrupted by user]")
    interrupted.talk("Wait, rebase from main first. And don't amend commits! Don't check this in.")
    told.talk("rebase on main before we start").talk("Don't rebase anything.")
    for session in sessions[:2]:
        session.tool("Bash", {"command": "npm run build"}, "Exit code 127\nbash: npm: command not found", error=True)
        session.tool("Bash", {"command": "pnpm run build"}, "Built.")
    for number in range(3, 12):
        sessions.append(session := day(number))
        session.talk("yes").talk("commit this")
        session.tool("Bash", {"command": "go build"}, "Exit code 1\ncart.go:1:1: undefined: tax", error=True)
        session.tool("Read", {"file_path": f"/home/dev/shop/{number}.go"}, "File does not exist.", error=True)
        if number > 7:
            session.tool("Bash", {"command": "make lint | tail"}, LINT)
            edit = {
                "file_path": "/home/dev/shop/cart.go",
                "old_string": "file.Close()",
                "new_string": "return file.Close()",
            }
            session.tool("Edit", edit)
            session.tool("Bash", {"command": "make lint | tail"}, "0 issues.")
    return sessions


def test_each_lesson_comes_once_with_its_fix_and_whether_it_has_stopped(get):
    found = get("/api/lessons")["lessons"]

    assert [(it["text"], it["sessions"], it["trend"]) for it in found] == [
        (
            'Follow the lint rule `errcheck`. It has reported, for example: "Error return value is not checked".',
            4,
            "recurring",
        ),
        ("Pull rebase first.", 3, "stopped"),
        ('`npm run build` has failed with "bash: npm: command not found".', 2, "stopped"),
        ("Don't amend commits.", 1, "once"),
        ("Don't rebase anything.", 1, "once"),
    ]
    assert [it["fix"] and it["fix"]["quote"] for it in found[:3]] == [
        "`file.Close()` became `return file.Close()`",
        None,
        "`pnpm run build` ran without an error",
    ]
    step = found[1]["steps"][-1]
    assert get(f"/api/sessions/{step['link_id']}/steps/{step['step']}")["refusal"]["reason"] == step["quote"]


def test_lessons_follow_the_filters_on_every_surface(desk):
    since = str((START + timedelta(days=5)).date())

    assert "\n- Pull rebase first.\n" in desk.asz("lessons", "--project", "shop").stdout
    assert [it["sessions"] for it in call_tool(desk, "lessons", since=since)["lessons"]] == [4]
    assert "No correction or failure recurs" in desk.asz("lessons", "--project", "nope").stderr


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("oh, please don\u2019t amend commits", ["Don't amend commits"]),
        ("can we not commit the docs?", ["Do not commit the docs"]),
        ("ALWAYS USE TABS.\r\nuse pnpm instead of npm", ["ALWAYS USE TABS", "Use pnpm instead of npm"]),
        ("do we need the model changes first?", []),
        ("I don't see the message", []),
        ("never mind, remove the first two", []),
    ],
)
def test_a_rule_is_told_from_a_question_and_a_remark(message, expected):
    assert [it.text for it in instructions_in(message, is_correction=False)] == expected


@pytest.mark.parametrize(("last_at", "day"), [("2026-03-02T15:04:30.000Z", "2026-03-02"), (None, "an unknown day")])
def test_a_lessons_history_names_its_last_day_or_says_that_it_is_unknown(last_at, day):
    lesson = {"sessions": 1, "last_at": last_at, "sessions_since": 0, "trend": "once"}

    assert lesson_history(lesson) == f"In 1 session, last on {day}."


def test_the_extra_groups_rules_that_share_no_word(laptop, embedding_model):
    laptop.collect(
        *(Session().talk(it) for it in ("Never use emojis.", "Don't use emoticons.", "Never delete branches."))
    )

    by_meaning = laptop.json("lessons", ASZ_MEANING_MODEL=embedding_model)

    assert (by_meaning["grouped_by"], [it["sessions"] for it in by_meaning["lessons"]]) == ("meaning", [2])
    assert laptop.json("lessons")["lessons"] == []
