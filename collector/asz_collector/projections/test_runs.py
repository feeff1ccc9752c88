"""Recognises a command that runs tests, and reads from its exit code and its output whether they passed."""

import re
from enum import StrEnum, auto
from itertools import takewhile
from typing import NamedTuple

from asz_collector.projections.shell_words import SimpleCommand, program_name, simple_commands
from asz_collector.projections.short_text import plain_output


class TestResult(StrEnum):
    PASSED = auto()
    FAILED = auto()
    UNKNOWN = auto()  # A pipe hid the exit code, and what is left of the output does not say.


class TestRun(NamedTuple):
    result: TestResult
    inferred: bool = False  # The result was read from the output, and no exit code confirms it.


class TestCommand(NamedTuple):
    """What the words of a command line say about the tests that it runs."""

    is_certain: bool  # False for a task or script such as `make check`, which runs tests only if its output shows so.
    exit_0_is_pass: bool  # Nothing after the tests can hide their exit code.
    error_is_failure: bool  # No other part of the line is likely to have failed in their place.
    pipe: list[SimpleCommand]  # The commands that its output went through.
    is_unfinished: bool = False  # It was still running when its output was recorded.


_MAY_RUN_TESTS = re.compile(
    r"test|spec|jest|mocha|phpunit|make|npm|yarn|bun|mise|just|task|[tn]ox|rake|turbo|nx|mvn|gradle|\.sh", re.IGNORECASE
)
_RUNNER = re.compile(
    r"(?:py\.?test|unittest|jest|vitest|mocha|rspec|phpunit|gotestsum|ctest|ginkgo"
    r"|(?:go|deno|bun|dotnet|swift|mix|dart|flutter|bazel|rails|playwright|hatch|manage\.py)(?: -C \S+)? test"
    r"|cargo(?: \+\S+)? (?:test|t|nextest run)|(?:node|tsx)(?: \S+)*? --test)(?: |$)"
)
_RUNS_NOTHING = re.compile(
    r" (?:--(?:collect-only|co|help|version|no-run|list|listTests|list-tests|dry-run|init)|-h|-DskipTests\S*|-x test)"
    r"(?: |$)|^go test(?: \S+)*? -(?:c|list)(?:[ =]|$)"
)
_TASK_RUNNER = re.compile(r"g?make|p?npm|yarn|bun|deno|mise|just|task|[tn]ox|rake|turbo|nx|mvnw?|gradlew?|sbt|poe")
_MANAGES_PACKAGES = re.compile(r"(?:p?npm|yarn|bun|mise) (?:install|i|add|remove|uninstall|view|info|ls|list|tasks)\b")
_TEST_TASK = re.compile(r"(?:[\w:.]*[:_-]|:)?(?:tests?|spec)(?:[:_-][\w:.-]*)?|(?:test[A-Z]\w*|[a-z]+Test)")
_PREPARES_TESTS = re.compile(r"build|compile|lint|clean|setup|data|install|db|gen|deps|types|env", re.IGNORECASE)
_WRAPPER = re.compile(
    r"time|g?timeout|env|sudo|nice|exec|xvfb-run|npx|bunx|uvx?|poetry|pipenv|pdm|hatch|rye|conda|pixi|bundle|coverage"
    r"|docker(?:-compose)?|podman|python[\d.]*|py|p?npm|yarn|mise"
)
_ENDS_WRAPPER = frozenset(
    {"pip", "install", "add", "remove", "grep", "rg", "cat", "which", "show", "echo", "logs", "-c"}
)
_SHELLS = frozenset({"sh", "bash", "zsh"})
_MAX_WRAPPER_WORDS, _MAX_NESTING = 16, 3
_RARELY_FAILS = frozenset({"cd", "export", "source", ".", "set", "echo", "pushd", "unset"})

