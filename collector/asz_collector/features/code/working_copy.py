"""The side of `commit`, `review` and `blame` that runs where the working copy is.

It reads git, asks the store or a collector with digests, and puts subjects and source text back into the answer.
"""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, cast

from msgspec.structs import replace

from asz_collector.core.errors import BadRequest
from asz_collector.core.portions import portions
from asz_collector.features.code import git_history
from asz_collector.features.code.changes import CommitChange
from asz_collector.features.code.git import NoRepository, Repository, UnknownRevision, open_repository
from asz_collector.features.code.types import (
    NO_WRITER,
    AttributedCommit,
    Blame,
    Blamed,
    CommitAnswer,
    CommitGiven,
    CommitQuery,
    CommitsGiven,
    FoundCommits,
    LineAuthors,
    RangeGiven,
    Review,
)

MAX_FILE_BYTES = 32 << 20
COMMITS_PER_QUESTION = 200

_HASH = re.compile(r"\s*[0-9a-fA-F]{4,64}\s*")
_PLACE = re.compile(r"(.+?):(\d{1,9})(?:[-,](\d{1,9}))?")
_ORIGIN = re.compile(r"^([0-9a-f]{40,64}) (\d+) (\d+) (\d+)\n((?:.*\n)*?)filename (.*)\n", re.MULTILINE)
_PREVIOUS = re.compile(r"^previous \S+ (.*)", re.MULTILINE)


class _Origin(NamedTuple):
    """Where `git blame` says that a line was added."""

    sha: str
    path: str
    number: int


def commit(
    revision: str, by_hash: Callable[[CommitQuery], FoundCommits], by_content: Callable[[CommitGiven], AttributedCommit]
) -> CommitAnswer:
    """Answers for one commit.

    A hash that the working copy lacks, as after a rebase, is looked up in what git printed.
    """
    try:
        with open_repository(Path.cwd()) as repository:
            if (sha := repository.commit(revision)) is None:
                repository.resolve(revision)
                raise BadRequest(f"{revision} is not one commit. `asz review` takes a range.")
            [logged] = git_history.read_commits(repository, [sha], "--no-walk")
            if sha in repository.shallow:
                note = "This shallow clone lacks the commit's parent. Run `git fetch --deepen 1` to match its lines."
                return _answer(by_hash(CommitQuery(sha=sha)), sha=sha, subject=logged.subject, sessions=[], note=note)
            [change] = git_history.read_changes(repository, [logged])
    except (NoRepository, UnknownRevision) as error:
        if not _HASH.fullmatch(revision):
            raise
        return _answer(by_hash(CommitQuery(sha=revision)), note=f"{error} Only the hash was looked up.")
    answer = _answer(by_content(CommitGiven(commit=change)), sha=sha, subject=logged.subject)
    if len(logged.parents) > 1:
        answer["note"] = "This is a merge. Its lines are those that it brought into its first parent."
    return answer


def review(asked: str | None, ask: Callable[[RangeGiven], Review]) -> Review:
    with open_repository(Path.cwd()) as repository:
        found = git_history.read_range(repository, asked)
        own = [it for it in found.commits if len(it.parents) < 2]
        changes = {it.sha: it for it in git_history.read_changes(repository, own)} if own else {}
        whole = git_history.read_whole_change(repository, found) if found.commits else []
    # A merge's lines are those of the commits that it joins, or the base's.
    commits = [changes.get(it.sha) or CommitChange(sha=it.sha) for it in found.commits]
    answer = ask(RangeGiven(commits=commits, files=whole))
    for reviewed, logged in zip(answer["commits"], found.commits, strict=True):
        reviewed["subject"], reviewed["is_merge"] = logged.subject, len(logged.parents) > 1
    answer["range"] = found.name
    return answer


