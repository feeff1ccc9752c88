"""Each runtime's way of recording an edit and a commit, held against git itself."""

import contextlib

import pytest

from asz_collector.projections import git_output
from samples import codex, copilot, gemini, hermes, opencode
from tests.support.repository import Agent, Repository

ASKED = "Add the rate."
FIRST, LAST = "rate = 0.1  # of the price\nround = 2\n", "rate = 0.2  # of the price\nround = 2\n"
COMMIT = "git add -A && git commit -m Rate"


def by_codex(machine, folder, printed):
    thread = codex.Rollout(cwd=folder).ask(ASKED).event("thread_settings_applied", thread_settings={"cwd": folder})
    added = "".join(f"+{line}\n" for line in FIRST.splitlines())
    patch = f"*** Begin Patch\n*** Add File: tax.py\n{added}*** Add File: gone.py\n+x\n*** End Patch"
    thread.call(codex.shell(f"cd src && apply_patch <<'END'\n{patch}\nEND"))
    changed = "@@\n-rate = 0.1  # of the price\n+rate = 0.2  # of the price"
    thread.call(codex.patch(f"*** Update File: src/tax.py\n{changed}\n*** Delete File: src/gone.py"))
    thread.call(codex.patch("*** Update File: src/tax.py\n@@\n-no\n+such", "apply_patch verification failed"))
    thread.call(codex.shell(COMMIT, printed)).finish().write(machine.codex)


def by_gemini(machine, folder, printed):
    chat, path = gemini.Chat(folder), f"{folder}/src/tax.py"
    chat.ask(ASKED)
    made = {"filePath": path, "newContent": FIRST, "isNewFile": True}
    chat.call(gemini.tool("write_file", {"file_path": "src/tax.py", "content": FIRST}, resultDisplay=made))
    chat.call(gemini.tool("replace", {"file_path": path, "old_string": "0.1", "new_string": "0.2"}))
    chat.call(gemini.tool("replace", {"file_path": path, "old_string": "2", "new_string": "3"}, "No.", "cancelled"))
    chat.call(gemini.tool("run_shell_command", {"command": COMMIT}, f"Output: {printed}Process Group PGID: 9"))
    chat.write(machine.home)


def by_opencode(machine, folder, printed):
    path = f"{folder}/src/tax.py"
    with contextlib.closing(opencode.Database(machine.home)) as database:
        database.start("ses_1", cwd=folder)
        database.ask("ses_1", ASKED)
        for call in (
            opencode.tool("write", {"filePath": path, "content": FIRST}, exists=False, filepath=path),
            opencode.tool("edit", {"filePath": path, "oldString": "0.1", "newString": "0.2"}),
            opencode.tool("edit", {"filePath": path, "oldString": "2", "newString": "3"}, "Two places.", "error"),
            opencode.tool("bash", {"command": COMMIT}, printed),
        ):
            database.call("ses_1", call)


def by_copilot(machine, folder, printed):
    events, path = copilot.Events(folder), f"{folder}/src/tax.py"
    events.ask(ASKED)
    events.call(copilot.tool("create", {"path": path, "file_text": FIRST}))
    events.call(copilot.tool("edit", {"path": path, "old_str": "0.1", "new_str": "0.2"}))
    events.call(copilot.tool("edit", {"path": path, "old_str": "2", "new_str": "3"}, success=False))
    events.call(copilot.tool("bash", {"command": COMMIT}, printed))
    events.write(machine.home)


def by_hermes(machine, folder, printed):
    calls = [
        ("write_file", {"path": "src/tax.py", "content": FIRST}, {"bytes_written": len(FIRST)}),
        ("patch", {"path": "src/tax.py", "old_string": "0.1", "new_string": "0.2"}, {"success": True}),
        ("patch", {"path": "src/tax.py", "old_string": "2", "new_string": "3"}, {"error": "Two places."}),
        ("terminal", {"command": COMMIT}, {"output": printed, "exit_code": 0}),
    ]
    with contextlib.closing(hermes.StateDb(machine.hermes)) as state:
        state.start("one", cwd=folder)
        state.append("one", hermes.user(ASKED))
        for number, (name, arguments, result) in enumerate(calls):
            state.append(
                "one", hermes.assistant(None, (f"c{number}", name, arguments)), hermes.result(f"c{number}", result)
            )


