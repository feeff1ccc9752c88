"""Reads commits and their changes from a repository."""

import codecs
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from asz_collector.core.errors import BadRequest
from asz_collector.features.code.changes import MAX_COMMITS, MAX_LINES, TOO_LARGE, CommitChange, FileChange
from asz_collector.features.code.git import Repository, UnknownRevision
from asz_collector.projections.line_digests import line_digest, replacement_digest, weight

# With this much context a diff also shows which of its added lines the file held before.
DIFF_OPTIONS = ("--patch", "--unified=3000", "--find-renames", "--no-ext-diff", "--no-textconv")
BASE_BRANCHES = ("upstream/HEAD", "origin/HEAD", "origin/main", "origin/master", "main", "master", "trunk", "develop")

_FILE_START = re.compile(r"^diff --git ", re.MULTILINE)
_HUNK_START = re.compile(r"^@@ -\S+ \+(\d+).*\n", re.MULTILINE)
_CHANGED = re.compile(r"((?:^[-+\\].*\n)++)", re.MULTILINE)
_RENAME = re.compile(r"^rename from (.+)\nrename to (.+)", re.MULTILINE)


class LoggedCommit(NamedTuple):
    sha: str
    parents: list[str]
    authored: int
    committed: int
    subject: str


class Range(NamedTuple):
    name: str
    commits: list[LoggedCommit]  # Parents come before their children.
    base: str | None  # What the last commit is compared with. None where the range begins with the first commit.


def read_commits(repository: Repository, hashes: Sequence[str], *options: str) -> list[LoggedCommit]:
    listed = repository.read("log", "--format=%H %at %ct %P%x00%s", *options, "--stdin", given="\n".join(hashes) + "\n")
    found = []
    for row in listed.decode(errors="replace").split("\n")[:-1]:
        facts, _, subject = row.partition("\0")
        sha, authored, committed, *parents = facts.split(" ")
        found.append(LoggedCommit(sha, [*filter(None, parents)], _time_ms(authored), _time_ms(committed), subject))
    return found


def _time_ms(seconds: str) -> int:
    return 1000 * int(seconds) if seconds.isdecimal() and len(seconds) < 15 else 0


def read_range(repository: Repository, asked: str | None) -> Range:
    """Reads a range.

    A single revision is the base of the current branch, and the default base is the nearest main branch.
    """
    name = asked or _default_base(repository)
    if len(ends := repository.resolve(name)) == 1 and not name.endswith(("^!", "^@")):
        name = f"{name}..HEAD"
        ends = repository.resolve(name)
    elif "..." in name:  # As in a pull request, only the right side's commits count.
        ends = repository.resolve(name.replace("...", ".."))
    commits = read_commits(repository, ends, "--topo-order", f"--max-count={MAX_COMMITS + 1}")[::-1]
    if len(commits) > MAX_COMMITS:
        raise BadRequest(f"{name} has more than {MAX_COMMITS} commits. Give a shorter range.")
    if any(it.sha in repository.shallow for it in commits):
        raise BadRequest(f"{name} reaches past the end of this shallow clone. Run `git fetch --unshallow` first.")
    excluded = [it[1:] for it in ends if it.startswith("^")]
    if not commits or not excluded:
        return Range(name, commits, None)
    base = repository.read("merge-base", commits[-1].sha, excluded[0], accepted=(0, 1)).decode().strip()
    return Range(name, commits, base or None)


def read_changes(repository: Repository, commits: Sequence[LoggedCommit], *more: str) -> list[CommitChange]:
    """Compares each commit with its first parent. `more` are further arguments for `git diff-tree`."""
    pairs = "".join(f"{' '.join([it.sha, *it.parents[:1]])}\n" for it in commits)
    options = ("--stdin", "--root", "--always", "--format=%x00%H", *DIFF_OPTIONS)
    printed = "\n" + repository.read("diff-tree", *options, *more, given=pairs).decode(errors="replace")
    # A line of a diff begins with a sign, so only a commit's header can begin with a null character.
    patches = dict(it.partition("\n")[::2] for it in printed.split("\n\0")[1:])
    reader = PatchReader()
    return [
        CommitChange(
            sha=it.sha, authored=it.authored, committed=it.committed, files=reader.read(patches.get(it.sha, "") + "\n")
        )
        for it in commits
    ]


