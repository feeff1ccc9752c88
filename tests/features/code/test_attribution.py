"""`asz commit` and `asz blame` find the session behind real commits by their content."""

import asyncio
from datetime import timedelta

import pytest

from asz_collector.projections import git_output, shell_writes
from samples.claude import START, Session
from tests.features.test_mcp import ask, connected
from tests.support.repository import Agent, Repository, asz_in, function, json_in

TOTAL, TAX = function("total"), function("tax", 3)
LATER = START + timedelta(hours=1)


@pytest.fixture
def repository(tmp_path):
    return Repository(tmp_path / "shop", {"cart.go": "package cart\n" + function("base")})


def writer(repository, name="cart.go", code=TOTAL, **options):
    agent = Agent(repository, Session(cwd=str(repository.folder), **options))
    agent.stream.prompt("Add the total.")
    if repository.text(name):
        agent.edit(name, "package cart\n", f"package cart\n{code}")
    else:
        agent.write(name, code)
    return agent


def named(machine, folder, revision="HEAD"):
    found = json_in(machine, folder, "commit", revision)["sessions"]
    return [(it["session_id"], it["lines"], it["qualification"]) for it in found]


HISTORIES = {
    "a person commits": "git commit -qam Total",
    "amend": "git commit -qam Total && git commit -q --amend -m Better",
    "rebase": "git checkout -qb work && git commit -qam Total && git checkout -q main && touch x && git add x"
    " && git commit -qm Other && git checkout -q work && git rebase -q main",
    "squash": "git checkout -qb work && git commit -qam Total && git checkout -q main && git merge -q --squash work"
    " && git commit -qm Squashed",
    "cherry-pick": "git commit -qam Total && git checkout -qb release HEAD~ && git cherry-pick -x main",
    "merge": "git checkout -qb work && git commit -qam Total && git checkout -q main && git merge -q --no-ff work -m M",
    "CRLF and spaces": r"sed -i '2,13{s/\t/    /g;s/ := /:=/;s/$/\r/}' cart.go && git commit -qam Total",
}


def test_a_commit_is_found_whatever_happened_to_it(laptop, repository, tmp_path):
    agent = writer(repository)
    laptop.collect(agent.stream)

    found = {}
    for number, (name, commands) in enumerate(HISTORIES.items()):
        repository.run(f"cp -r . ../{number} && cd ../{number} && {commands}")
        found[name] = named(laptop, tmp_path / str(number))

    assert found == {name: [(agent.stream.id, 12, "inferred")] for name in HISTORIES}


def test_a_file_can_be_renamed_before_or_after_the_commit(any_store, repository):
    agent = writer(repository, "draft.go")
    any_store.collect(agent.stream)
    repository.run("mkdir 'café \"x\"' && mv draft.go 'café \"x\"/total.go'")
    first = repository.commit("Total")
    repository.run("git mv 'café \"x\"/total.go' sum.go")
    repository.commit("Rename")

    assert named(any_store, repository.folder, first) == [(agent.stream.id, 12, "inferred")]
    assert named(any_store, repository.folder) == []
    lines = json_in(any_store, repository.folder, "blame", "sum.go")["lines"]
    assert {(it["sha"], it["written_by"]["session_id"]) for it in lines} == {(first, agent.stream.id)}


def test_common_lines_later_edits_and_reformatting_name_nobody(laptop, repository):
    agent = writer(repository)
    repository.commit("Total", LATER)
    repository.put("cart.go", repository.text("cart.go") + function("discount"))
    by_hand = repository.commit("Discount", LATER)
    repository.put("cart.go", repository.text("cart.go").replace("\t", "  "))
    formatted = repository.commit("Format", LATER)
    repository.put("tax.go", TAX)
    too_early = repository.commit("Tax", LATER)
    repository.run("rm tax.go")
    late = writer(repository, "tax.go", TAX, start=LATER + timedelta(minutes=1))
    laptop.collect(agent.stream, late.stream)

    assert [named(laptop, repository.folder, it) for it in (by_hand, formatted, too_early)] == [[], [], []]
    blamed = json_in(laptop, repository.folder, "blame", "cart.go")["lines"]
    assert [it["line"] for it in blamed if it["written_by"]] == list(range(2, 14))


