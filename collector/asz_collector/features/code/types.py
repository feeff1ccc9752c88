"""The parameters and results of the questions on code history."""

from typing import Annotated, Literal, TypedDict

from msgspec import Struct

from asz_collector.queries.arguments import about
from asz_collector.queries.parameters import Number
from asz_collector.queries.types import Known, Named, Prompt


class FileQuery(Struct, frozen=True, kw_only=True):
    path: Annotated[str, about("The end of a file's path, such as src/cart.py.")] = ""
    prompts: Annotated[bool, about("Also give the prompt behind each edit.")] = False


class DiffQuery(Struct, frozen=True, kw_only=True):
    path: Annotated[str | None, about("Only files whose path ends with this.")] = None


class CommitQuery(Struct, frozen=True, kw_only=True):
    sha: Annotated[str, about("A commit's hash. It may be shorter or longer than the recorded one.")] = ""


class Place(Struct, frozen=True, kw_only=True):
    place: Annotated[
        str, about("FILE, FILE:LINE or FILE:FIRST-LAST in a git working copy.", metavar="FILE[:LINE[-LINE]]")
    ]


class Line(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A line of a working copy, as `git blame` gives it."""

    path: Annotated[str, about("The file's path from the repository's root, at the time of the commit.")] = ""
    text: Annotated[str, about("The line's text.")] = ""
    number: Annotated[Number | None, about("The line's number.")] = None
    sha: Annotated[str | None, about("The commit that last changed the line, if it is committed.")] = None
    committed: Annotated[Number | None, about("The time of that commit, in Unix milliseconds.")] = None
    above: Annotated[str, about("The text of the line above.")] = ""
    below: Annotated[str, about("The text of the line below.")] = ""


class Lines(Struct, frozen=True, kw_only=True):
    lines: Annotated[tuple[Line, ...], about("The lines to trace.")] = ()


class Author(Named):
    step: str
    stream: str
    time: str | None
    prompt: Prompt | None


class Blamed(TypedDict):
    line: int | None
    text: str
    sha: str | None
    written_by: Author | None
    qualification: Literal["observed", "inferred"] | None
    basis: str


class Blame(TypedDict):
    lines: list[Blamed]


class Commit(Named):
    sha: str
    branch: str | None
    subject: str | None
    step: str
    stream: str
    time: str | None
    prompt: Prompt | None
    qualification: Known


class PullRequest(TypedDict):
    url: str
    step: str
    time: str | None


class Mention(Named):
    step: str
    time: str | None
    snippet: str


class FoundCommits(TypedDict):
    commits: list[Commit]
    mentions: list[Mention]  # The newest.


class SessionCommits(TypedDict):
    commits: list[Commit]
    pull_requests: list[PullRequest]


class Reason(TypedDict):
    text: str
    step: str


class FileDiff(TypedDict):
    path: str
    relative_path: str | None  # As the diff names it; null for a file outside the session's folder.
    diff: str  # Of a partial file, each edit in order.
    qualification: Literal["observed", "partial"]
    reasons: list[Reason]  # Why it is partial.
    steps: list[str]
    added: int
    removed: int


class NetDiff(Named):
    files: list[FileDiff]
    unchanged: list[str]  # Files whose edits cancel out.


class FileEdit(TypedDict):
    step: str
    stream: str
    path: str
    time: str | None
    prompt: Prompt | None


class Editor(Named):
    edits: list[FileEdit]
    qualification: Known


class FileHistory(TypedDict):
    path: str
    sessions: list[Editor]
    next: str | None
