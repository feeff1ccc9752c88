"""Files, diffs, commits and blame, held against git itself."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from asz_collector.dialects.base import Edit
from asz_collector.features.code import patches
from samples.claude import Session
from tests.support.repository import Agent, Repository

CART = "".join(f"line number {n} of the cart\n" for n in range(1, 31))
FILES = {
    "src/cart.py": CART,
    "my notes.txt": "caf\u00e9\r\n\fend",
    "same.py": "a = 1\n",
    "tax.py": "rate = 1\nrate += 1\n",
}


@pytest.fixture
def repository(tmp_path):
    return Repository(tmp_path / "shop", FILES)


def as_plain(git_diff):
    """Without the lines that only git writes, and the function's name after a hunk's numbers."""
    kept = re.sub(r"(?m)^(?:diff --git|index|new file mode) .*\n", "", git_diff)
    return re.sub(r"(?m)^(@@ [^@]* @@).*", r"\1", kept)


def test_the_net_diff_equals_gits_and_applies(laptop, repository):
    agent = Agent(repository)
    session = agent.stream
    session.prompt("Tidy up.")
    agent.edit("src/cart.py", "number 2 of", "two of")
    agent.edit("same.py", "1", "2")
    with session.agent("Do the end.") as child:
        Agent(repository, child, reports=False).edit("src/cart.py", "line number 29 of the cart\n", "")
        Agent(repository, child, reports=False).write("new/made.py", "x = 1\n")
    agent.edit("same.py", "2", "1")
    agent.edit("my notes.txt", "end", "the end\n")
    agent.edit("tax.py", "rate", "tax", everywhere=True)
    session.tool(
        "Edit", {"file_path": f"{session.cwd}/tax.py", "old_string": "tax", "new_string": "no"}, "No.", error=True
    )
    agent.shell("git add -A && git commit -m 'Tidy cart.py'")
    laptop.collect(session)

    found = laptop.json("diff", session.id)

    assert {it["qualification"] for it in found["files"]} == {"observed"}
    assert "".join(it["diff"] for it in found["files"]) == as_plain(repository.run("git diff HEAD~ HEAD"))
    assert found["unchanged"] == [f"{session.cwd}/same.py"]
    assert [it["relative_path"] for it in laptop.json("diff", session.id, "cart.py")["files"]] == ["src/cart.py"]
    repository.run("git checkout -q HEAD~")
    printed = laptop.run("asz", "diff", session.id, "cart.py").stdout
    repository.run(
        "git apply --index", printed + "".join(it["diff"] for it in found["files"] if "cart" not in it["path"])
    )
    assert repository.run("git diff --cached main") == ""


def test_a_file_whose_text_is_not_known_throughout_is_partial(laptop, repository):
    agent, blind = Agent(repository), Agent(repository, reports=False)
    session = blind.stream = agent.stream
    session.prompt("Go.")
    blind.edit("same.py", "1", "2")
    agent.edit("tax.py", "= 1", "= 2")
    repository.put("tax.py", "# By a person.\n" + repository.text("tax.py"))
    agent.edit("tax.py", "= 2", "= 3")
    agent.write("made.py", "a\nb\n")
    agent.shell("echo c >> made.py")
    blind.edit("made.py", "b", "B")
    before = session.leaf
    session.prompt("One more.")
    agent.write("undone.py", "a\n")
    session.leaf = before
    session.prompt("No, this instead.")
    agent.write("keys.py", "DB_PASSWORD='madeUp9x7Qk2z'\n")
    laptop.collect(session)

    files = {it["relative_path"]: it for it in laptop.json("diff", session.id)["files"]}

    assert {name: (it["qualification"], it["reasons"][0]["text"]) for name, it in files.items()} == {
        "same.py": ("partial", "its text before the first edit is not recorded"),
        "tax.py": ("partial", "something other than these edits changed it"),
        "undone.py": ("partial", "an edit's Talk was rewound, which may have restored it"),
        "keys.py": ("partial", "a secret in it is masked"),
        "made.py": ("partial", "a shell command may have changed it in between"),
    }
    assert re.findall(r"(?m)^[-+][^-+].*", files["tax.py"]["diff"]) == [
        "-rate = 1",
        "+rate = 2",
        "-rate = 2",
        "+rate = 3",
    ]
    assert all(line.startswith("#") for line in laptop.asz("diff", session.id).stdout.splitlines())


@settings(max_examples=150)
@given(*[st.lists(st.sampled_from("aaaabc"), min_size=1, max_size=30).map(lambda it: "\n".join(it) + "\n")] * 2)
def test_hunks_lead_from_one_text_to_the_other(before, after):
    assert patches.applied(before, Edit("x", diff=patches.hunks(before, after))) == after


def test_a_patch_with_no_line_numbers_applies_only_where_its_place_is_certain():
    assert patches.applied("a\nx\nb\nx\n", Edit("f", diff="@@ b\n-x\n+y\n")) == "a\nx\nb\ny\n"
    assert patches.applied("a\nx\nb\nx\n", Edit("f", diff="@@\n-x\n+y\n")) is None


def test_a_file_is_found_by_the_end_of_its_path_and_an_inherited_edit_counts_once(any_store):
    def editing(path, **options):
        session = Session().talk("Edit.")
        session.tool("Edit", {"file_path": path, "old_string": "a", "new_string": "b"}, **options)
        return session

    found = [
        editing(it) for it in ("/a/shop/src/cart.py", "C:\\Shop\\SRC\\Cart.py", "/a/shop/.worktrees/x/src/cart.py")
    ]
    others = [editing("/a/mysrc/cart.py"), editing("/a/src/Cart.py"), editing("/a/src/cart.py", error=True)]
    any_store.collect(*found, *others, found[0].fork().talk("More."))

    def sessions(*arguments):
        return {it["session_id"]: len(it["edits"]) for it in any_store.json("files", *arguments)["sessions"]}

    assert sessions("./src/cart.py") == sessions("shop/src/cart.py") == {it.id: 1 for it in found}
    first = any_store.json("files", "src/cart.py", "-n", 2)
    assert len(sessions("src/cart.py", "--cursor", first["next"])) == 1
    any_store.asz("forget", found[0].id)
    any_store.asz("collect", "--once")
    assert found[0].id not in sessions("src/cart.py")
    assert len(sessions("src/cart.py")) == 3  # The fork now holds the only record of that edit.
    any_store.asz("verify")


def test_commits_and_lines_lead_to_their_step_and_prompt(any_store, repository):
    maker, looker = Agent(repository), Agent(repository)
    maker.stream.prompt("Round the total.")
    maker.edit("src/cart.py", "line number 3 of the cart", "total = round(total, 2)")
    maker.shell("git commit -am Round")
    sha = repository.run("git rev-parse HEAD").strip()
    maker.stream.prompt("Now a quiet one.")
    maker.shell("git commit -q --allow-empty -m Quiet && git rev-parse HEAD")
    quiet = repository.run("git rev-parse HEAD").strip()
    maker.stream.tool("Bash", {"command": "gh pr create --fill"}, "https://example.com/dev/shop/pull/7\n")
    looker.stream.prompt("What happened?")
    looker.shell("git log --oneline")
    looker.shell(f"echo '[main {sha[:7]}] Round'")
    Agent(repository, looker.stream, reports=False).edit("src/cart.py", "number 4 of", "with the rounded total of")
    any_store.collect(maker.stream, looker.stream)

    for asked in (sha, sha[:5].upper()):
        found = any_store.json("commit", asked)
        [made] = found["commits"]
        assert (made["session_id"], made["prompt"]["text"], made["qualification"]) == (
            maker.stream.id,
            "Round the total.",
            "observed",
        )
        assert {it["session_id"] for it in found["mentions"]} == {looker.stream.id}
    assert [it["qualification"] for it in any_store.json("commit", quiet[:8])["commits"]] == ["inferred"]
    assert any_store.json("commit", repository.run("git rev-parse HEAD~2").strip())["commits"] == []
    assert [it["url"] for it in any_store.json("brief", maker.stream.id)["pull_requests"]] == [
        "https://example.com/dev/shop/pull/7"
    ]
    assert "not in a git working copy" in any_store.asz("commit", "HEAD", status=2).stderr

    lines = any_store.json("blame", f"{repository.folder}/src/cart.py:2-4")["lines"]
    assert [
        (it["line"], it["qualification"], it["written_by"] and it["written_by"]["prompt"]["text"]) for it in lines
    ] == [
        (2, None, None),
        (3, "observed", "Round the total."),
        (4, "inferred", "What happened?"),
    ]
    assert "no recorded edit of an agent wrote it" in any_store.asz("blame", repository.folder / "same.py").stdout
    any_store.asz("blame", f"{repository.folder}/same.py:9", status=2)
