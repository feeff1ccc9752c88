"""`asz review` on a branch that two sessions and a person made."""

import json
from datetime import timedelta
from types import SimpleNamespace

import pytest

from asz_collector.queries.session import prompt_wording
from samples.claude import START, Session
from samples.processes import Machine
from tests.support.repository import Agent, Repository, asz_in, function, json_in

REFUSED = (
    "The user doesn't want to proceed with this tool use. The tool use was rejected (eg. if it was a file edit, the "
    "new_string was NOT written to the file). To tell you how to proceed, the user said:\nKeep the database."
)


@pytest.fixture(scope="module")
def branch(tmp_path_factory):
    folder = tmp_path_factory.mktemp("review")
    repository = Repository(folder / "shop", {"cart.go": "package cart\n"})
    first = Agent(repository)
    first.stream.prompt("Write the greeting.")
    first.write("hello.go", function("hello"))
    first.stream.reply("Written.")
    repository.commit("Hello", START + timedelta(seconds=30))
    repository.run("git checkout -qb totals")
    first.stream.wait(minutes=1)
    first.stream.talk(
        "How could totals in /home/ana/shop be faster, @bob?", "Options:\n1. Cache them\n2. Sum once\n3. No"
    )
    first.stream.prompt("do 2")
    first.write("total.go", function("cached"))
    first.stream.tool("Bash", {"command": "rm -r /Users/ana/db"}, REFUSED, error=True)
    first.write("total.go", function("total"))
    first.stream.tool("Bash", {"command": "cd /home/ana/shop && go test ./..."}, "ok  \tshop\t0.1s")
    first.stream.reply("Done.\n\nRefunds are not yet covered.")
    repository.commit("Total", START + timedelta(minutes=10))
    first.stream.wait(hours=3)
    first.stream.prompt("Now something else.")
    first.write("other.go", function("other"))
    first.stream.tool("Bash", {"command": "go test ./..."}, "Exit code 1\n--- FAIL: TestOther\nFAIL", error=True)
    repository.run("rm other.go")

    second = Agent(repository, Session(cwd=str(repository.folder), start=START + timedelta(hours=1)))
    second.stream.prompt("Add the tax.")
    second.stream.tool("Bash", {"command": "go test ./..."}, "ok  \tshop\t0.1s")
    second.stream.reply("Shall I use floats?")
    second.stream.prompt("No, that is wrong. Count the tax in whole cents.")
    second.write("tax.go", function("tax", 3))
    second.stream.reply("Added.")
    repository.put("total.go", function("total") + function("secretByHand", 2))
    repository.commit("Tax", START + timedelta(hours=2))
    repository.run("git checkout -q main && touch x && git add x && git commit -qm X && git checkout -q totals")
    repository.run("git merge -q main -m Update")
    with Machine(folder / "laptop") as laptop:
        laptop.collect(first.stream, second.stream)
        yield SimpleNamespace(laptop=laptop, folder=repository.folder, first=first.stream.id, second=second.stream.id)


def test_the_review_tells_how_the_branch_was_made(branch):
    review = json_in(branch.laptop, branch.folder, "review")
    first, second = review["sessions"]

    assert review == json_in(branch.laptop, branch.folder, "review", "main...HEAD") | {"range": "main..HEAD"}
    assert [(it["subject"], [by["session_id"] for by in it["sessions"]]) for it in review["commits"]] == [
        ("Total", [branch.first]),
        ("Tax", [branch.second]),
        ("Update", []),
    ]
    assert (review["added_lines"], review["attributed_lines"], first["lines"], second["lines"]) == (29, 21, 12, 9)
    assert {it["path"]: it["unattributed"] for it in review["files"]} == {"tax.go": [], "total.go": [[13, 20]]}
    assert [(it["text"], it.get("proposal", {}).get("text")) for it in first["requests"][1:]] == [
        ("do 2", "2. Sum once")
    ]
    assert first["requests"][1]["request"]["text"].startswith("How could totals")
    assert (first["tests"], second["tests"]) == ("passed", "none")
    assert first["test_run"]["command"].endswith("go test ./...")
    assert [it["kind"] for it in first["abandoned"]] == ["undone"]
    assert [(it["kind"], it["quote"][:18]) for it in first["corrections"] + second["corrections"]] == [
        ("refused", "Keep the database."),
        ("corrected", "No, that is wrong."),
    ]
    assert [it["text"] for it in first["left_open"]] == ["The agent said: Refunds are not yet covered."]


