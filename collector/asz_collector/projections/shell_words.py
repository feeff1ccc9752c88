"""Splits a shell command line into its simple commands. It expands nothing, and never fails on bad syntax."""

import re
from typing import NamedTuple

from asz_collector.projections.short_text import file_name

MAX_CHARACTERS = 20_000

_HERE_DOCUMENT = re.compile(r"""<<-? *(['"]?)(\w+)\1([^\n]*).*?(?:^[ \t]*\2\b|\Z)""", re.DOTALL | re.MULTILINE)
_TOKEN = re.compile(
    r"""(?P<comment>\#[^\n]*)
    |(?P<word>(?:[<>]&|&>|[^\s'"\\|&;()]|\\.|'[^']*+'|"(?:\\.|[^"\\])*+")++)
    |(?P<operator>&&|\|\||\|&?|[;&\n()])""",
    re.VERBOSE | re.DOTALL,
)
_ASSIGNMENT = re.compile(r"\w+=")
_KEYWORDS = frozenset({"!", "{", "}", "do", "done", "if", "then", "else", "elif", "fi"})


class SimpleCommand(NamedTuple):
    operator: str  # What joins it to the command before: "&&", "||", "|", "&" or ";".
    words: list[str]  # Without leading keywords and variable assignments. There is at least one.

    @property
    def program(self) -> str:
        return program_name(self.words[0])


def program_name(word: str) -> str:
    return file_name(word).removesuffix(".exe").removesuffix(".cmd").removesuffix(".bat")


def simple_commands(line: str) -> list[SimpleCommand]:
    line = _HERE_DOCUMENT.sub(r"\3", line.replace("\r\n", "\n"))[:MAX_CHARACTERS].replace("\\\n", " ")
    commands: list[SimpleCommand] = []
    operator, is_open = ";", False
    for token in _TOKEN.finditer(line):
        if word := token["word"]:
            if is_open:
                commands[-1].words.append(_unquoted(word))
            elif word not in _KEYWORDS and not _ASSIGNMENT.match(word):
                commands.append(SimpleCommand(operator, [_unquoted(word)]))
                is_open = True
        elif sign := token["operator"]:
            # A line break or a bracket after `&&` or `|` keeps that operator.
            if sign not in "\n()":
                operator = "|" if sign == "|&" else sign
            elif is_open:
                operator = ";"
            is_open = False
    return commands


def _unquoted(word: str) -> str:
    return word[1:-1] if len(word) > 1 and word[0] == word[-1] and word[0] in "'\"" else word
