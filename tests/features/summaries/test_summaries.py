"""The context's bill, the brief and the digest, and the pages of all the answers."""

import functools
from urllib.parse import urlencode

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from asz_collector.features.cost.input_split import Context
from samples.claude import Session
from tests.support.repository import Repository
from tests.support.routes import call_tool

HOSTILE = "<img src=x onerror=alert(1)>"


def usage(read, written):
    return {
        "input_tokens": 0,
        "output_tokens": 0,
        "cache_read_input_tokens": read,
        "cache_creation_input_tokens": written,
    }


def test_the_bill_carries_a_result_through_its_epoch_and_prices_a_miss(laptop):
    session = Session()
    session.prompt("Read it")  # Two tokens.
    session.tool("Read", {}, "x" * 35_000, usage=usage(0, 20_002))
    session.tool("Bash", {}, usage=usage(20_002, 10_000))
    session.wait(minutes=9)
    session.tool("Bash", {}, usage=usage(0, 30_502))
    session.compact("y" * 350)
    with session.agent("Look it") as child:
        child.tool("Bash", {}, usage=usage(0, 5002))
    session.lines[-2]["message"]["usage"] = usage(20_000, 100)
    laptop.collect(session)

    bill, totals = laptop.json("context", session.id), laptop.json("stats")

    assert {it["key"]: it["tokens"] for it in bill["parts"]} == {
        "system": 4 * 20_000 + 5000,
        "tool:Read": 2 * 10_000,
        "unexplained": 500,
        "summaries": 100,
        "prompts": 3 * 2 + 2,
    }
    assert bill["tokens"] == totals["cache_read_tokens"] + totals["cache_write_tokens"]
    assert sum(it["cost_usd"] for it in bill["parts"]) == pytest.approx(totals["cost_usd"])
    assert [bill["costliest_steps"][0][it] for it in ("key", "size", "calls", "cost_usd")] == [
        "tool:Read",
        10_000,
        2,
        0.075,
    ]
    [miss] = bill["cache_misses"]
    assert (miss["tokens"], miss["likely_cause"]) == (30_002, "a pause of 9 min")
    assert miss["cost_usd"] == pytest.approx(30_002 * (3.75 - 0.3) / 1e6, abs=1e-6)
    assert [it["compacted"] for it in bill["growth"][0]["calls"]] == [False, False, False, True]


counts = st.integers(0, 500)


@settings(max_examples=150)
@given(
    st.lists(
        st.tuples(
            st.lists(st.tuples(st.sampled_from(["thinking", "prompts"]), counts), max_size=3),
            counts,
            counts,
            counts,
            st.booleans(),
        )
    )
)
def test_the_parts_add_up_however_the_context_grows_and_shrinks(calls):
    context, tokens, cost = Context(has_system_prompt=True), 0, 0
    for added, read, written, fresh, resets in calls:
        if resets and fresh % 3 == 0:
            context.reset()
        for key, estimate in added:
            context.add(key, None, estimate)
        context.fit(read + written + fresh)
        context.bill([(read, 1), (written, 12), (fresh, 10)])
        tokens, cost = tokens + read + written + fresh, cost + read + 12 * written + 10 * fresh
    context.settle()

    assert (sum(it.tokens for it in context.everything), sum(it.cost for it in context.everything)) == (tokens, cost)
    assert all(it.tokens >= 0 and it.cost >= 0 for it in context.everything)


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
    assert "`pytest`: failed, `ImportError: no tax`" in brief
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
    assert "commit  " in laptop.asz("digest", *period).stdout
    assert laptop.json("digest")["projects"] == []


def test_each_answer_has_a_route_and_a_page_and_is_its_owners_alone(central, laptop):
    (session := worked()).write(laptop.projects)
    ingest, own = (central.token("ana-" + scope, scope, "--owner", "ana") for scope in ("ingest", "read"))
    other = central.token("ben", "read", "--owner", "ben")
    server = central.serve(token=own)
    laptop.ship(server, ASZ_TOKEN=ingest)
    server.settle()
    line = {"path": "tax.py", "text": f"rate = '{HOSTILE}'"}
    asked = [("/api/files", {"path": "tax.py"}), ("/api/commits", {"sha": "1a2b"}), ("/api/blame", line)]
    asked += [(it, {"since": "2026-03-01"}) for it in ("/api/digest", "/digest")]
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
