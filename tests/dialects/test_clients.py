"""Gemini CLI, OpenCode and Copilot CLI from their folders to the store."""

import contextlib
import json

import pytest

from samples import copilot, gemini, opencode
from samples.processes import eventually
from tests.support.clients import stored_bytes

RUNTIMES = {"copilot", "gemini", "opencode"}
SECRET = "ghp_" + "Zq3Xv8Lm1Kd7" * 3


@pytest.fixture
def database(laptop):
    with contextlib.closing(opencode.Database(laptop.home)) as database:
        yield database


def talk_with_each(home, database, cwd, question):
    chat, events, name = gemini.Chat(cwd), copilot.Events(cwd, title=f"In {cwd}"), f"ses_{cwd.rpartition('/')[2]}"
    database.start(name, f"In {cwd}", cwd)
    database.talk(name, question, "Yes.")
    for session in (chat, events):
        session.talk(question, "Yes.")
        session.write(home)
    return chat, events, name


@pytest.mark.parametrize("through", ["asz-agent", "asz view"])
def test_sessions_are_followed_while_they_are_written(laptop, central, database, through):
    chat, events, name = talk_with_each(laptop.home, database, "/home/dev/shop", "One?")
    server = laptop.view() if through == "asz view" else central.serve()
    if through == "asz-agent":
        laptop.follow(server)
    server.await_totals(talks=3)

    database.talk(name, "Two?", "2")  # It would fail at once if a reader held a lock.
    for session in (chat, events):
        session.talk("Two?", "2")
        session.write(laptop.home)
    talk_with_each(laptop.home, database, "/home/dev/blog", "Three?")

    server.await_totals(sessions=6, talks=9, input_tokens=900, output_tokens=90)
    expected = {(runtime, f"/home/dev/{project}") for runtime in RUNTIMES for project in ("shop", "blog")}
    assert eventually(
        lambda: {(it["runtime"], it["project"]) for it in server.get("/api/sessions")["sessions"]} == expected
    )


def test_no_secret_setting_or_excluded_project_is_stored(laptop, database):
    talk_with_each(laptop.home, database, "/home/dev/shop", f"Is {SECRET} valid?")
    talk_with_each(laptop.home, database, "/home/dev/private", "Is it private?")
    database.start("ses_moved")
    database.message_v2("ses_moved", "location-switched", previous={"location": {"directory": "/home/dev/private"}})
    database.write_files()
    database.execute("INSERT INTO credential VALUES ('private')")
    database.execute("UPDATE session SET share_url = 'private'")
    beside = [".gemini/oauth_creds.json", ".gemini/tmp/shop/logs.json", ".copilot/config.json"]
    for path in [*beside, ".local/share/opencode/auth.json", ".local/share/opencode/storage/share/a/b.json"]:
        (laptop.home / path).parent.mkdir(parents=True, exist_ok=True)
        (laptop.home / path).write_text(json.dumps({"value": "private"}) + "\n")
    laptop.configure(exclude=["/home/dev/private"])
    laptop.collect()

    assert {it["runtime"] for it in laptop.json("list")["sessions"]} == RUNTIMES
    stored = stored_bytes(laptop)
    assert (b"valid?" in stored, SECRET.encode() in stored, b"private" in stored) == (True, False, False)
    assert all(runtime in laptop.asz("sources").stdout for runtime in RUNTIMES)


def test_a_runtime_can_be_turned_off(laptop, database):
    talk_with_each(laptop.home, database, "/home/dev/shop", "One?")
    laptop.configure(skip_runtimes=["gemini", "opencode"])
    laptop.collect()

    assert [(it["runtime"], it["title"]) for it in laptop.json("list")["sessions"]] == [
        ("copilot", "In /home/dev/shop")
    ]


