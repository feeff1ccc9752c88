"""The real Claude Code and Codex do one piece of work with their default models, and asz reads what they wrote."""

import json
import shlex
import shutil
from types import SimpleNamespace

import pytest
from genai_prices import Usage, calc_price

from samples import namespace
from samples.model_server import CACHED_TOKENS, INPUT_TOKENS, OUTPUT_TOKENS, ModelServer, ToolCall
from samples.processes import Machine
from samples.real_clients import RealClients, folder_of

pytestmark = pytest.mark.clients

PROMPT, TASK, FOLLOW_UP = "Mend the total of the cart.", "Read cart.py and report.", "What did you change?"
REPLY = "The total is mended."
FAILING, COMMIT = "cat missing.txt", 'git commit -am "Mend the total"'


def claude_code(project):
    cart = str(project / "cart.py")
    answers = [
        ToolCall("Bash", {"command": FAILING}),
        ToolCall("Read", {"file_path": cart}),
        ToolCall("Edit", {"file_path": cart, "old_string": "sum(prices) - 1", "new_string": "sum(prices)"}),
        ToolCall("Bash", {"command": COMMIT}),
        ToolCall("Agent", {"description": "Review", "prompt": TASK, "run_in_background": False}),
        REPLY,
    ]
    return answers, ["claude", "--print", PROMPT, "--allowedTools", "Bash,Edit,Agent"]


def codex(_):
    def script(tool, argument):
        return ToolCall("exec", f"text(await tools.{tool}({json.dumps(argument)}))")

    patch = (
        "*** Begin Patch\n*** Update File: cart.py\n@@\n-total = sum(prices) - 1\n+total = sum(prices)\n*** End Patch"
    )
    answers = [
        script("exec_command", {"cmd": FAILING}),
        script("apply_patch", patch),
        script("exec_command", {"cmd": COMMIT}),
        ToolCall("spawn_agent", {"task_name": "review", "message": TASK, "fork_turns": "none"}, "collaboration"),
        ToolCall("wait_agent", {"timeout_ms": 30_000}, "collaboration"),
        REPLY,
    ]
    return answers, ["codex", "exec", PROMPT]


@pytest.fixture(scope="module", params=[claude_code, codex])
def work(request, tmp_path_factory):
    if not (namespace.is_available() and folder_of("claude") and folder_of("codex")):
        pytest.skip("the real clients need the extra `clients`, and a system that allows network namespaces")
    with Machine(tmp_path_factory.mktemp("laptop")) as laptop, ModelServer() as server:
        clients, project = RealClients(laptop.home, server), laptop.home / "shop"
        project.mkdir()
        (project / "cart.py").write_text("total = sum(prices) - 1\n")
        clients.run("sh", "-c", "git init --quiet && git add . && git commit -m Begin", cwd=project)
        answers, command = request.param(project)
        server.scripts = {PROMPT: answers, TASK: ["It is right now."], FOLLOW_UP: ["One line."]}
        assert REPLY in clients.run(*command, cwd=project)
        laptop.collect()
        [session] = laptop.json("list")["sessions"]
        yield SimpleNamespace(
            laptop=laptop,
            clients=clients,
            project=project,
            session=session["id"],
            served=list(server.scripted),
            totals=laptop.json("stats"),
        )


def test_usage_is_what_the_server_reported(work):
    assert len(work.served) == 7
    expected = {
        "llm_calls": 7,
        "input_tokens": 7 * INPUT_TOKENS,
        "cache_read_tokens": 7 * CACHED_TOKENS,
        "output_tokens": 7 * OUTPUT_TOKENS,
        "calls_without_usage": 0,
    }
    assert {key: work.totals[key] for key in expected} == expected


def test_the_default_model_has_a_price(work):
    usage = Usage(
        input_tokens=INPUT_TOKENS + CACHED_TOKENS, cache_read_tokens=CACHED_TOKENS, output_tokens=OUTPUT_TOKENS
    )
    listed = sum(calc_price(usage, request["model"]).total_price for request in work.served)

    assert (work.totals["calls_without_price"], work.totals["cost_usd"]) == (0, pytest.approx(float(listed)))


def test_the_failing_command_is_the_one_failure(work):
    [group] = work.laptop.json("errors")["groups"]

    assert (work.totals["tool_calls"], work.totals["tool_errors"]) == (5, 1)
    assert "No such file or directory" in json.dumps(group)


def test_the_edit_is_in_the_diff(work):
    diff = work.laptop.asz("diff", work.session).stdout

    assert "-total = sum(prices) - 1\n" in diff
    assert "+total = sum(prices)\n" in diff


def test_the_commit_leads_to_the_session(work):
    sha = work.clients.run("git", "rev-parse", "HEAD", cwd=work.project).strip()

    assert work.session in json.dumps(work.laptop.json("commit", sha)["commits"])


def test_the_sub_agent_is_tied_to_its_call(work):
    relations = work.laptop.json("show", work.session)["relations"]

    assert (work.totals["child_streams"], work.totals["child_tokens"]) == (
        1,
        INPUT_TOKENS + CACHED_TOKENS + OUTPUT_TOKENS,
    )
    assert [it["resolution"] for it in relations if it["kind"] == "starts"] == ["exact_unique"]


def test_no_record_is_unknown_or_unreadable(work):
    session = work.laptop.json("show", work.session)

    assert (session["unknown_records"], session["unreadable_records"]) == (0, 0)


def test_the_client_resumes_a_restored_session(work):
    laptop, server = work.laptop, work.clients.server
    for folder in (laptop.projects.parent, laptop.codex):
        shutil.rmtree(folder, ignore_errors=True)
    work.clients.configure_codex(laptop.codex)
    printed = laptop.asz("restore", work.session).stdout.strip()
    # The printed command opens the terminal interface. These are the same commands without it.
    headless = printed.replace("claude --resume", "claude --print --resume").replace(
        "codex resume", "codex exec resume"
    )
    work.clients.run("sh", "-c", f"{headless} {shlex.quote(FOLLOW_UP)}")
    laptop.collect()

    assert REPLY in json.dumps(server.scripted[-1])
    assert {"sessions": 1, "talks": 2, "llm_calls": 8}.items() <= laptop.json("stats").items()
