"""In every runtime, a prompt and a title are what a person typed, and a worktree belongs to its repository."""

import contextlib

import pytest

from asz_collector.projections.worktrees import split_worktree
from samples import codex, copilot, gemini, hermes, opencode
from samples.claude import Session
from tests.support.repository import Repository

ASKED = "Fix the cart."
PASTED = "<goal_context>Ship</goal_context> is in my log. Why?"


def test_a_clients_own_text_is_no_prompt_and_no_title(laptop):
    for version in (codex.EARLY, codex.TURNS):
        thread = codex.Rollout(version).begin()
        for text in ("<permissions instructions>Read.</permissions instructions>", "# AGENTS.md\nBe brief."):
            thread.message("user", text)
        thread.type(f"# Files mentioned by the user:\n## a.png\n## My request for Codex:\n{ASKED}")
        thread.call(say="Done.").finish().talk(PASTED, "A goal.").write(laptop.codex)
    chat = gemini.Chat()
    chat.message("user", [{"text": ASKED}, {"text": "<hook_context>SHOP-4</hook_context>"}])
    chat.call(say="Done.")
    chat.talk(PASTED, "A goal.")
    chat.write(laptop.home)
    events = copilot.Events()
    for text in ('<skill-context name="cart">Sum.</skill-context>', ASKED, PASTED):
        events.talk(text, "Done.")
    events.write(laptop.home)
    with contextlib.closing(opencode.Database(laptop.home)) as database:
        database.start("ses_1", "New session - 2026-03-02T09:00:00.000Z")
        for text in ("<system-reminder>A task ended.</system-reminder>", ASKED, PASTED):
            database.talk("ses_1", text, "Done.")
    with contextlib.closing(hermes.StateDb(laptop.hermes)) as state:
        state.start("one")
        state.append("one", *hermes.exchange(f"[System note: The last turn was cut off.]\n\n{ASKED}", "Done."))
        state.append("one", *hermes.exchange(PASTED, "A goal."))
    laptop.collect()

    sessions = laptop.json("list")["sessions"]
    assert [it["title"] for it in sessions] == [ASKED] * 6
    for it in sessions:
        assert [each["text"] for each in laptop.json("brief", it["id"])["requests"]] == [ASKED, PASTED], it["runtime"]


def test_a_skill_of_hermes_is_the_command_that_called_it(laptop):
    called = (
        '[IMPORTANT: The user has invoked the "review" skill. It is loaded below.]\n\nRead it all.\n\n'
        "The user has provided the following instruction alongside the skill invocation: the cart"
    )
    with contextlib.closing(hermes.StateDb(laptop.hermes)) as state:
        state.start("one")
        state.append("one", *hermes.exchange(called, "Done."))
    laptop.collect()

    assert [it["title"] for it in laptop.json("list")["sessions"]] == ["/review the cart"]


def test_a_worktree_anywhere_belongs_to_its_checkout_and_is_excluded_with_it(new_machine, tmp_path):
    repository, tree = Repository(tmp_path / "shop", {"src/a.py": ""}), tmp_path / "elsewhere"
    repository.run(f"git worktree add -q {tree}")
    open_machine, private = new_machine("open"), new_machine("private")
    private.configure(exclude=[repository.folder])
    for machine in (open_machine, private):
        codex.Rollout(cwd=str(tree)).talk(ASKED, "Done.").write(machine.codex)
        (chat := gemini.Chat(str(tree))).talk(ASKED, "Done.")
        chat.write(machine.home)
        machine.collect(Session(cwd=f"{tree}/src").talk(ASKED))

    assert [(it["project"], it["title"]) for it in open_machine.json("list")["sessions"]] == [
        (str(repository.folder), ASKED)
    ] * 3
    assert private.json("list", "--all")["sessions"] == []


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("C:\\shop\\.claude\\worktrees\\x\\a.py", ("C:\\shop", "\\a.py")),
        ("/home/ana/shop-worktrees/x", ("/home/ana/shop", "")),
        ("/Users/ana/.claude-worktrees/shop/x/a.py", ("/Users/ana/.claude-worktrees/shop", "/a.py")),
        ("/home/ana/.codex/worktrees/1a2b/shop/a.py", ("/home/ana/.codex/worktrees/shop", "/a.py")),
        ("/home/ana/.worktrees/x", ("/home/ana/.worktrees/x", "")),
        ("/src/worktrees/a.py", ("/src/worktrees/a.py", "")),
    ],
)
def test_a_path_shows_its_worktrees_repository_and_never_a_home_folder(path, expected):
    assert split_worktree(path) == expected
