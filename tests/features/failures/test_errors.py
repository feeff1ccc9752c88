"""From a clue to its step, in the terminal: errors, the outline, and totals."""

import os
import pty
import subprocess
from datetime import timedelta

import pytest

from asz_collector.features.failures.groups import ALWAYS_LISTED
from samples.claude import START, Session
from samples.processes import BIN
from tests.support.histories import busy_session
from tests.support.routes import call_tool

SHOP = "5eed0000-0000-4000-8000-000000000002"
REFUSED = (
    "The user doesn't want to proceed with this tool use. The tool use was rejected (eg. if it was a file edit, the "
    "new_string was NOT written to the file). To tell you how to proceed, the user said:\nuse pnpm"
)


def history():
    shop = Session(SHOP).talk("Say hello.", "Hello.")
    shop.prompt("Fix the build.")
    for line in (3, 41):
        shop.tool(
            "Bash", {"command": "make"}, f"Exit code 2\ncc -c\nsrc/f{line}.c:{line}:1: error: no type", error=True
        )
    shop.reply("Now I will")
    shop.tool("Bash", {"command": "npm install"}, REFUSED, error=True)
    shop.interrupt()
    blog = Session(cwd="/home/dev/blog", start=START + timedelta(days=1))
    blog.prompt("Build it.")
    blog.tool("Bash", {"command": "make"}, "Exit code 1\n/usr/lib/x.c:7:22: error: no type\n\x1b[2J", error=True)
    blog.tool("Read", {"file_path": "/a"}, "<tool_use_error>File does not exist.</tool_use_error>", error=True)
    return shop, blog, shop.fork().talk("Go on.")


def test_errors_are_grouped_and_counted_once_and_refusals_stand_apart(get):
    found = get("/api/errors")

    assert [(it["message"], it["count"], it["sessions"], len(it["steps"])) for it in found["groups"]] == [
        ("Compile error: no type", 3, 2, 3),
        ("File does not exist.", 1, 1, 1),
    ]
    assert found["groups"][1]["steps"][0]["asked"] == "/a"
    assert found["groups"][0]["first_at"] < found["groups"][0]["last_at"] == found["groups"][0]["steps"][0]["time"]
    assert [(it["count"], it["steps"][0]["reason"]) for it in found["refusals"]] == [(1, "use pnpm")]
    assert [it["count"] for it in get("/api/errors", project="blog", tool="Bash")["groups"]] == [1]
    assert get("/api/errors", cursor=get("/api/errors", limit=1)["next"])["groups"] == found["groups"][1:]
    assert get("/api/errors", group=found["groups"][1]["id"][:6])["groups"] == found["groups"][1:]


def test_a_long_list_leaves_out_causes_that_few_sessions_had_and_dropped_calls_are_no_failures(laptop):
    sessions = [Session().talk("Go.") for _ in range(2)]
    for letter in "abcdefghijklmnopqrstuv":
        sessions[0].tool("Fetch", {}, f"Cause {letter}", error=True)
    for session in sessions:
        session.tool("Fetch", {}, "Offline", error=True)
        session.tool("Read", {}, "<tool_use_error>Sibling tool call errored</tool_use_error>", error=True)
    laptop.collect(*sessions)

    found, totals = laptop.json("errors", "-n", "100"), laptop.json("stats")
    assert (len(found["groups"]), found["unlisted"]) == (23, {"groups": 0, "count": 0})
    assert (found["counts"]["tool"], totals["failures"], totals["tool_errors"]) == (24, 24, 26)
    told = call_tool(laptop, "errors", limit=50)
    assert (len(told["groups"]), told["rare_causes_left_out"]) == (ALWAYS_LISTED, 3)
    assert "--all" in laptop.asz("errors").stderr


def test_a_compile_error_is_one_cause_in_a_build_and_in_a_test_run(any_store):
    session = Session().talk("Go.")
    session.tool("Bash", {"command": "go build"}, "Exit code 1\na.go:1:1: undefined: rate", error=True)
    session.tool("Bash", {"command": "go test | tail"}, "b.go:2:2: undefined: tax\nFAIL\tshop [build failed]")
    any_store.collect(session)

    found = any_store.json("errors")
    assert [(it["kind"], it["count"]) for it in found["groups"]] == [("tool", 2)]
    assert found["counts"] == {"tool": 1, "test": 1, "model": 0, "node": 0}
    assert [it["count"] for it in any_store.json("errors", "--kind", "test")["groups"]] == [1]


