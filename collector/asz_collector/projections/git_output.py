"""Reads which commits and pull requests a shell command made, from what it printed."""

import re
from typing import NamedTuple

from asz_collector.projections.short_text import one_line

MAX_PER_STEP = 200

_GIT = r"""\bgit(?:\.exe)?(?: +(?:-[Cc] +(?:"[^"]*"|'[^']*'|\S)+|--[\w-]+(?:=\S+)?)){0,8} +"""
_COMMITS = re.compile(rf"{_GIT}(commit|ci|cherry-pick|revert|merge|pull|rebase|am)(?![\w-])")
_HEAD = r"rev-parse (?:--short\S* )?HEAD(?![~^@])|(?:log|show)(?: +-\S+| +\d+)* *(?:$|[|;&\n])"
_SHOWS_HEAD = re.compile(rf"&&\s*{_GIT}(?:{_HEAD})")
_SUMMARY = re.compile(r"^\[(detached HEAD|[^\s\]]+) (?:\([^)\n]+\) )?([0-9a-f]{7,64})] ?(.*)", re.MULTILINE)
_LEADING_HASH = re.compile(r"^(?:commit |\* )?([0-9a-f]{7,64})(?:\s|$)", re.MULTILINE)
_SHOWS_HASHES = re.compile(rf"{_GIT}(log|show|rev-parse(?= +(?:--short\S* +)?HEAD))(?![\w-])[^|;&\n]*")
_COUNT = re.compile(r" (?:-n ?|--max-count=|-)(\d{1,4})\b")
_FULL_SUBJECT = re.compile(r".*\n(?:\w+: .*\n)+\n {4}(.+)")
_ONELINE_SUBJECT = re.compile(r" +(?:\(HEAD[^)\n]*\) )?(.+)")
_MESSAGE = re.compile(r"""\A[^|;&\n]*? -[a-zA-Z]*m *(["'])(?:\$\(cat <<.*\n\s*)?(?P<subject>(?:(?!\1)[^\n$])+)""")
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
    """Returns what a command made. It can have failed after its commit, as when a push follows."""
    command, output = _ONLY_QUOTES.sub("", command), _plain(output)
    made = []
    if commits := _COMMITS.search(command):
        made = _summaries(_SUMMARY, output, inferred=False)
        if not made and succeeded:
            made = _shown_after(command, commits, output)
    if _OPENS_REQUEST.search(command) and "already exists" not in output:
        lines = (line.strip() for line in output.splitlines())
        made += [Made(line, is_pull_request=True) for line in lines if _REQUEST.fullmatch(line)]
    return made[:MAX_PER_STEP]


def made_earlier(output: str) -> list[Made]:
    """Returns the commits in the later output of a command that was left running, such as a commit with slow hooks."""
    return _summaries(_COUNTED, _plain(output), inferred=True)[:MAX_PER_STEP] if " changed" in output else []


def request_in(output: str) -> list[Made]:
    """Returns the pull request in the output of a tool whose only job is to open one."""
    links = (it[0] for it in _REQUEST.finditer(output))
    return [Made(link, is_pull_request=True) for link in links][:1]


def _plain(output: str) -> str:
    return _DECORATION.sub("", output.replace("\r\n", "\n"))


def _summaries(pattern: re.Pattern[str], output: str, inferred: bool) -> list[Made]:
    found = pattern.findall(output)
    return [Made(sha, False, inferred, one_line(branch), one_line(subject, 200)) for branch, sha, subject in found]


def _shown_after(command: str, commit: re.Match[str], output: str) -> list[Made]:
    """Returns the head that the same command shows afterwards, because a merge and a quiet commit print no hash."""
    before, after = command[: commit.start()], command[commit.end() :]
    is_made = "Merge made by" in output if commit[1] in ("merge", "pull") else commit[1] in ("commit", "ci")
    if not is_made or not _SHOWS_HEAD.search(after) or "nothing to commit" in output:
        return []
    shown = list(_LEADING_HASH.finditer(output))
    if _SHOWS_HASHES.search(before):
        shown = _first_of_later_listing(shown, before)
    if not shown:
        return []
    subject = _listed_subject(shown[0]) or ((given := _MESSAGE.search(after)) and given["subject"])
    return [Made(shown[0][1], inferred=True, subject=one_line(subject, 200) or None)]


def _first_of_later_listing(shown: list[re.Match[str]], before: str) -> list[re.Match[str]]:
    """Skips the hashes that were listed before the commit. If their number is not known, no hash is certain."""
    skipped = 0
    for listing in _SHOWS_HASHES.finditer(before):
        count = _COUNT.search(listing[0])
        if listing[1] == "log" and not count:
            return []
        skipped += int(count[1]) if count else 1
    earlier = [it[1] for it in shown[:skipped]]
    return [it for it in shown[skipped : skipped + 1] if not any(old[:7] == it[1][:7] for old in earlier)]


def _listed_subject(hash_line: re.Match[str]) -> str | None:
    pattern = _FULL_SUBJECT if hash_line[0].startswith("commit ") else _ONELINE_SUBJECT
    return found[1] if (found := pattern.match(hash_line.string, hash_line.end(1))) else None