def test_a_fork_counts_its_parents_history_once_and_is_linked_to_it(laptop, database):
    chat, events, name = talk_with_each(laptop.home, database, "/home/dev/shop", "One?")
    forks = {chat.id: chat.imported(), events.id: events.fork()}
    database.fork(name, "ses_fork")
    for session in (name, "ses_fork"):
        database.talk(session, "Two?", "2")
    for session in (chat, events, *forks.values()):
        session.talk("Two?", "2")
        session.write(laptop.home)
    laptop.collect()

    assert {"sessions": 6, "talks": 9, "output_tokens": 90}.items() <= laptop.json("stats").items()
    for parent, fork in {name: "ses_fork", **{parent: it.id for parent, it in forks.items()}}.items():
        report = laptop.json("lineage", fork)
        assert (report["parent"]["session_id"], report["manual_review"]) == (parent, False)
    assert laptop.json("verify")["problems"] == []


def gemini_with_a_fork(home, database):
    chat = gemini.Chat()
    child = gemini.Chat(parent=chat.id)
    child.talk("Review it.", "Fine.")
    chat.ask("Delegate.")
    chat.call(gemini.tool("invoke_agent", {"prompt": "Review it."}, agentId=child.id))
    chat.compact("We reviewed.", kept="Delegate.")
    chat.call(say="Done.")
    fork = chat.imported()
    fork.talk("And now?", "Nothing.")
    for it in (chat, child, fork):
        it.write(home)


def opencode_with_a_fork(home, database):
    database.start("ses_a")
    database.start("ses_child", parent="ses_a")
    database.ask("ses_a", "Delegate.")
    database.call("ses_a", opencode.tool("task", {"prompt": "Review it."}, "Fine.", sessionId="ses_child"))
    database.talk("ses_child", "Review it.", "Fine.")
    database.ask("ses_a", {"type": "compaction", "auto": True})
    database.call("ses_a", opencode.text("We reviewed."), summary=True)
    database.fork("ses_a", "ses_fork")
    database.talk("ses_fork", "And now?", "Nothing.")


def copilot_with_a_fork(home, database):
    events = copilot.Events()
    events.ask("Delegate.")
    [call] = events.call(({"name": "task", "arguments": {"prompt": "Review it."}}, None))
    events.agent = "reviewer"
    events.add("subagent.started", toolCallId=call)
    events.talk("Review it.", "Fine.")
    events.agent = None
    events.add("tool.execution_complete", toolCallId=call, success=True, result={"content": "Fine."})
    used = {"inputTokens": 100, "outputTokens": 10}
    events.add("session.compaction_complete", success=True, summaryContent="We reviewed.", compactionTokensUsed=used)
    fork = events.fork()
    fork.talk("And now?", "Nothing.")
    for it in (events, fork):
        it.write(home)


@pytest.mark.parametrize("write", [gemini_with_a_fork, opencode_with_a_fork, copilot_with_a_fork])
def test_a_child_and_a_compaction_that_a_fork_copied_count_once(laptop, database, write):
    write(laptop.home, database)
    laptop.collect()

    wanted = {"sessions": 2, "talks": 2, "child_streams": 1, "compactions": 1, "llm_calls": 4, "tool_calls": 1}
    assert (wanted | {"output_tokens": 40}).items() <= laptop.json("stats").items()


def test_claude_codes_index_gives_the_titles_of_the_sessions_that_may_leave(laptop):
    folder = laptop.projects / "-home-dev"
    folder.mkdir(parents=True)
    for name in ("shop", "private"):
        prompt = {"type": "user", "uuid": name, "cwd": f"/home/dev/{name}", "message": {"content": "One?"}}
        (folder / f"{name}.jsonl").write_text(json.dumps(prompt) + "\n")
    entries = [{"sessionId": name, "summary": f"Work on {name}"} for name in ("shop", "private", "gone")]
    (folder / "sessions-index.json").write_text(json.dumps({"entries": [7, *entries]}))
    laptop.configure(exclude=["/home/dev/private"])
    laptop.collect()

    assert [it["title"] for it in laptop.json("list", "--all")["sessions"]] == ["Work on shop"]
    assert b"private" not in stored_bytes(laptop)