def test_short_lines_count_only_where_they_replace_others_or_the_session_commits(laptop, repository):
    check = "\tif err != nil {\n\t\treturn err\n\t}\n"
    agent = writer(repository, "check.go", check)
    repository.commit("Common lines", LATER)
    agent.edit("check.go", "return err", "return nil")
    repository.commit("Replacement", LATER)
    agent.edit("cart.go", "package cart\n", f"package cart\n{check}")
    agent.shell("git commit -am Again")
    laptop.collect(agent.stream)

    assert [named(laptop, repository.folder, it) for it in ("HEAD~2", "HEAD~1", "HEAD")] == [
        [],
        [(agent.stream.id, 1, "inferred")],
        [(agent.stream.id, 3, "observed")],
    ]


def test_mcp_takes_a_path_from_the_folder_where_it_was_started(laptop, repository):
    (repository.folder / "sub").mkdir()
    agent = writer(repository, "sub/total.go")
    laptop.collect(agent.stream)

    async def blamed():
        async with connected(laptop, repository.folder / "sub") as client:
            return await ask(client, "blame", place="total.go")

    [stretch] = asyncio.run(blamed())["lines"]
    assert (stretch["session"], stretch["line"], stretch["last_line"]) == (agent.stream.id, 1, 12)


def test_writing_is_kept_apart_from_running_the_git_command(laptop, repository):
    author, helper, committer = writer(repository), writer(repository, "tax.go", TAX), Agent(repository)
    committer.stream.prompt("Commit it.")
    committer.shell("git add -A && git commit -m Both")
    helper.write("fee.go", function("fee"))
    helper.shell("git add -A && git commit -m Fee")
    laptop.collect(author.stream, helper.stream, committer.stream)

    assert named(laptop, repository.folder, "HEAD~") == [
        (author.stream.id, 12, "inferred"),
        (helper.stream.id, 9, "inferred"),
    ]
    assert [it["session_id"] for it in json_in(laptop, repository.folder, "commit", "HEAD~")["commits"]] == [
        committer.stream.id
    ]
    assert named(laptop, repository.folder) == [(helper.stream.id, 12, "observed")]


def test_sub_agents_heredocs_parts_of_lines_and_removals_count(laptop, repository):
    agent = Agent(repository)
    agent.stream.prompt("Go.")
    with agent.stream.agent("Write the tax.", "Tax writer") as child:
        Agent(repository, child, reports=False).write("tax.go", TAX)
        Agent(repository, child, reports=False).edit("tax.go", "taxTotal1", "rounded")
        Agent(repository, child, reports=False).edit("cart.go", '"base", 2', '"another name for it", 2')
    agent.shell(
        f"mkdir sub && cd sub && cat > fee.go <<'END'\n{function('fee')}END\necho '// Fees are final.' >> fee.go"
    )
    repository.commit("All")
    agent.edit("tax.go", repository.text("tax.go"), "")
    repository.commit("No tax")
    laptop.collect(agent.stream)

    found = json_in(laptop, repository.folder, "commit", "HEAD~")
    assert (found["added_lines"], found["attributed_lines"]) == (23, 23)
    assert [(it["label"], it["lines"]) for it in found["sessions"][0]["sub_agents"]] == [("Tax writer", 10)]
    [remover] = json_in(laptop, repository.folder, "commit", "HEAD")["sessions"]
    assert (remover["lines"], remover["removed_lines"]) == (0, 9)


def test_code_that_is_copied_from_a_sessions_plan_says_so(laptop, repository):
    agent = writer(repository, "plan.md", function("unused", 30) + TOTAL)
    repository.run("rm plan.md")
    repository.put("total.go", TOTAL)
    repository.commit("Total", LATER)
    laptop.collect(agent.stream)

    [found] = json_in(laptop, repository.folder, "commit", "HEAD")["sessions"]
    assert (found["lines"], found["copied_lines"], "another place" in found["basis"]) == (12, 12, True)


