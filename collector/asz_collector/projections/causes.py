"""Names the cause of a failure, in words that stay the same when it recurs in another file or session."""

import re
from collections import Counter
from typing import NamedTuple

from asz_assembler.model import Step, StepKind
from asz_collector.dialects.commands import ContentReader, command_of, failed_call, result_of
from asz_collector.projections.shell_words import SimpleCommand, simple_commands
from asz_collector.projections.short_text import one_line, plain_output
from asz_collector.projections.verdicts import FailureKind, lacks_text

MESSAGE_CHARACTERS = 240
NO_MESSAGE = "(no message)"


class Cause(NamedTuple):
    message: str  # Without the paths, numbers and ids that differ from one occurrence to the next.
    line: str  # The line of this occurrence that the message was taken from.
    test: str | None = None  # The first test that failed, where the output names one.


_WRAPPING = re.compile(r"\A(?:Error: )?Exit code:? (-?\d+)(?:\n|\Z)")
_TASK_LABEL = re.compile(r"\A\[[a-z][\w:.-]*\] ")
# Lines in which a task runner or a client says only that something failed, or what it ran.
_SAYS_NOTHING = re.compile(
    r"\$ |ERROR task failed|make.{0,4}: \*\*\* \[|npm (?:ERR!|error) (?:Lifecycle|code|path|command|A complete)"
    r"|FAIL(?:\s|$)|exit status \d|hint: |mise ERROR Run with|Shell cwd was reset|Finished in |[\W\d_]*$"
)
_PLACE = r"(?:vet: )?[\w./\\@:-]{1,300}?\.\w{1,5}(?::\d+){1,2}:? "
_FAILED_TEST = re.compile(
    r"--- FAIL: ([^\s/]+)|FAILED [^\s:]+::([^\s\[]+)|[^\s:]+::([^\s\[]+)\S* FAILED|_{3,} (\S*test[^\s\[]*)\S* _{3,}$"
    r"|(?:FAIL|ERROR): (test\w*) \(|test (\S+) \.\.\. FAILED|● (?!Console|Test suite failed)(.+)|FAIL +\S+ > (.+)"
    r"|not ok \d+ - (.+)|✖ (.+) \([\d.]+ms\)|(\S+ > .+) FAILED$|Failed (\S+) \[\d|rspec \S+ # (.+)"
    r"|(?:\[ERROR\] )?(\S+?)(?:\(\S*\))? +(?:-- )?Time elapsed.*<<< "
)
_TEST_DETAIL = re.compile(
    r"\S+_test\.go:\d+: .*(?i:expected|want|got\b|fail|should|error|not )|panic: |E {2,}\S|\w*(?:Error|Exception):"
    r"|assert|Expected|thread '"
)
_FAILED_PACKAGE = re.compile(r"FAIL\s+\S")
_FAILED_CHECK = re.compile(r"([^\t]+)\tfail\t")  # In the table that `gh pr checks` prints.
_LINT_SUMMARY = re.compile(r"\* (?!typecheck)([a-z]\w+): \d+$")
_LINT_RULES = tuple(
    map(
        re.compile,
        (
            r"(?:\S+\.go(?::\d+){1,2}: |`).* \((?!typecheck)([a-z]\w+)\)$",  # golangci-lint
            rf"{_PLACE}([A-Z]{{1,5}}\d{{3,4}}) ",  # flake8, ruff, pylint
            r"([A-Z]{1,5}\d{3,4}) (?:\[\*\] )?[A-Z`]",  # ruff
            rf"{_PLACE}error: .* \[([a-z-]+)\]$",  # mypy
            r"\d+:\d+ +error +.*\S {2,}([\w@/-]+)$",  # ESLint
            r"\^-*\^? (SC\d{4})",  # ShellCheck
            rf"{_PLACE}[CWE]: (?:\[Correctable\] )?(\w+/\w+): ",  # RuboCop
        ),
    )
)
_RULE_SETS = ("revive", "gocritic", "staticcheck", "govet")  # Each of these linters has many unrelated rules.
_INNER_RULE = re.compile(r"\d: ([\w-]+): ")
_COMPILER_CODE = re.compile(r"\berror(?: ((?:TS|CS)\d{4,5})|\[(E\d{4})\]): ")
_COMPILER_LINE = re.compile(r"(?:vet: )?\S+\.go:\d+:\d+: (.+)|\S+?(?::\d+){1,2}: (?:fatal )?error: (.+)")
_COMPILER_ERRORS = {
    "a name is not defined": r"undefined|undeclared|cannot find symbol|unknown field|has no (?:field|member)",
    "an import or a variable is not used": r"imported (?:as \S+ )?and not used|declared and not used",
    "a call has the wrong number of arguments": r"(?:not enough|too many|too few) arguments",
    "the wrong number of values is assigned or returned": r"assignment mismatch|(?:not enough|too many) return values",
    "a type does not implement its interface": r"does not implement",
    "types do not match": r"cannot use |mismatched types|incompatible type|cannot convert|invalid operation",
    "a name is declared twice": r"redeclared|already declared|redefinition|no new variables",
    "syntax error": r"syntax error|^expected |missing import path",
}
_EXCEPTION = re.compile(r"(?:E +|Uncaught )?((?:[a-z_][\w.]*\.)?[A-Z]\w*(?:Error|Exception)(?: \[\w+\])?(?:: .*)?)$")
_DIAGNOSIS = re.compile(
    r"^(?:error|fatal|panic)\b.{0,30}:|: (?:fatal )?error\b|^E {3}\S|^go: (?!downloading)|^level=error"
    r"|command not found|no such file or directory|permission denied|no matches found|parse error|\(HTTP [45]\d\d\)",
    re.IGNORECASE,
)
_MENTIONS_ERROR = re.compile(
    r"\b(?:error|exception|fail(?:ed|ure)?|fatal|denied|not found|no such|cannot"
    r"|unknown|unrecognized|invalid|ignored)\b",
    re.IGNORECASE,
)
_MISSING_FOLDER = re.compile(r"\bcd:.*no such file or directory", re.IGNORECASE)
_MISSING_FILE = re.compile(r"no such file or directory(?!, posix_spawn)", re.IGNORECASE)
_SHELL_PLACE = re.compile(r"^(?:\(eval\)|(?:/\S*/)?(?:ba|z)?sh):(?: line)? ?(?:\d+: ?)?")
_SUGGESTION = re.compile(r"\s(?:Did you mean|Available \w+:|Note: your current working directory).*")
_REQUEST_QUOTED = re.compile(r"(?<=\s)'[\w:.-]+'(?!\w)|(Permission to use \S+) with command .*(?= has been denied)")
_JSON_MESSAGE = re.compile(r"""\{.*?["']message["']: ?(["'])(.*?)\1[,}].*""")
_VARYING = re.compile(
    r"""(?P<url>\b[a-z]+://[^\s'"`)>]+)
    |(?P<path>(?<![\w@~.-])(?:[A-Za-z]:)?[\w@~.*-]*(?:[/\\]+[\w@~.*+-]*[\w*])+[/\\]?
        |(?<![\w.-])[\w-]+(?:\.[\w-]+)*?\.(?:[cm]?[jt]sx?|pyi?|go|rs|rb|java|kt|swift|[ch](?:pp)?|cs|php|sh|json[lc]?|ya?ml|toml
            |md|txt|csv|html|css|sql|xml|ini|cfg|conf|lock|log|db|png|pdf)\b(?![.(]\w))
    |(?P<status>(?:HTTP|Error\ code:|[Ss]tatus(?:\ code)?:?)\ [45]\d\d\b|^[45]\d\d\b)
    |(?P<id>\b[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}\b|\b0x[0-9a-fA-F]+\b
        |\b(?=[0-9a-f]*[a-f])(?=[a-f]*\d)[0-9a-f]{6,}\b|\b(?=[A-Za-z_]*\d+[A-Za-z])[A-Za-z]\w{13,}\b(?<!Error)|\b[a-z]+[_-]\d+\b)
    |(?P<n>(?<![A-Za-z\d])\d+(?:[.,:-]\d+|T\d\d)*)""",
    re.VERBOSE,
)
_ANY_PLACE = re.compile(r"<path>(?::<n>|\(<n>\))")
_TOO_LARGE = re.compile(r"File content \(.*\) exceeds maximum")
_HAS_SUBCOMMANDS = frozenset({"git", "gh", "go", "cargo", "npm", "docker", "kubectl", "make"})
_NAMED_PROGRAMS = 3
_SEARCHES = frozenset({"grep", "egrep", "rg", "which", "pgrep"})