def test_the_ids_that_errors_and_search_print_lead_to_the_step_and_its_talk(desk):
    lines = desk.asz("errors", "--project", "shop").stdout.splitlines()
    for line in (lines[4], desk.asz("search", "f41").stdout):
        session, step, *_ = line.split()
        shown = desk.asz("show", session[:8], "--step", step[:6]).stdout
        assert "src/f41.c:41:1" in shown
    talk = desk.asz(*shown.splitlines()[0].split()[2:]).stdout
    assert step in talk
    assert "refused by the person" in talk
    assert "Say hello" not in talk
    assert "from 1 to 2" in desk.asz("show", SHOP, "--talk", "3", status=1).stderr


def test_the_outline_says_how_each_talk_ended_in_the_readers_zone(desk):
    first, second = desk.json("show", SHOP, "--outline")["talks"]

    assert (first["ending"], first["reply"]) == ("replied", "Hello.")
    assert (second["ending"], second["reply"]) == ("refused, interrupted", None)
    assert "Reply:\n    Now I will" not in desk.asz("show", SHOP).stdout
    there = f"{START + timedelta(hours=9):%F %H:%M}"
    assert there in desk.asz("show", SHOP, "--outline", "--tz", "Asia/Tokyo").stdout
    assert there in desk.asz("show", SHOP, "--steps", TZ="Asia/Tokyo").stdout
    assert there in desk.asz("search", "hello", "--tz", "Asia/Tokyo").stdout
    started = f"- Started: {there.replace(' ', 'T')}"
    assert started in desk.asz("export", SHOP, "--format", "markdown", "--tz", "Asia/Tokyo").stdout
    assert started in desk.asz("export", SHOP, "--format", "markdown", TZ="Asia/Tokyo").stdout


@pytest.mark.parametrize("narrowed", [(), ("--since", f"{START + timedelta(seconds=5):%FT%TZ}")])
def test_sessions_talks_and_kinds_of_token_add_up(any_store, narrowed):
    any_store.collect(busy_session(), *history())

    for by in ("session", "talk", "token"):
        found = any_store.json("stats", "--by", by, *narrowed)
        assert len(found["groups"]) > 3
        for name in ["cost_usd", *["tool_calls", "talks", "child_streams"] * (by != "token")]:
            assert sum(it[name] or 0 for it in found["groups"]) == pytest.approx(found[name]), (by, name)


def test_a_tool_has_its_active_sessions_and_no_cost_and_no_made_up_duration(desk):
    row = next(it for it in desk.asz("stats", "--by", "tool").stdout.splitlines() if it.startswith("Read")).split()

    assert row == ["Read", "1", "1", "0", "unavailable", "unavailable", "1", "0"]
    assert {it["cost_usd"] for it in desk.json("stats", "--by", "tool")["groups"] if it["key"]} == {None}


def test_an_unknown_step_gets_the_nearest_or_the_reason(desk):
    step = desk.json("search", "f41")["hits"][0]["step"]

    assert step in desk.asz("show", SHOP, "--step", f"{step[:3]}z{step[4:]}", status=1).stderr
    assert "at least 4" in desk.asz("show", SHOP, "--step", step[:2], status=1).stderr
    assert "did you mean main?" in desk.asz("show", SHOP, "--stream", "mainn", "--outline", status=1).stderr
    assert "--steps" in desk.asz("show", SHOP, "--step", "zzzzzz", status=1).stderr


def test_a_time_in_the_far_future_decides_no_order(any_store):
    right, wrong = Session(), Session(start=START.replace(year=2099))
    for session in (right, wrong):
        session.prompt("Build it.")
        for _ in range(2):
            session.tool("Bash", {"command": "make"}, "no rule", error=True)
    any_store.collect(right, wrong)

    for query in ("make", "--failed"):
        first = any_store.json("search", query, "-n", "3")
        hits = first["hits"] + any_store.json("search", query, "--cursor", first["next"])["hits"]
        assert [it["session_id"] for it in hits] == [right.id, right.id, wrong.id, wrong.id]
    (group,) = any_store.json("errors")["groups"]
    assert (group["count"], group["last_at"]) == (4, group["steps"][0]["time"])
    assert group["steps"][0]["session_id"] == right.id


def test_long_output_goes_to_the_pager_on_a_terminal(laptop):
    session = Session()
    for number in range(30):
        session.talk(f"Task {number}")
    laptop.collect(session)
    keyboard, terminal = pty.openpty()
    env = laptop.env | {"PAGER": f"tee {laptop.home / 'paged'}", "LINES": "10", "COLUMNS": "200", "TERM": "xterm"}
    subprocess.run([BIN / "asz", "list"], stdin=terminal, stdout=terminal, env=env, check=True)
    assert not (laptop.home / "paged").exists()
    subprocess.run([BIN / "asz", "show", session.id], stdin=terminal, stdout=terminal, env=env, check=True)
    os.close(keyboard), os.close(terminal)

    assert "Task 29" in (laptop.home / "paged").read_text()
