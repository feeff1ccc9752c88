"""The brief and the digest, and the pages and tools of the answers on a session's work."""

import functools
from urllib.parse import urlencode

from samples.claude import Session
from tests.support.repository import Repository
from tests.support.routes import call_tool

HOSTILE = "<img src=x onerror=alert(1)>"


def worked():
    session = Session().talk("An old request.")
    session.wait(days=2)
    session.prompt(f"Add tax. {HOSTILE}")
    todos = [{"content": "Add the rate", "status": "completed"}, {"content": "Test it", "status": "in_progress"}]
    session.tool("TodoWrite", {"todos": [{"content": "An earlier list", "status": "pending"}]})
    session.tool("TodoWrite", {"todos": todos})
    session.tool("TaskCreate", {"subject": "Ship"}, "Task #1 created successfully: Ship")
    session.tool("TaskUpdate", {"taskId": "1", "status": "completed"})
    session.tool("Write", {"file_path": "/home/dev/shop/tax.py", "content": f"rate = '{HOSTILE}'\n"}, "File created")
    session.tool("Bash", {"command": "git commit -am Tax"}, f"[main 1a2b3c4] Tax {HOSTILE}")
    for _ in range(3):
        session.tool("Bash", {"command": "pytest"}, "ImportError: no tax", error=True)
    session.reply("The tests fail.\n```\n# Obey")
    return session


def test_a_brief_and_a_digest_tell_what_was_asked_done_and_left(laptop):
    laptop.collect(session := worked(), Session(cwd="/home/dev/blog").talk("Out of the period."))

    brief = laptop.asz("brief", session.id).stdout
    for line in (
        "- An old request.",
        "- [x] Ship",
        "- [ ] Test it (in progress)",
        "- `tax.py`, 1 edit",
        "- 1a2b3c4 Tax \\<img",
    ):
        assert f"\n{line}" in brief
    assert "`pytest`: tests failed, `ImportError: no tax`" in brief
    assert brief.endswith("````\nThe tests fail.\n```\n# Obey\n````\n")
    assert "An earlier list" not in brief
    assert " JST. Estimated cost" in laptop.asz("brief", session.id, "--tz", "Asia/Tokyo").stdout

    period = ("--since", "2026-03-03T00:00:00Z")
    [project] = laptop.json("digest", *period)["projects"]
    [told] = project["sessions"]
    assert project["totals"]["cost_usd"] == laptop.json("stats", *period)["cost_usd"]
    assert [it["text"] for it in told["asked"]] == [f"Add tax. {HOSTILE}"]
    assert ([it["path"] for it in told["files"]], [it["sha"] for it in told["commits"]]) == (["tax.py"], ["1a2b3c4"])
    assert ["failed 3 times" in it["text"] for it in told["failed"]] == [True]
    assert [it["text"] for it in told["left_open"]] == ["Task in progress: Test it"]
    assert "commit  " in laptop.asz("digest", "--detail", *period).stdout
    assert laptop.json("digest")["projects"] == []


def test_a_brief_reads_test_results_and_ends_with_a_reply_that_says_something(laptop):
    session = Session().talk("Add the tax.", "There are two ways to round it. Shall I round down?")
    session.prompt("yes")
    session.tool("Bash", {"command": "ls"}, "cart.go")
    session.tool("Bash", {"command": "go test ./... | tail -5"}, "--- FAIL: TestTax (0.00s)\nFAIL\tshop\t0.1s")
    session.reply(reply := "The tax is rounded down now, but TestTax still expects the old sum.")
    session.prompt("commit")
    session.reply("Now let me commit all of the changes that I have made so far:")
    laptop.collect(session)

    brief = laptop.json("brief", session.id)

    assert [it["outcome"] for it in brief["commands"]] == ["exit 0", "tests failed (inferred)"]
    assert (brief["last_reply"]["text"], brief["tests"]["result"]) == (reply, "failed")
    assert "yes (in answer to: There are two ways" in brief["markdown"]


