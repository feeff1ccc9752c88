"""The parameters and results of the questions on code history."""

from typing import Annotated, Literal, NotRequired, TypedDict

from msgspec import Struct

from asz_collector.features.code.changes import MAX_COMMITS, CommitChange, FileChange, check_size
from asz_collector.queries.arguments import about
from asz_collector.queries.parameters import Number, Values
from asz_collector.queries.types import Known, Named, Prompt

NO_WRITER = "no recorded edit of an agent wrote it"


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


class Revision(Struct, frozen=True, kw_only=True):
    sha: Annotated[str, about("A commit's hash. In a working copy, any revision, such as HEAD~2.", metavar="REV")]


class RevisionRange(Struct, frozen=True, kw_only=True):
    range: Annotated[
        str | None,
        about("Such as main..HEAD, or only the base. By default, this branch against its base.", metavar="RANGE"),
    ] = None


class ReviewOptions(Struct, frozen=True, kw_only=True):
    format: Annotated[Literal["text", "markdown"], about("Markdown is for a pull request.")] = "text"
    prompts: Annotated[bool, about("Show what the person typed, and the sessions' titles.")] = True


class CommitGiven(Struct, frozen=True, kw_only=True):
    commit: Annotated[CommitChange, about("The commit's changes, as digests of lines.")]

    def __post_init__(self) -> None:
        check_size(self.commit.files)


class CommitsGiven(Struct, frozen=True, kw_only=True):
    commits: Annotated[
        list[CommitChange], about("Changes as digests of lines, parents first.", max_length=MAX_COMMITS)
    ] = []

    def __post_init__(self) -> None:
        check_size(file for it in self.commits for file in it.files)


class RangeGiven(CommitsGiven, frozen=True, kw_only=True):
    files: Annotated[list[FileChange], about("The changes from the base to the last commit.")] = []

    def __post_init__(self) -> None:
        super().__post_init__()
        check_size(self.files)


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


class RecentFile(TypedDict):
    path: str  # From its session's folder, where it lies within.
    project: str | None
    edits: int
    sessions: int
    time: str | None


class FileHistory(TypedDict):
    path: str
    sessions: list[Editor]
    similar: list[RecentFile]  # If there is no session: the files whose path holds what was asked for.
    next: str | None


class SubAgent(TypedDict):
    stream: str
    label: str | None
    lines: int


class Share(TypedDict):
    """How much of a commit or a file one session wrote."""

    session_id: str
    link_id: str
    lines: int  # Added lines.
    removed_lines: int
    copied_lines: int  # Those of `lines` that it wrote in another place, from where they were moved or copied.
    sub_agents: list[SubAgent]  # Their lines are part of `lines`.


class PromptShare(TypedDict):
    prompt: Prompt | None
    lines: int
    steps: list[str]  # The edits.


class Contribution(Named, Share):
    qualification: Known
    basis: str
    prompts: list[PromptShare]


class LineCounts(TypedDict):
    added_lines: int
    removed_lines: int
    attributed_lines: int  # Those of the added lines that a recorded edit wrote.


class FileShares(LineCounts):
    path: str
    binary: bool
    sessions: list[Share]
    unattributed: list[tuple[int, int]]  # The first and last number of each stretch that no recorded edit wrote.


class Attribution(LineCounts):
    sessions: list[Contribution]  # The main author first.
    files: list[FileShares]
    page: str | None  # The path of the page that shows the sessions' work.


class AttributedCommit(FoundCommits, Attribution):
    pass


class CommitAnswer(FoundCommits, total=False):
    """In a working copy, it also has the keys of an Attribution."""

    sha: str
    subject: str
    note: str
    added_lines: int
    removed_lines: int
    attributed_lines: int
    sessions: list[Contribution]
    files: list[FileShares]
    page: str | None


class WrittenLines(TypedDict):
    """Consecutive added lines that one edit wrote."""

    commit: int  # The index of the commit in the request.
    path: str
    first: int
    last: int
    author: int  # The index in `authors`.
    qualification: Known
    basis: str


class LineAuthors(TypedDict):
    authors: list[Author]
    stretches: list[WrittenLines]


RemarkKind = Literal["undone", "discarded", "rewound", "refused", "interrupted", "corrected", "open"]


class Remark(TypedDict):
    kind: RemarkKind
    text: str
    quote: str | None  # The person's own words.
    step: str
    qualification: Known


class LastTestRun(TypedDict):
    step: str
    command: str
    time: str | None
    result: Literal["passed", "failed", "unknown"]
    qualification: Known


class SessionWork(Named):
    """What a session did in the Talks that belong to a change."""

    requests: list[Prompt]  # The first, and those that led to an edit.
    talks_counted: int
    talks: int
    cost_usd: float | None
    cost_is_partial: bool  # Some calls have no price or no recorded usage.
    session_cost_usd: float | None
    last_edit: str | None  # Its time.
    tests: Literal["passed", "failed", "none"]
    test_run: LastTestRun | None
    abandoned: list[Remark]
    corrections: list[Remark]
    left_open: list[Remark]


class ReviewedSession(SessionWork, Share):
    qualification: Known


class ReviewedCommit(LineCounts):
    sha: str | None
    subject: NotRequired[str]
    is_merge: NotRequired[bool]
    sessions: list[Share]
    committed_by: list[str]  # The sessions that ran the git command.


class Review(LineCounts):
    """The line counts and the files are those of the whole change, as a pull request shows it."""

    range: NotRequired[str]
    commits: list[ReviewedCommit]
    sessions: list[ReviewedSession]  # In the order of their last edits.
    files: list[FileShares]
    cost_usd: float | None
    cost_rule: str
    page: str | None


class ReviewLink(Struct, frozen=True, kw_only=True):
    of: Annotated[str, about("The first and the last commit.", pattern="^[0-9a-f-]{0,20}$")] = ""
    work: Annotated[Values, about("A session, and its Talks that belong to the change.")] = None