# A task runner may put the task's name before each line.
_LINE = r"^(?:\[[\w:.@/-]+\] |[\w@/-]+:[\w:-]+: )?[ \t]*(?:%s)"
_N = r"[1-9]\d*"
_FAILED = re.compile(
    _LINE
    % "|".join(
        (
            r'--- FAIL: |FAIL(?:\t| +\S|$)|panic: test timed out|\{.{0,80}"Action":"fail"',  # go, jest, vitest
            rf"(?:=+ )?(?:\d+ \w+, ){{0,5}}{_N} (?:failed|errors?)\b.{{0,120}} in [\d.]+ ?s",  # pytest
            r"FAILED \S+::|ERROR \S+\.py\b|\S{1,300}::\S{1,300} FAILED",
            r"FAILED \((?:failures|errors)=|(?:FAIL|ERROR): \w+ \(",  # unittest
            r"test result: FAILED|test \S+ \.\.\. FAILED",  # cargo
            rf"(?:Tests:?|Test Suites:|Test Files|Summary \[.{{0,80}}) +{_N} failed",  # jest, vitest, nextest
            rf"[#ℹ] fail {_N}|not ok \d+(?!.*# TODO)|{_N} (?:failing|fail|failed)$",  # node, mocha, bun
            r"(?:\[\w+\] )?Tests run: \d+, Failures: (?:[1-9]|0, Errors: [1-9])",  # Maven
            rf"\d+ tests? completed, {_N} failed|\S+ > .{{1,300}} FAILED$",  # Gradle
            rf"Failed! +- Failed:|Test Run Failed|Test summary: total: \d+, failed: {_N}",  # dotnet
            rf"(?:DONE )?\d+ (?:examples?|tests?|runs?), (?:\d+ \w+, ){{0,3}}{_N} (?:failure|error)",  # RSpec
            r"FAILURES!$",  # PHPUnit
        )
    ),
    re.MULTILINE,
)
_ALL_PASSED = re.compile(
    _LINE
    % "|".join(
        (
            rf"(?:=+ )?{_N} passed\b.{{0,120}} in [\d.]+ ?s|Ran {_N} tests? in .*\n+OK",
            rf"(?:Tests:?|Summary \[.{{0,80}}) +(?:\d+ \w+, )?{_N} passed",
            r"[#ℹ] fail 0|\d+ passing\b|0 fail$|\d+ passed \(",
            r"(?:\[\w+\] )?Tests run: \d+, Failures: 0, Errors: 0, Skipped: \d+$",
            r"Passed! +- Failed: +0|Test Run Successful|Test summary: total: \d+, failed: 0",
            r"\d+ (?:examples?|tests?|runs?), (?:\d+ \w+, )?0 failures|DONE \d+ tests|OK \(\d+ tests?",
        )
    ),
    re.MULTILINE,
)
# These speak for one package or test, so they show a pass only if no failure can have been filtered out.
_PART_PASSED = re.compile(
    _LINE % r"ok +\t?\S+\s+(?:[\d.]+s|\(cached\))|PASS\b|--- PASS: |test result: ok|> Task \S*:test$", re.MULTILINE
)
# These say nothing about tests, unless the command is known to run them.
_BUILD_FAILED = re.compile(
    _LINE % r"error: could not compile|(?:\[\w+\] )?BUILD FAIL(?:ED|URE)|make.{0,4}: \*\*\* \[(?:\S+ )?test\S*\] Error",
    re.MULTILINE,
)
_BUILD_PASSED = re.compile(_LINE % r"(?:\[\w+\] )?BUILD SUCCESS", re.MULTILINE)
_NEVER_STARTED = re.compile(
    r"command not found|: not found$|is not recognized as|\bcd:.{0,300}no such file"
    r"|No module named '?(?:pytest|unittest)|Missing script|No rule to make target|no task \S+ found",
    re.IGNORECASE | re.MULTILINE,
)