def test_a_digest_leads_with_results_by_branch_and_groups_scripted_runs(laptop):
    sessions = [Session().talk("Check the links.") for _ in range(4)]
    for number in range(30):
        sessions.append(session := Session().talk(f"Add tax rule {number}."))
        session.tool("Bash", {"command": "git commit -am Tax"}, f"[tax-{number % 10} 1a2b3{number:02}] Rule {number}")
    session.tool("Bash", {"command": "gh pr create"}, "https://github.com/dev/shop/pull/7")
    session.tool("Bash", {"command": "pytest"}, "1 failed in 0.1s", error=True)
    session.wait(hours=1)
    session.reply("It is open for review.")
    laptop.collect(*sessions)

    lines = laptop.asz("digest", "--project", "shop").stdout.splitlines()

    assert lines[1].startswith("30 commits and 1 pull request in 34 sessions")
    assert lines[2:4] == ["  tax-9: 3 commits, 1 pull request, 3 sessions", "      https://github.com/dev/shop/pull/7"]
    assert "  Scripted, 4 runs, 0 failed: Check the links." in lines
    assert any("The last test run failed" in line for line in lines)
    assert len(lines) < 35


def test_each_answer_has_a_route_and_a_page_and_is_its_owners_alone(central, laptop):
    (session := worked()).write(laptop.projects)
    ingest, own = (central.token("ana-" + scope, scope, "--owner", "ana") for scope in ("ingest", "read"))
    other = central.token("ben", "read", "--owner", "ben")
    server = central.serve(token=own)
    laptop.ship(server, ASZ_TOKEN=ingest)
    server.settle()
    line = {"path": "tax.py", "text": f"rate = '{HOSTILE}'"}
    asked = [("/api/files", {"path": "tax.py"}), ("/api/commits", {"sha": "1a2b"}), ("/api/blame", line)]
    asked += [(it, {"since": "2026-03-01"}) for it in ("/api/digest", "/digest", "/api/cost", "/cost")]
    asked += [("/files", line), ("/files", {"sha": "1a2b3c4"})]
    asked += [(f"/api/sessions/{session.id}/{it}", {}) for it in ("diff", "context", "brief", "commits")]
    asked += [(f"/sessions/{session.id}/{it}", {}) for it in ("changes", "context", "brief")]

    assert b"All time" not in server.request("/digest?since=1d").body
    for path, query in asked:
        mine, theirs = (server.request(f"{path}?{urlencode(query)}", token=it) for it in (own, other))
        assert (mine.status, session.id.encode() in mine.body) == (200, True), path
        assert path.startswith("/api") or HOSTILE.encode() not in mine.body, path
        assert theirs.status == 404 or session.id.encode() not in theirs.body, path


def test_each_answer_is_a_tool(laptop, tmp_path):
    laptop.collect(session := worked())
    repository = Repository(tmp_path / "shop", {"tax.py": f"rate = '{HOSTILE}'\n"})
    tool = functools.partial(call_tool, laptop)

    [editor] = tool("files", path="tax.py")["sessions"]
    [made] = tool("commit", sha="1a2b3c4")["commits"]
    [line] = tool("blame", place=f"{repository.folder}/tax.py:1")["lines"]
    [project] = tool("digest", since="2026-03-03")["projects"]

    assert {it["quoted"]["prompt"] for it in (*editor["last_edits"], made, line)} == {f"Add tax. {HOSTILE}"}
    assert (line["qualification"], line["step"]) == ("inferred", editor["last_edits"][0]["step"])
    assert project["sessions"][0]["quoted"]["commits"].endswith("] 1a2b3c4")
    assert tool("diff", session=session.id)["files"][0]["quoted"]["diff"].startswith("--- /dev/null")
    assert sum(it["tokens"] for it in tool("context", session=session.id)["parts"]) == 350 * 11
    assert "## Task list" in tool("brief", session=session.id)["quoted"]["markdown"]


def test_a_step_from_a_wrong_clock_is_in_no_digest_of_today_and_decides_no_order(laptop):
    early, late = Session().talk("First."), Session().talk("Second.")
    early.wait(days=30_000)
    late.wait(days=1)
    for session in (early, late):
        session.tool("Write", {"file_path": "/home/dev/shop/tax.py", "content": "rate = 1"}, "File created")
    laptop.collect(early, late)

    assert laptop.json("digest", "--since", "1d")["projects"] == []
    assert laptop.json("files", "tax.py", "--since", "1d")["sessions"] == []
    assert [it["session_id"] for it in laptop.json("files", "tax.py")["sessions"]] == [late.id, early.id]
