"""A failure is named by its cause, in words that are the same wherever it recurs."""

import pytest

from asz_collector.projections.causes import cause_in_message, cause_in_output


@pytest.mark.parametrize(
    ("output", "message"),
    [
        ("Traceback (most recent call last):\n  File x\nKeyError: 17\nSee the docs on errors.", "KeyError: <n>"),
        (r"cannot open C:\Users\ada\a.txt or notes.md", "cannot open <path> or <path>"),
        ("fatal: bad object 9fceb02d0a\nhint: an error", "fatal: bad object <id>"),
        ("job 0198c1de-77aa-4b2e-9f00-5eed00000002 took 1.5s at 0x7ffe", "job <id> took <n>s at <id>"),
        ("no toolu_01AbCdEfGh23456789 at https://example.com/a?b=1", "no <id> at <url>"),
        ("gh: Not Found (HTTP 404)", "gh: Not Found (HTTP 404)"),
        ("Exit code 1", "make failed and printed no error"),
        ("Exit code 1\nfirst listing\nsecond listing", "make failed and printed no error"),
        ("[lint] a/b.go:3:2: Error of `f.Close` is not checked (errcheck)\n[lint] \tf.Close()", "Lint rule errcheck"),
        ("a.go:1:1: unused (unused)\nb.go:1:1: x (gosec)\nc.go:2:1: y (gosec)\n* gosec: 2", "Lint rule gosec"),
        ("shop/tax.py:1:8: F401 `os` imported but unused", "Lint rule F401"),
        ("src/a.js\n  4:7  error  'x' is never used  no-unused-vars", "Lint rule no-unused-vars"),
        ("a.go:9:4: undefined: rate (typecheck)\n\treturn errors.New(rate)", "Compile error: a name is not defined"),
        ("a.ts(3,1): error TS2304: Cannot find name 'rate'.", "Compile error TS2304"),
        ("Auto-merging a\nCONFLICT (content): Merge conflict in a", "Git stopped at a merge conflict"),
    ],
)
def test_a_commands_failure(output, message):
    assert cause_in_output("make", output, ran_tests=False).message == message


@pytest.mark.parametrize(
    ("output", "message", "line"),
    [
        ("--- FAIL: TestTax/zero (0s)\n  tax_test.go:4: got 1, want 0\nFAIL", "Test TestTax failed", "got 1, want 0"),
        ("FAILED t/test_tax.py::test_rate[0] - assert 1 == 0", "Test test_rate failed", "assert 1 == 0"),
        ("  ● cart > rounds once\n\n    Expected: 10", "Test cart > rounds once failed", "Expected: 10"),
        ("a_test.go:3:2: undefined: rate\nFAIL\tshop [build failed]", "Compile error: a name is not defined", "rate"),
        ("E   ModuleNotFoundError: No module named 'six'", "ModuleNotFoundError: No module named 'six'", "six'"),
        ("FAIL\tshop\t0.1s\nFAIL", "Tests failed, and the output that was kept does not name them", "shop\t0.1s"),
    ],
)
def test_a_failed_test_run(output, message, line):
    cause = cause_in_output("make test", output, ran_tests=True)

    assert (cause.message, cause.line.endswith(line)) == (message, True)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("<tool_use_error>File does not exist. Did you mean a.yaml?</tool_use_error>", "File does not exist."),
        ("Agent type 'critic' not found. Available agents: Plan", "Agent type <name> not found."),
        ('API Error: 529 {"type":"error","error":{"message":"Overloaded"},"request_id":"req_1"}', "529 Overloaded"),
        ("", "(no message)"),
    ],
)
def test_a_tools_or_a_providers_message(text, message):
    assert cause_in_message(text, is_tool=True).message == message
