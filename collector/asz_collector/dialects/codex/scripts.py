"""Reads the commands in a code-mode script from its JavaScript, and their results from what it printed."""

import re
from collections.abc import Iterator

from asz_assembler.records import Category
from asz_collector.dialects.base import Content
from asz_collector.dialects.codex import tools
from asz_collector.dialects.codex.lines import Line
from asz_collector.dialects.codex.tools import Request, Result
from asz_collector.dialects.kit.decoding import well_formed
from asz_collector.dialects.kit.loose import as_integer, embedded_json, texts_of

INSIDE = "inside"  # In a Ref: the commands of a script, or with a number, one of them.

_STRING = r""""(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'|`(?:[^`\\]|\\.)*+`"""
_FIELD = rf"""\s*+["']?\w++["']?\s*+:\s*+(?:{_STRING}|[\w.]++)\s*+,"""
# Strings and comments are matched too, so that a call which is only quoted in one is passed over.
_CALL = re.compile(
    rf"""\btools\.(?P<name>exec_command|shell_command|write_stdin)\s*+\(
    (?:\s*+\{{(?:{_FIELD}){{0,10}}?\s*+["']?(?:cmd|command)["']?\s*+:\s*+(?P<text>{_STRING})(?=\s*+[,}}]))?
    |{_STRING}|//[^\n]*+|\\.""",
    re.DOTALL | re.VERBOSE,
)
_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|x([0-9a-fA-F]{2})|(.))", re.DOTALL)
_ESCAPED = {"n": "\n", "t": "\t", "r": "\r", "\n": ""}
_INTERPOLATION = re.compile(r"(?<!\\)\$\{")
_MAX_NESTING = 3  # A script may print a list of results, each wrapped as `Promise.allSettled` does.


def commands_in(source: str) -> list[Request]:
    """Returns a request for each place that runs a command.

    It has no `command` if the script builds that at run time.
    """
    return [_request(call["name"], call["text"]) for call in _CALL.finditer(source) if call["name"]]


def as_one(commands: list[Request], source: str) -> Request:
    """Returns all the commands as the lines of one, or the script itself if that builds any at run time."""
    started = [it for it in commands if it.category is Category.SHELL]
    if not started:
        return commands[0]
    text = "\n".join(it.command or "" for it in started) if all(it.command for it in started) else source
    return Request(started[0].name, Category.SHELL, {"command": text}, text)


def part_for(number: int | None) -> str:
    return INSIDE if number is None else f"{INSIDE}{number}"


def results_in(line: Line) -> list[Result]:
    """Returns the results of commands that the script printed whole, with their exit codes."""
    return [result for text in _printed(line) for result in _results(text)]


def combined(line: Line) -> Result:
    """Returns all that the script printed as one result, with the exit code of the first failure."""
    results = [result for text in _printed(line) for result in _results(text) or [Result(text, False)]]
    codes = [it.exit_code for it in results]
    code = next(filter(None, codes), 0 if codes and None not in codes else None)
    text = "\n".join(it.text.removesuffix("\n") for it in results)
    return Result(text, bool(code), code, running=results[-1].running if results else None)


def readable(line: Line) -> Result:
    """Returns any tool's result. Where a script printed results as JSON, their output is given as plain text."""
    result = tools.result_in(line)
    if line.subtype in tools.OUTPUTS and _is_from_script(line) and results_in(line):
        texts = (it.content().text or "" for text in _printed(line) for it in _results(text) or [Result(text, False)])
        return result._replace(text="\n".join(text.removesuffix("\n") for text in texts))
    return result


def content_inside(line: Line, wanted: str) -> Content:
    number = wanted.removeprefix(INSIDE)
    if line.subtype in tools.OUTPUTS:
        return (results_in(line)[int(number)] if number else combined(line)).content()
    source = tools.request_in(line).command or ""
    commands = commands_in(source)
    request = as_one([commands[int(number)]] if number else commands, source)
    content = request.content()
    if request.command == source:
        content.language = "javascript"
    return content


def _request(name: str, literal: str | None) -> Request:
    if name == "write_stdin":
        return Request(name, Category.OTHER, None)
    if literal is None or (literal.startswith("`") and _INTERPOLATION.search(literal)):
        return Request(name, Category.SHELL, None)
    # JavaScript escapes a character outside the basic plane as two surrogates.
    text = well_formed(_ESCAPE.sub(_unescaped, literal[1:-1]))
    return Request(name, Category.SHELL, {"command": text}, text)


def _unescaped(escape: re.Match[str]) -> str:
    code = escape[1] or escape[2]
    return chr(int(code, 16)) if code else _ESCAPED.get(escape[3], escape[3])


def _is_from_script(line: Line) -> bool:
    return any(text.startswith("Script ") for text in texts_of(line.payload.get("output"))[:1])


def _printed(line: Line) -> list[str]:
    """Returns each text that the script printed, without the header that Codex puts first."""
    first, *others = texts_of(line.payload.get("output")) or [""]
    return [text for text in (tools.result_from(first).text, *others) if text]


def _results(text: str) -> list[Result]:
    if found := list(_nested_results(embedded_json(text), _MAX_NESTING)):
        return found
    result = tools.result_from(text.removeprefix("Script error:\n"))
    return [] if result.exit_code is None else [result]


def _nested_results(value: object, depth: int) -> Iterator[Result]:
    if isinstance(value, dict) and isinstance(value.get("output"), str) and value.keys() & {"exit_code", "chunk_id"}:
        code = as_integer(value.get("exit_code"))
        running = f"session/{value['session_id']}" if code is None and "session_id" in value else None
        yield Result(value["output"], bool(code), code, running=running)
    elif depth and isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _nested_results(item, depth - 1)
