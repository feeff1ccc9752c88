"""Reads which commits and pull requests a shell command made, from what it printed."""

import re
from typing import NamedTuple

from asz_collector.projections.gist import one_line

MAX_PER_STEP = 200

_GIT = r"""\bgit(?:\.exe)?(?: +(?:-[Cc] +(?:"[^"]*"|'[^']*'|\S)+|--[\w-]+(?:=\S+)?)){0,8} +"""
_COMMITS = re.compile(rf"{_GIT}(commit|ci|cherry-pick|revert|merge|pull|rebase|am)(?![\w-])")
_HEAD = r"rev-parse (?:--short\S* )?HEAD(?![~^@])|(?:log|show)(?: +-\S+| +\d+)* *(?:$|[|;&\n])"
_SHOWS_HEAD = re.compile(rf"&&\s*{_GIT}(?:{_HEAD})")
_SUMMARY = re.compile(r"^\[(detached HEAD|[^\s\]]+) (?:\([^)\n]+\) )?([0-9a-f]{7,64})] ?(.*)", re.MULTILINE)
_LEADING_HASH = re.compile(r"^(?:commit |\* )?([0-9a-f]{7,64})(?:\s|$)", re.MULTILINE)
_OPENS_REQUEST = re.compile(r"\b(?:gh pr|glab mr) (?:create|new)\b")
_REQUEST = re.compile(r"https?://[\w.:-]{1,100}/[\w./-]{1,200}/(?:pull|merge_requests)/\d{1,9}\b")
# Colours, and the label that a client puts ahead of the first line.
_DECORATION = re.compile(r"\x1b\[[0-9;]*m|^(?:Output|Stdout): ", re.MULTILINE)
_ONLY_QUOTES = re.compile(r"""\b(?:e?grep|rg|echo|printf)(?: +[\w=.-]+)* +(?:"(?:[^"`$]|\$(?!\())*"|'[^']*')""")
_COUNTED = re.compile(rf"{_SUMMARY.pattern}\n(?: (?:Author|Committer|Date): .*\n)* \d+ files? changed", re.MULTILINE)


class Made(NamedTuple):
    name: str  # A hash as it was printed, or the address of a pull request.
    is_pull_request: bool = False
    inferred: bool = False
    branch: str | None = None
    subject: str | None = None


def may_make(command: str) -> bool:
    return bool(("git" in command and _COMMITS.search(command)) or _OPENS_REQUEST.search(command))


def made_by(command: str, output: str, succeeded: bool) -> list[Made]:
    """A command can fail after its commit, as when a push follows."""
    command, output = _ONLY_QUOTES.sub("", command), _plain(output)
    made = []
    if commits := _COMMITS.search(command):
        made = _summaries(_SUMMARY, output, inferred=False)
        if not made and succeeded:
            made = _shown_after(command[commits.end() :], commits[1], output)
    if _OPENS_REQUEST.search(command) and "already exists" not in output:
        lines = (line.strip() for line in output.splitlines())
        made += [Made(line, is_pull_request=True) for line in lines if _REQUEST.fullmatch(line)]
    return made[:MAX_PER_STEP]


def made_earlier(output: str) -> list[Made]:
    """For the later output of a command that was left running, as a commit is whose hooks are slow."""
    return _summaries(_COUNTED, _plain(output), inferred=True)[:MAX_PER_STEP] if " changed" in output else []


def request_in(output: str) -> list[Made]:
    """For a tool whose one job is to open a pull request."""
    links = (it[0] for it in _REQUEST.finditer(output))
    return [Made(link, is_pull_request=True) for link in links][:1]


def _plain(output: str) -> str:
    return _DECORATION.sub("", output.replace("\r\n", "\n"))


def _summaries(pattern: re.Pattern[str], output: str, inferred: bool) -> list[Made]:
    found = pattern.findall(output)
    return [Made(sha, False, inferred, one_line(branch), one_line(subject, 200)) for branch, sha, subject in found]


def _shown_after(rest: str, verb: str, output: str) -> list[Made]:
    """A merge and a quiet commit print no hash. The head that the same command then shows is taken for theirs."""
    is_made = "Merge made by" in output if verb in ("merge", "pull") else verb in ("commit", "ci")
    shown = _LEADING_HASH.search(output) if is_made and _SHOWS_HEAD.search(rest) else None
    return [Made(shown[1], inferred=True)] if shown and "nothing to commit" not in output else []
