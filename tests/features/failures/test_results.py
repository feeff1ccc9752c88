"""Which commands ran tests, whether they passed, and how the tests stood after the last edit."""

import json

import pytest

from asz_collector.projections.test_runs import result_of_tests
from asz_collector.projections.test_runs import tests_in as recognise
from samples.claude import Session

# A command, what it prints when a test fails, and what it prints when all pass.
RUNNERS = [
    ("uv run --with six pytest -q", "2 failed, 5 passed in 0.31s", "=== 7 passed, 1 warning in 0.30s ==="),
    ("python3 -m unittest", "Ran 3 tests in 0.002s\n\nFAILED (errors=1)", "Ran 3 tests in 0.002s\n\nOK"),
    ("CGO_ENABLED=0 go test ./...", "FAIL\tshop/tax\t0.2s\nok  \tshop/web\t0.1s", "ok  \tshop/tax\t(cached)"),
    ("cargo +nightly test", "test result: FAILED. 3 passed; 1 failed", "test result: ok. 4 passed; 0 failed"),
    ("npx jest", "Tests:       1 failed, 4 passed, 5 total", "Tests:       1 skipped, 4 passed, 5 total"),
    ("pnpm vitest run", "\x1b[2m      Tests \x1b[22m 1 failed | 2 passed (3)", "      Tests  3 passed (3)"),
    ("node --test", "# pass 2\r\n# fail 1\r\n", "# pass 3\r\n# fail 0\r\n"),
    ("./mvnw -q verify", "[ERROR] Tests run: 4, Failures: 0, Errors: 1, Skipped: 0",
     "[INFO] Tests run: 4, Failures: 0, Errors: 0, Skipped: 0"),
    ("./gradlew :app:test", "5 tests completed, 2 failed", "BUILD SUCCESSFUL in 4s"),
    ("dotnet test", "Failed!  - Failed:     1, Passed:     8", "Passed!  - Failed:     0, Passed:     9"),
    ("bundle exec rspec", "12 examples, 1 failure", "12 examples, 0 failures"),
    ("make check", "1 failed in 2.00s", "1 passed in 2.00s"),
    ("npm run test:unit", "  4 passing\n  1 failing", "  5 passing (12ms)"),
    ("mise run test", "[test] --- FAIL: TestTax (0.00s)", "[test] ok  \tshop/tax\t0.1s"),
    ("docker compose exec -T web bash -c 'cd api && pytest'", "1 error in 0.12s", "3 passed in 0.12s"),
]  # fmt: skip


def result(command, output, ended_in_error=False):
    run = (found := recognise(command)) and result_of_tests(found, output, ended_in_error)
    return run and (run.result, run.inferred)


@pytest.mark.parametrize(("command", "failing", "passing"), RUNNERS)
def test_a_result_behind_a_pipe_is_inferred_from_the_output(command, failing, passing):
    assert result(f"{command} 2>&1 | tail -20", failing) == ("failed", True)
    assert result(f"{command} 2>&1 | tail -20", passing) == ("passed", True)
    assert result(command, failing, ended_in_error=True) == ("failed", False)


@pytest.mark.parametrize(
    "command",
    [
        "grep -rn FAIL ci.log",
        "cat pytest.log | tail -5",
        "git commit -m 'make test pass; pytest -q'",
        "gh pr create --body \"$(cat <<'EOF'\npytest -q\nEOF\n)\"",
        "uv pip install pytest",
        "npm install jest",
        "pytest --collect-only",
        "go test -c ./...",
        "test -f go.mod # go test",
    ],
)
def test_a_command_that_only_speaks_of_tests_is_no_test_run(command):
    assert result(command, "--- FAIL: TestOld (0.01s)\n1 failed in 0.1s") is None


@pytest.mark.parametrize(
    ("command", "output", "ended_in_error", "expected"),
    [
        ("cd api && pytest -q", "....", False, ("passed", False)),
        ("cd api && pytest -q", "Exit code 2\nconftest.py is broken", True, ("failed", False)),
        ("cd api && pytest -q", "Exit code 1\nbash: cd: api: No such file or directory", True, None),
        ("pytest", "Exit code 127\nbash: pytest: command not found", True, None),
        ("make lint && make test", "Exit code 2\na.py:1:1: F401 unused", True, None),
        ("go test ./... && make lint", "Exit code 2\nok  \tshop\t0.1s\na.go:1:1: no", True, ("passed", True)),
        ("make build", "cc -o shop", False, None),
        ("pytest || true", "", False, ("unknown", False)),
        ("go test ./... | grep FAIL", "Exit code 1", True, ("unknown", False)),
        ("go test -v ./... | head -2", "=== RUN   TestA\n--- PASS: TestA (0.00s)", False, ("unknown", False)),
        ("go test ./... | grep ^ok", "ok  \tshop\t0.1s", False, ("unknown", False)),
    ],
)
def test_an_exit_code_counts_only_where_it_is_that_of_the_tests(command, output, ended_in_error, expected):
    assert result(command, output, ended_in_error) == expected


def test_each_session_and_talk_says_how_the_tests_stood_after_its_last_edit(any_store):
    def edit():
        session.tool("Edit", {"file_path": "tax.py", "old_string": "a", "new_string": "b"})

    def run(output):
        session.tool("Bash", {"command": "pytest -q | tail -3"}, output)

    session = Session()
    for work in ([edit, lambda: run("1 failed in 0.1s")], [lambda: run("1 passed in 0.1s"), edit]):
        session.prompt("Fix it.")
        for step in work:
            step()
        session.reply("Done.")
    any_store.collect(session)
    assert any_store.json("list")["sessions"][0]["tests"]["result"] == "none"
    session.prompt("Test it.")
    run("2 passed in 0.1s")
    session.tool("Bash", {"command": "pytest", "run_in_background": True}, "Command running in background with ID: b1.")
    any_store.collect(session)

    (listed,) = any_store.json("list")["sessions"]
    assert (listed["tests"]["result"], listed["tests"]["inferred"]) == ("passed", True)
    assert [listed[it] for it in ("test_runs", "failed_test_runs", "tool_errors", "failures")] == [4, 1, 0, 1]
    talks = any_store.asz("export", "--all", "--rows", "talks", "--format", "jsonl").stdout.splitlines()
    assert [json.loads(it)["tests"] for it in talks] == ["failed", "none", "passed"]
    any_store.asz("verify")


def test_without_text_the_tests_are_unknown_and_the_totals_say_so(laptop):
    session = Session().talk("Test it.")
    session.tool("Bash", {"command": "pytest"}, "1 passed in 0.1s")
    session.tool("Bash", {"command": "make"}, "Exit code 2\nNo rule", error=True)
    laptop.configure(content="none")
    laptop.collect(session)

    assert laptop.json("list")["sessions"][0]["tests"]["result"] == "unknown"
    assert [laptop.json("stats")[it] for it in ("test_runs", "failures")] == [None, 1]
    assert "The test runs leave out 2 commands" in laptop.asz("stats").stderr
    assert "Bash failed, and its message was not collected" in laptop.asz("errors").stdout
