import contextlib

import pytest

from asz_collector.pipeline.summary import project_of
from asz_collector.queries.lookup import find_session
from asz_collector.queries.view import viewing
from samples.claude import Session
from tests.dialects.claude_code.reading import only, piece, pieces
from tests.support.inprocess import Desk


@pytest.mark.parametrize("batches", [("named", "later"), ("later", "named"), ("named later",)])
def test_a_summary_in_a_later_file_names_the_session_that_holds_its_leaf(tmp_path, batches):
    named, later, custom = Session().talk("Why is the sum low?"), Session(), Session().talk("Hello.")
    later.note("summary", summary="Cart rounding", leafUuid=named.leaf)
    later.note("summary", summary="A greeting", leafUuid=custom.leaf)
    later.talk("Now the tax.")
    named.talk("And then?")
    custom.title("Mine")
    with contextlib.closing(Desk(tmp_path)) as desk:
        custom.write(desk.projects)
        for batch in batches:
            for name in batch.split():
                {"named": named, "later": later}[name].write(desk.projects)
            desk.collect()
        named.talk("Thanks.").write(desk.projects)
        desk.collect()

        with viewing(desk.store, desk.settings) as view:
            titles = [find_session(view, it.id).row.title for it in (named, later, custom)]
        assert titles == ["Cart rounding", "Now the tax.", "Mine"]
        assert desk.problems() == []


@pytest.mark.parametrize("suffix", ["orphaned-1760000000-ab12", "superseded-1760000000"])
def test_a_transcript_that_was_set_aside_is_an_earlier_part_of_its_session(suffix):
    session = Session().talk("First.")
    [(_, earlier)] = pieces(session)
    session.talk("Second.")
    del session.lines[0]

    assembled = only([*pieces(session), piece("transcript", f"{session.id}.{suffix}", earlier)])

    assert [assembled.text(talk.input) for talk in assembled.talks()] == ["First.", "Second."]
    assert sum(step.kind == "model_call" for step in assembled.steps()) == 2


def test_a_worktree_belongs_to_its_repository():
    folders = ("/a/shop/.claude/worktrees/x/src", "/a/shop/.gemini/worktrees/x", "/a/shop.worktrees/x", "/tmp/x")
    sessions = [Session(cwd=it) for it in folders]
    sessions[-1].note("worktree-state", worktreeSession={"originalCwd": "/a/shop", "worktreePath": "/tmp/x"})

    assert {project_of(only(pieces(it.talk("Go."))).structure.facts) for it in sessions} == {"/a/shop"}


def test_a_task_of_claude_desktop_has_the_title_in_its_record(laptop):
    account = laptop.home / ".config/Claude/local-agent-mode-sessions/org/account"
    Session().talk("Sort these.").write(account / "local_1/.claude/projects")
    (account / "local_1.json").write_text('{"title": "Receipts"}')
    laptop.collect()

    assert [it["title"] for it in laptop.json("list")["sessions"]] == ["Receipts"]


@pytest.mark.parametrize(
    ("prompt", "title"),
    [
        ("Implement the following plan:\r\n\r\n# Round once\r\n\r\n## Context", "Round once"),
        ("Implement the following plan:\n\nNotes first.\n\n# Round once\n", "Round once"),
        ("Implement the following plan:\n\nRound the total.\n\n## Steps", "Round the total."),
        ("Implement the following plan:", "Implement the following plan:"),
    ],
)
def test_a_session_that_carries_out_a_plan_takes_its_heading(session, prompt, title):
    session.talk(prompt)

    assert only(pieces(session)).structure.facts.title == title