def blame(place: str, ask: Callable[[CommitsGiven], LineAuthors]) -> Blame:
    """Blames FILE, FILE:LINE or FILE:FIRST-LAST."""
    file, content, numbers = _read_place(place)
    texts = content.decode("utf-8-sig", "replace").split("\n")
    with open_repository(file.parent) as repository:
        if not numbers:
            return Blame(lines=[])
        uncommitted = _commit_in_scratch(repository, repository.prefix + file.name, content)
        origins, paths = _origins(repository, uncommitted, repository.prefix + file.name, numbers)
        lines = {
            origin: Blamed(
                line=number,
                text=texts[number - 1].removesuffix("\r"),
                sha=None if origin.sha == uncommitted else origin.sha,
                written_by=None,
                qualification=None,
                basis=NO_WRITER,
            )
            for number, origin in sorted(origins.items())
        }
        for hashes, changes in _changes(repository, sorted({it.sha for it in lines}), paths, uncommitted):
            found = ask(CommitsGiven(commits=changes))
            for stretch in found["stretches"]:
                for number in range(stretch["first"], stretch["last"] + 1):
                    if line := lines.get(_Origin(hashes[stretch["commit"]], stretch["path"], number)):
                        line["written_by"] = found["authors"][stretch["author"]]
                        line["qualification"], line["basis"] = stretch["qualification"], stretch["basis"]
    return Blame(lines=list(lines.values()))


def _answer(found: FoundCommits, **local: object) -> CommitAnswer:
    return cast(CommitAnswer, {**local, **found})


def _read_place(place: str) -> tuple[Path, bytes, range]:
    match = None if Path(place).is_file() else _PLACE.fullmatch(place)
    file = Path(match[1] if match else place).expanduser()
    if not file.is_file():
        raise BadRequest(f"There is no file {file}" + ("." if file.is_absolute() else f" in {Path.cwd()}."))
    if file.stat().st_size > MAX_FILE_BYTES:
        raise BadRequest(f"{file} is larger than {MAX_FILE_BYTES >> 20} MiB, which is more than asz blames.")
    content = file.read_bytes()
    if b"\0" in content[:8000]:
        raise BadRequest(
            f"{file} is a binary file, so it has no lines. `asz files` lists the sessions that changed it."
        )
    count = content.count(b"\n")
    if content and not content.endswith(b"\n"):
        count += 1
    first, last = (int(match[2]), int(match[3] or match[2])) if match else (1, count)
    if match and not 1 <= first <= last <= count:
        raise BadRequest(f"{place}: the file has the lines 1 to {count}.")
    return file.resolve(), content, range(first, last + 1)


def _commit_in_scratch(repository: Repository, path: str, content: bytes) -> str:
    """Commits the file as it is now to the temporary repository, so that git never reads the working copy."""
    head = repository.commit("HEAD")
    quoted = "".join(f"\\{byte:03o}" for byte in os.fsencode(path))
    header = "commit refs/heads/now\nmark :1\ncommitter asz <> 0 +0000\ndata 0\n" + (f"from {head}\n" if head else "")
    header += f'M 100644 inline "{quoted}"\ndata {len(content)}\n'
    commands = header.encode() + content + b"\n\nget-mark :1\n"
    return repository.read("fast-import", "--quiet", given=commands).decode().strip()


def _origins(repository: Repository, sha: str, path: str, numbers: range) -> tuple[dict[int, _Origin], set[str]]:
    """Returns each line's origin by its number, and the file's paths in those commits and in their parents."""
    arguments = ("blame", "--incremental", "-w", "--no-textconv", f"-L{numbers[0]},{numbers[-1]}", sha, "--", path)
    origins: dict[int, _Origin] = {}
    paths: set[str] = set()
    for origin, then, now, count, about, name in _ORIGIN.findall(repository.read(*arguments).decode(errors="replace")):
        paths.update(map(git_history.unquoted, (name, *_PREVIOUS.findall(about))))
        path_then = git_history.unquoted(name)
        origins |= {int(now) + at: _Origin(origin, path_then, int(then) + at) for at in range(int(count))}
    return origins, paths


def _changes(
    repository: Repository, hashes: Sequence[str], paths: set[str], uncommitted: str
) -> Iterator[tuple[list[str], list[CommitChange]]]:
    for some in portions(hashes, COMMITS_PER_QUESTION):
        logged = git_history.read_commits(repository, some, "--no-walk")
        changes = git_history.read_changes(repository, logged, "-w", "--", *sorted(paths))
        undated = [
            replace(it, sha=None, authored=None, committed=None) if it.sha == uncommitted else it for it in changes
        ]
        yield [it.sha for it in logged], undated