def cause_of(step: Step, kind: str, read: ContentReader) -> Cause:
    step = failed_call(step)
    if lacks_text(step):
        return Cause(
            f"{one_line(step.name) or 'A request'} failed, and its message was not collected (content: none)", ""
        )
    if step.request is None and step.kind is not StepKind.COMMAND:
        content = read(step.content) if step.content else None
        cause = cause_in_message((content.text if content else None) or "")
        if step.kind is StepKind.NODE:
            return cause._replace(message=f"Node {one_line(step.name)} raised {cause.message}")
        return cause
    output = result_of(step, read).output
    command = command_of(step, read)
    if command is None or output.startswith("<tool_use_error>"):
        return cause_in_message(output, is_tool=True)
    return cause_in_output(command, output, kind == FailureKind.TEST)


def cause_in_message(text: str, *, is_tool: bool = False) -> Cause:
    """Finds the cause in a message. A tool or a model provider states it first, unless it gives a traceback."""
    lines = _lines(text)
    raised = _last_exception(lines) if "Traceback" in text else None
    line = raised or " ".join(lines[: 2 if lines and lines[0].endswith(":") else 1])
    if _TOO_LARGE.match(line):
        return Cause("A file is too large to read at once", line)
    said = _SUGGESTION.sub("", _JSON_MESSAGE.sub(r"\2", line))
    if is_tool and not (raised or _EXCEPTION.match(line)):
        said = _REQUEST_QUOTED.sub(lambda match: match[1] or "<name>", said)
    return Cause(_general(said), _JSON_MESSAGE.sub(r"\2", line))


