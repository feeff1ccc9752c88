"""Finds the files that a shell command writes from text in the command itself: a heredoc, `echo` or `printf`."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from asz_collector.dialects.base import Edit

MAX_FILES = 200

_MAY_WRITE = re.compile(r"<<|\b(?:echo|printf)\b")
_WORD = r"""(?:'[^']*+'|"(?:[^"\\]|\\.)*+"|\\.|[^\s'"\\;&|<>()])++"""
_TOKEN = re.compile(rf"#[^\n]*|\\\n|<<<|<<-?|\d?>&\d|[\d&]?>>?|&&|\|\|?|[;&()\n]|(?P<word>{_WORD})", re.DOTALL)
_QUOTED = re.compile(r"""'([^']*)'|"((?:[^"\\]|\\.)*)"|\\(.)""", re.DOTALL)
_ESCAPED = re.compile(r"""\\([$`"\\])""")
_SEPARATORS = ("&&", "||", "|", ";", "&", "(", ")", "\n")
_PATCHED_FILE = re.compile(r"^--- .*\n\+\+\+ (?:b/)?([^\t\n]+).*\n", re.MULTILINE)


@dataclass
class _Command:
    words: list[str] = field(default_factory=list)
    outputs: list[str] = field(default_factory=list)
    heredoc: str | None = None
    is_piped: bool = False  # It reads what the command before it prints.


def written_files(script: str) -> list[Edit]:
    """Returns the files that a script writes, relative to the folder that it started in. Their old text is unknown."""
    if not _MAY_WRITE.search(script):
        return []
    edits: list[Edit] = []
    folder, printed = "", None
    for command in _commands(script.replace("\r\n", "\n")):
        program, *arguments = command.words[command.words[:1] == ["sudo"] :] or [""]
        given = printed if command.is_piped and command.heredoc is None else command.heredoc
        printed = _printed(program, arguments, given)
        operands = [it for it in arguments if not it.startswith("-")]
        if program == "cd" and operands:
            folder = posixpath.join(folder, operands[0])
        elif given and (program == "patch" or command.words[:2] == ["git", "apply"]):
            parts = _PATCHED_FILE.split(given)[1:]
            patches = zip(parts[::2], parts[1::2], strict=True)
            edits += (Edit(posixpath.join(folder, path), diff=diff) for path, diff in patches)
        elif printed:
            paths = command.outputs + operands * (program == "tee")
            edits += (Edit(posixpath.join(folder, it), after=printed) for it in paths)
    return [it for it in edits if not it.path.startswith("/dev/")][:MAX_FILES]


def _printed(program: str, arguments: list[str], given: str | None) -> str | None:
    if program == "tee" or (program == "cat" and arguments in ([], ["-"])):
        return given
    if program == "echo":
        has_option = arguments[:1] in (["-e"], ["-n"])
        text = " ".join(arguments[has_option:])
        return (_with_escapes(text) if arguments[:1] == ["-e"] else text) + "\n"
    if program == "printf" and arguments:
        template, *values = arguments
        return "\n".join(values) + "\n" if template in ("%s", r"%s\n") else _with_escapes(template)
    return None


def _with_escapes(text: str) -> str:
    return text.replace(r"\n", "\n").replace(r"\t", "\t")


def _commands(script: str) -> Iterator[_Command]:
    line, operator, position = [_Command()], "", 0
    heredocs: list[tuple[_Command, str]] = []
    while token := _TOKEN.search(script, position):
        position = token.end()
        if word := token["word"]:
            if operator in ("<<", "<<-"):
                heredocs.append((line[-1], word))
            elif operator in (">", ">>", "1>", "1>>"):
                line[-1].outputs.append(_unquoted(word))
            elif not operator:
                line[-1].words.append(_unquoted(word))
            operator = ""
        elif token[0] in _SEPARATORS:
            line.append(_Command(is_piped=token[0] == "|"))
        elif token[0].endswith(">") or token[0].startswith("<"):
            operator = token[0]
        if token[0] == "\n":
            for command, delimiter in heredocs:
                command.heredoc, position = _heredoc(script, position, delimiter)
            yield from line[:-1]
            line, heredocs = line[-1:], []
    yield from line


def _heredoc(script: str, start: int, delimiter: str) -> tuple[str, int]:
    """Returns a heredoc's text, and the position after it."""
    end = re.compile(rf"^\t*{re.escape(_unquoted(delimiter))}$", re.MULTILINE).search(script, start)
    text = script[start : end.start() if end else None]
    is_literal = _unquoted(delimiter) != delimiter
    return text if is_literal else _ESCAPED.sub(r"\1", text), end.end() if end else len(script)


def _unquoted(word: str) -> str:
    return _QUOTED.sub(lambda it: it[1] or it[3] or _ESCAPED.sub(r"\1", it[2] or ""), word)