def read_whole_change(repository: Repository, commits: Range) -> list[FileChange]:
    """Returns what the range changes in all, as a pull request shows it."""
    base = commits.base or repository.read("hash-object", "-t", "tree", "--stdin").decode().strip()
    patch = repository.read("diff-tree", *DIFF_OPTIONS, base, commits.commits[-1].sha)
    return PatchReader().read(patch.decode(errors="replace"))


def _default_base(repository: Repository) -> str:
    head = repository.commit("HEAD")
    if head is None:
        raise UnknownRevision("This branch has no commits yet.")
    bases = {name: sha for name in BASE_BRANCHES if (sha := repository.commit(name))}
    ahead = {name: int(repository.read("rev-list", "--count", head, f"^{sha}")) for name, sha in bases.items()}
    # A local main branch that points at HEAD is the branch under review, and its base is the remote one.
    candidates = [name for name in ahead if ahead[name] or "/" in name]
    if not candidates:
        raise BadRequest("There is no base branch to compare with. Give a range, such as HEAD~3..HEAD.")
    return min(candidates, key=ahead.__getitem__)


class PatchReader:
    """Turns git's patches into digests, and stops when they hold too many lines in all."""

    def __init__(self) -> None:
        self._lines = 0
        self._digests: dict[str, int] = {}

    def read(self, patch: str) -> list[FileChange]:
        files = (self._file(it) for it in _FILE_START.split(patch)[1:])
        # git prints a change of type, such as from a link to a file, as a removal and then an addition.
        return list({it.path: it for it in files}.values())

    def _file(self, patch: str) -> FileChange:
        header, *hunks = _HUNK_START.split(patch)
        if renamed := _RENAME.search(header):
            file = FileChange(path=unquoted(renamed[2]), old_path=unquoted(renamed[1]))
        else:
            names = header.partition("\n")[0]
            file = FileChange(path=unquoted(names[len(names) // 2 + 1 :]).removeprefix("b/"))
        file.binary = "\nBinary files " in header
        context: set[str] = set()
        for first, body in zip(hunks[::2], hunks[1::2], strict=True):
            number = int(first)
            for is_changed, lines in _stretches(body):
                if is_changed:
                    number += self._add_stretch(file, number, lines)
                else:
                    context.update(lines)
                    number += len(lines)
        if file.added:
            file.repeated = sorted(set(file.added) & {*map(self._digest, context), *file.removed})
        return file

    def _add_stretch(self, file: FileChange, number: int, lines: list[str]) -> int:
        """Returns the number of added lines."""
        self._lines += len(lines)
        if self._lines > MAX_LINES:
            raise BadRequest(TOO_LARGE)
        new, old = ([it for it in lines if it[0] == sign] for sign in "+-")
        if new and old:
            if len(new) == len(old):
                pairs = [(at, at) for at in range(len(new))]
            else:  # Only the first and the last lines can be paired.
                pairs = [(0, 0), (len(old) - 1, len(new) - 1)]
            for old_at, new_at in pairs:
                if weight(digest := replacement_digest(old[old_at][1:], new[new_at][1:])):
                    file.replacements.append((len(file.added) + new_at, digest))
            file.reformatted += sorted({*map(self._digest, new)} & {*map(self._digest, old)})
        if new:
            file.stretches.append((number, len(new)))
        file.added += map(self._digest, new)
        file.removed += map(self._digest, old)
        return len(new)

    def _digest(self, signed_line: str) -> int:
        """Returns a line's digest from a cache, since the commits of a branch repeat the same lines of context."""
        if (digest := self._digests.get(signed_line)) is None:
            digest = self._digests[signed_line] = line_digest(signed_line[1:])
        return digest


def _stretches(body: str) -> Iterator[tuple[bool, list[str]]]:
    for position, text in enumerate(_CHANGED.split(body)):
        yield position % 2 == 1, [it for it in text.split("\n") if it]


def unquoted(name: str) -> str:
    if not name.startswith('"'):
        return name
    return codecs.decode(name[1:-1].encode(), "unicode_escape").encode("latin-1").decode(errors="replace")