def cause_in_output(command: str, output: str, ran_tests: bool) -> Cause:
    """Finds the cause in a program's output, which holds much besides the error, by its most specific kind of line."""
    exit_code = _WRAPPING.match(output := plain_output(output))
    lines = _lines(output[exit_code.end() :] if exit_code else output)
    # A linter's lines look like a compiler's, so its summary decides which they are.
    is_lint = any(map(_LINT_SUMMARY.match, lines))
    found = (_failed_test(lines) if ran_tests else None) or (None if is_lint else _compile_error(lines))
    found = found or _lint_rule(lines)
    if found:
        return found
    package = next(filter(_FAILED_PACKAGE.match, lines), "")
    lines = [line for line in lines if not _SAYS_NOTHING.match(line)]
    if conflict := next((line for line in lines if line.startswith("CONFLICT (")), None):
        return Cause("Git stopped at a merge conflict", conflict)
    if check := next(filter(None, map(_FAILED_CHECK.match, lines)), None):
        return Cause(f"CI check {one_line(check[1])} failed", check.string)
    line = _last_exception(lines) or next(filter(_DIAGNOSIS.search, lines), None)
    if line and _MISSING_FOLDER.search(line):
        return Cause("cd: the folder does not exist", line)
    if line and _MISSING_FILE.search(line) and not _EXCEPTION.match(line):
        return Cause("A command named a file that does not exist", line)
    line = line or next(filter(_MENTIONS_ERROR.search, reversed(lines)), None)
    if ran_tests and not (line and (_EXCEPTION.match(line) or _DIAGNOSIS.search(line))):
        return Cause("Tests failed, and the output that was kept does not name them", package or line or "")
    if line or len(lines) == 1:
        return Cause(_general(_SHELL_PLACE.sub("shell: ", line or lines[0])), line or lines[0])
    # The exit code of a command line is that of its last command, unless `&&` stopped it earlier.
    commands = [it for it in simple_commands(command) if it.program not in ("cd", "export")]
    if commands and all(it.operator != "&&" for it in commands[1:]):
        if exit_code and exit_code[1] == "1" and commands[-1].program in _SEARCHES:
            return Cause("A search found nothing, and so exited with code 1", "")
        commands = commands[-1:]
    programs = " or ".join(dict.fromkeys(map(_program, commands[-_NAMED_PROGRAMS:]))) or "A command"
    return Cause(one_line(f"{programs} failed and printed no error"), exit_code[0].strip() if exit_code else "")