def test_a_session_that_also_did_other_work_counts_in_part(branch):
    review = json_in(branch.laptop, branch.folder, "review")
    first, second = review["sessions"]
    talks = [it["totals"] for it in branch.laptop.json("show", branch.first, "--outline")["talks"]]

    assert (first["talks_counted"], first["talks"]) == (2, 4)
    assert first["cost_usd"] == pytest.approx(talks[1]["cost_usd"] + talks[2]["cost_usd"])
    assert second["cost_usd"] == branch.laptop.json("stats", "--session", branch.second)["cost_usd"]
    assert review["cost_usd"] == pytest.approx(first["cost_usd"] + second["cost_usd"])


def test_markdown_holds_no_home_path_and_can_leave_out_the_prompts(branch):
    whole = asz_in(branch.laptop, branch.folder, "review", "--format", "markdown").stdout
    bare = asz_in(branch.laptop, branch.folder, "review", "--format", "markdown", "--no-prompts").stdout
    typed = ["be faster", "Keep the database", "whole cents", "Add the tax", "Write the greeting"]

    assert [it for it in ("/ana", "@bob", "127.0.0.1") if it in whole + bare] == []
    assert ([it for it in typed if it in whole], [it for it in typed if it in bare]) == (typed, [])
    assert "go test" in bare


def test_a_collector_answers_alike_from_digests_and_shows_the_page(branch, monkeypatch):
    from asz_collector.queries.remote import RemoteClient

    sent, answer = [], RemoteClient._answer
    monkeypatch.setattr(RemoteClient, "_answer", lambda *given: sent.append(given[2]) or answer(*given))
    calls = [("review",), ("commit", "HEAD~1"), ("blame", "total.go")]
    local = [json_in(branch.laptop, branch.folder, *it) for it in calls]
    reader, stranger = branch.laptop.token("lead", "read"), branch.laptop.token("bob", "read", "--own")
    server = branch.laptop.serve(token=reader)

    def remote(token):
        return [json_in(branch.laptop, branch.folder, *it, "--url", server.url, ASZ_TOKEN=token) for it in calls]

    assert remote(reader) == local
    assert len(sent) == 3
    assert [it for it in ("secretByHand", "basket", "Update") if it in json.dumps(sent)] == []
    assert "Keep the database." in server.request(local[0]["page"]).body.decode()
    assert branch.first not in json.dumps(remote(stranger))
    hidden = server.request(local[0]["page"], token=stranger).body.decode()
    assert ("2 sessions of this change cannot be shown" in hidden, "database" in hidden) == (True, False)
    wrong = json.dumps({"commits": [{"files": [{"path": "a", "added": [1], "stretches": [[1, 2**30]]}]}]})
    assert server.request("/api/review", "POST", wrong, {"Content-Type": "application/json"}).status == 400
    server.stop()


def test_an_empty_range_says_so(branch):
    assert "has no commits" in asz_in(branch.laptop, branch.folder, "review", "HEAD..HEAD").stderr


@pytest.mark.parametrize(
    ("prompt", "stands_alone"),
    [
        *(
            (it, False)
            for it in ("yes", "Go ahead.", "do 1,2 and 5", "C)", "can you fix that?", "3, but on by default")
        ),
        *((it, True) for it in ("fix lint", "Add a retry", "Upgrade Go to 1.25", "Show 2 columns", "yesterday's bug")),
    ],
)
def test_which_prompts_stand_alone(prompt, stands_alone):
    assert prompt_wording.stands_alone(prompt) is stands_alone