@pytest.mark.parametrize("record", [by_codex, by_gemini, by_opencode, by_copilot, by_hermes])
def test_a_file_a_commit_and_a_line_lead_to_their_prompt(laptop, tmp_path, record):
    repository = Repository(tmp_path / "shop", {})
    repository.put("src/tax.py", LAST)
    record(laptop, str(repository.folder), repository.run(COMMIT))
    laptop.collect()

    [editor] = laptop.json("files", "shop/src/tax.py")["sessions"]
    [made] = laptop.json("commit", repository.run("git rev-parse HEAD").strip())["commits"]
    [changed] = laptop.json("diff", editor["session_id"])["files"]
    lines = laptop.json("blame", repository.folder / "src/tax.py")["lines"]

    assert len(editor["edits"]) == 2
    assert (made["prompt"]["text"], made["qualification"]) == (ASKED, "observed")
    assert [it["written_by"]["step"] for it in lines] == [it["step"] for it in editor["edits"]][::-1]
    if record is by_hermes:  # It does not say whether a file that it writes was there before.
        assert changed["qualification"] == "partial"
    else:
        assert changed["qualification"] == "observed"
        assert repository.run("git diff HEAD~ HEAD").endswith(changed["diff"])


def test_a_commit_in_later_output_is_inferred_and_one_in_quoted_words_is_none(laptop, tmp_path):
    repository = Repository(tmp_path / "shop", {})
    repository.put("tax.py", LAST)
    printed = repository.run(COMMIT)
    thread = codex.Rollout().ask(ASKED).call(codex.shell(COMMIT, "Running hooks"))
    thread.call(codex.Tool("write_stdin", {"session_id": 4}, printed.replace("\n", "\r\n"))).write(laptop.codex)
    laptop.collect()

    [made] = laptop.json("commit", repository.run("git rev-parse HEAD").strip())["commits"]
    assert (made["subject"], made["qualification"]) == ("Rate", "inferred")
    assert git_output.made_by('grep -A1 "git commit" notes.txt', printed, True) == []
    assert len(git_output.made_by('echo "Now: $(git commit -am Rate)"', printed, True)) == 1


def test_remask_and_forget_reach_every_answer(any_store, tmp_path):
    agent = Agent(Repository(tmp_path / "shop", {}))
    session = agent.stream
    session.prompt("Use walrus42.")
    agent.write("walrus42.py", "name = 'walrus42'\n")
    agent.shell("git add -A && git commit -m 'Use walrus42'")
    sha = agent.repository.run("git rev-parse HEAD").strip()
    for _ in range(3):
        session.tool("Bash", {"command": "ping walrus42"}, "no host walrus42", error=True)
    any_store.collect(session)
    of_all = [
        ("commit", sha),
        ("digest", "--since", "2026-01-01"),
        ("files", "walrus42.py", "--runtime", "claude-code"),
    ]
    questions = [*of_all[:2], *((it, session.id) for it in ("diff", "brief", "context"))]
    assert all("walrus42" in any_store.asz(*it).stdout for it in (*questions, of_all[2]))

    any_store.configure(mask_patterns=["walrus\\d+"])
    any_store.asz("remask")
    assert [it for it in (*questions, of_all[2]) if "walrus42" in any_store.asz(*it).stdout] == []
    assert session.id in any_store.asz("commit", sha).stdout

    any_store.asz("forget", session.id)
    assert [it for it in of_all if session.id in any_store.asz(*it).stdout] == []
    any_store.asz("verify")