def _program(command: SimpleCommand) -> str:
    """Returns a command's program with its subcommand, as in `git config`."""
    words = command.words[1:2] if command.program in _HAS_SUBCOMMANDS else []
    return " ".join([command.program, *filter(str.isalpha, words)])


def _lines(text: str) -> list[str]:
    lines = (_TASK_LABEL.sub("", line[: 4 * MESSAGE_CHARACTERS]).strip() for line in plain_output(text).split("\n"))
    return list(filter(None, lines))


def _failed_test(lines: list[str]) -> Cause | None:
    for position, line in enumerate(lines):
        if match := _FAILED_TEST.match(line):
            # Go prints a test's messages after its name, or before it with -v.
            nearby = (*lines[position + 1 : position + 2], *reversed(lines[max(position - 3, 0) : position]))
            detail = next(filter(_TEST_DETAIL.match, (*nearby, *lines[position + 2 :])), line)
            name = one_line(next(filter(None, match.groups())), MESSAGE_CHARACTERS // 2)
            return Cause(f"Test {name} failed", detail, name)
    return None


def _lint_rule(lines: list[str]) -> Cause | None:
    """Returns the lint rule that a run broke most often, so that one run counts once."""
    broken = [(match[1], line) for line in lines for rule in _LINT_RULES if (match := rule.match(line))]
    if not broken:
        return None
    [(rule, _)] = Counter(rule for rule, _ in broken).most_common(1)
    line = next(line for name, line in broken if name == rule)
    inner = _INNER_RULE.search(line) if rule in _RULE_SETS else None
    return Cause(f"Lint rule {rule}/{inner[1]}" if inner else f"Lint rule {rule}", line)


def _compile_error(lines: list[str]) -> Cause | None:
    for line in lines:
        if coded := _COMPILER_CODE.search(line):
            return Cause(f"Compile error {coded[1] or coded[2]}", line)
        if (match := _COMPILER_LINE.match(line)) and not any(rule.match(line) for rule in _LINT_RULES):
            said = (match[1] or match[2]).removesuffix(" (typecheck)")
            known = (name for name, pattern in _COMPILER_ERRORS.items() if re.search(pattern, said))
            return Cause(f"Compile error: {next(known, None) or _general(said)}", line)
    return None


def _last_exception(lines: list[str]) -> str | None:
    return next((match[1] for match in map(_EXCEPTION.match, reversed(lines)) if match), None)


def _general(line: str) -> str:
    """Removes what varies from a line. An HTTP status stays, since it is the cause."""
    line = one_line(line.removeprefix("Error: ").removeprefix("API Error: "), 2 * MESSAGE_CHARACTERS)
    general = _VARYING.sub(lambda match: match[0] if match["status"] else f"<{match.lastgroup}>", line)
    return one_line(_ANY_PLACE.sub("<path>", general), MESSAGE_CHARACTERS) or NO_MESSAGE