def test_odd_commits_get_an_answer_or_a_clear_message(laptop, repository, tmp_path):
    agent = writer(repository, "big.txt", "".join(f"generated line number {n} of many\n" for n in range(100_000)))
    (repository.folder / "logo.png").write_bytes(b"\x89PNG\0\1")
    repository.commit("Big")
    repository.run(f"git clone -q --depth 1 file://{repository.folder} ../shallow")
    laptop.collect(agent.stream)

    def said(*arguments, folder=repository.folder, status=2):
        done = asz_in(laptop, folder, *arguments, status=status)
        return done.stdout + done.stderr

    printed = said("commit", "HEAD", status=0)
    assert "wrote 100,000 of the added lines" in printed
    assert "Binary files cannot be matched: logo.png" in printed
    assert "binary file" in said("blame", "logo.png")
    assert "no revision nope" in said("commit", "nope")
    assert "no revision abcdef1" in said("commit", "abcdef1", status=0)
    assert "is not a revision" in said("commit", "--", "--output=x")
    assert "asz review" in said("commit", "HEAD~..HEAD")
    assert "shallow clone" in said("commit", "HEAD", folder=tmp_path / "shallow", status=0)
    assert named(laptop, tmp_path / "shallow") == []
    assert "--unshallow" in said("review", "HEAD~1", folder=tmp_path / "shallow")
    assert named(laptop, repository.folder, "HEAD~") == []  # The first commit.


def test_blame_has_a_gutter_and_gives_each_prompt_once(laptop, repository):
    agent = writer(repository)
    sha = repository.commit("Total")
    repository.put("cart.go", repository.text("cart.go").replace("\n", "\r\n") + "// By hand.")
    laptop.collect(agent.stream)

    printed = asz_in(laptop, repository.folder, "blame", "cart.go").stdout
    assert printed.splitlines()[1] == f"{sha[:8]} (00000000 [1]~ 2026-03-02  2) func total(basket Basket) error {{"
    assert printed.splitlines()[25] == "00000000 (-                        26) // By hand."
    assert printed.count("Add the total.") == 2  # As the session's title, and as the prompt.


def test_a_new_empty_file_applies_in_a_subfolder(laptop, repository):
    agent = Agent(repository, Session(cwd=f"{repository.folder}/sub"))
    agent.stream.prompt("Make a package.")
    agent.write("sub/__init__.py", "")
    agent.write("sub/a.py", "a = 1\n")
    laptop.collect(agent.stream)
    repository.run("rm sub/*")

    repository.run("cd sub && git apply", laptop.run("asz", "diff", agent.stream.id).stdout)

    assert (repository.text("sub/__init__.py"), repository.text("sub/a.py")) == ("", "a = 1\n")


@pytest.mark.parametrize(
    "command",
    [
        "git log -1; git commit -qm 'The subject' && git log -1",
        "git log --oneline -1 && git commit -qm 'The subject' && git log --oneline -2",
        "git rev-parse HEAD; git commit -qm \"$(cat <<'E'\nThe subject\n\nMore.\nE\n)\" && git rev-parse HEAD",
    ],
)
def test_a_quiet_commit_is_the_one_shown_after_it(repository, command):
    repository.run("touch new && git add new")

    [made] = git_output.made_by(command, repository.run(command), True)

    assert repository.run("git rev-parse HEAD").startswith(made.name)
    assert made.subject == "The subject"


@pytest.mark.parametrize(
    "command",
    [
        "cat > a.txt << 'EOF'\none $x \\$ > b\nEOF",
        'cat <<EOF >"a b.txt" 2>/dev/null\nprice \\$5\nEOF\nls',
        "mkdir d; cd d && cat <<-E | tee -a one two\nx\n\tE",
        "echo 'it'\"'\"'s; fine' > a && printf 'x\\ny\\n' >> b # > c",
        "git status > /dev/null; python3 - <<E\nprint(1 > 0)\nE",
    ],
)
def test_what_a_command_writes_is_read_as_the_shell_does(tmp_path, command):
    repository = Repository(tmp_path / "empty", {})
    repository.run(command)
    written = repository.run("git ls-files -oz").split("\0")[:-1]

    assert {it.path: it.after for it in shell_writes.written_files(command)} == {
        it: repository.text(it) for it in written
    }