def tests_in(line: str, nesting: int = 0) -> TestCommand | None:
    """Returns None if the command line cannot run tests, as when it only reads or searches a log."""
    if not _MAY_RUN_TESTS.search(line):
        return None
    commands = simple_commands(line)
    found = [(certain, at) for at, it in enumerate(commands) if (certain := _runs_tests(it.words, nesting)) is not None]
    if not found:
        return None
    is_certain, position = max(found)
    before, after = commands[:position], commands[position + 1 :]
    pipe = list(takewhile(lambda it: it.operator == "|", after))
    later = after[len(pipe) :]
    keeps_code = (not pipe or "pipefail" in line) and not _is_shell_line(commands[position].words)
    return TestCommand(
        is_certain,
        exit_0_is_pass=keeps_code and all(it.operator == "&&" for it in later),
        error_is_failure=keeps_code and not after and all(it.program in _RARELY_FAILS for it in before),
        pipe=pipe,
    )


def result_of_tests(command: TestCommand, output: str, ended_in_error: bool) -> TestRun | None:
    """Returns None if nothing shows that the tests began, as when an earlier part of the line failed."""
    output = plain_output(output)
    if _FAILED.search(output) or (command.is_certain and _BUILD_FAILED.search(output)):
        return TestRun(TestResult.FAILED, inferred=not ended_in_error)
    all_passed = _ALL_PASSED.search(output) or (command.is_certain and _BUILD_PASSED.search(output))
    has_results = all_passed or _PART_PASSED.search(output)
    if not has_results and (not command.is_certain or _NEVER_STARTED.search(output)):
        return None
    if ended_in_error and command.error_is_failure and command.is_certain:
        return TestRun(TestResult.FAILED)
    if not ended_in_error and command.exit_0_is_pass:
        return TestRun(TestResult.PASSED)
    is_cut = command.is_unfinished or any(_may_hide_failures(it, output) for it in command.pipe)
    if all_passed or (has_results and not is_cut):
        return TestRun(TestResult.PASSED, inferred=True)
    return None if ended_in_error and not has_results and output.count("\n") else TestRun(TestResult.UNKNOWN)


def _runs_tests(words: list[str], nesting: int) -> bool | None:
    """Returns True if the command runs tests, False if only its output can tell, and None if it does not."""
    program = program_name(words[0])
    if _is_shell_line(words):
        inner = tests_in(words[2], nesting + 1) if nesting < _MAX_NESTING else None
        return inner.is_certain if inner else None
    starts = range(min(len(words), _MAX_WRAPPER_WORDS) if _WRAPPER.fullmatch(program) or program in _SHELLS else 1)
    may_run = None
    for start in takewhile(lambda at: words[at] not in _ENDS_WRAPPER, starts):
        if start and words[start - 1] == "--with":
            continue
        name, arguments = program_name(words[start]), words[start + 1 :]
        text = " ".join([name, *arguments])
        if _RUNS_NOTHING.search(text) or _MANAGES_PACKAGES.match(text):
            return None
        if start and _is_shell_line(words[start:]):
            return _runs_tests(words[start:], nesting)
        is_task = _TASK_RUNNER.fullmatch(name)
        if _RUNNER.match(text) or (is_task and any(map(_is_test_task, arguments))):
            return True
        if is_task or name.endswith(".sh") or ("test" in name and name != "test"):
            may_run = False
    return may_run


def _is_shell_line(words: list[str]) -> bool:
    return len(words) > 2 and program_name(words[0]) in _SHELLS and words[1] in ("-c", "-lc", "-ec")


def _is_test_task(word: str) -> bool:
    return bool(_TEST_TASK.fullmatch(word)) and not _PREPARES_TESTS.search(word)


def _may_hide_failures(command: SimpleCommand, output: str) -> bool:
    arguments = " ".join(command.words[1:])
    if command.program == "head":
        limit = re.search(r"\d{1,9}", arguments)
        return output.count("\n") + 1 >= (int(limit[0]) if limit else 10)
    if command.program in ("grep", "egrep", "rg"):
        return "fail" not in arguments.lower() and "-v" not in command.words
    return command.program not in ("tail", "tee", "cat", "sort", "uniq")
