"""The parameters and results of the questions on digests, briefs and lessons."""

from typing import Annotated, Literal, TypedDict

from msgspec import Struct

from asz_collector.features.code.types import Commit, PullRequest
from asz_collector.queries.arguments import about
from asz_collector.queries.totals.types import Stats, StatsGroup, TestStatus
from asz_collector.queries.types import Known, Named, Note, Prompt, RanCommand, Task


class InZone(Struct, frozen=True, kw_only=True):
    tz: Annotated[str | None, about("The time zone of the times in the text.", metavar="ZONE")] = "UTC"


class Detail(Struct, frozen=True, kw_only=True):
    detail: Annotated[bool, about("Print everything, and not only what fits on about one screen.")] = False


class ChangedFile(TypedDict):
    path: str  # Relative to the session's folder, if it lies in that.
    edits: int
    step: str  # The last.


class Facts(Named):
    branch: str | None
    updated_at: str | None
    cost: str
    requests: list[Prompt]  # The first and the latest.
    requests_left_out: int
    tasks: list[Task]
    files: list[ChangedFile]
    commits: list[Commit]
    pull_requests: list[PullRequest]
    commands: list[RanCommand]
    tests: TestStatus
    last_reply: Note | None  # The last one that says something, and is no lead-in to a tool call.
    left_open: list[Note]
    qualification: Known


class Brief(Facts):
    markdown: str


class MadePullRequest(PullRequest):
    link_id: str


class Worked(Named):
    branch: str | None
    tests: TestStatus | None  # None if the session went on after the period.
    asked: list[Prompt]
    asked_left_out: int
    files: list[ChangedFile]
    commits: list[Commit]
    pull_requests: list[PullRequest]
    failed: list[Note]  # What the checks found.
    left_open: list[Note]  # At the session's end, if that lies in the period.


class BranchWork(TypedDict):
    branch: str | None
    sessions: int
    commits: list[Commit]
    pull_requests: list[MadePullRequest]
    tests: TestStatus | None  # Of the last session that edited or tested.
    topics: list[str]  # The titles of its sessions, newest first.


class OpenNote(Note):
    session_id: str
    link_id: str


class ScriptedRuns(TypedDict):
    """The sessions that scripts started with one title."""

    title: str | None
    runs: int
    failed: int
    link_id: str  # Of the latest.


class Project(TypedDict):
    project: str | None
    summary: str
    totals: StatsGroup
    branches: list[BranchWork]  # Those with the most results first.
    open: list[OpenNote]
    scripted: list[ScriptedRuns]
    sessions: list[Worked]  # Without those that scripts started.


class Digest(TypedDict):
    since: str | None
    until: str | None
    totals: Stats
    projects: list[Project]
    has_more: bool  # More sessions were active than are described.
    qualification: Known


class LessonOptions(Struct, frozen=True, kw_only=True):
    mode: Annotated[
        Literal["words", "meaning"] | None,
        about("How to group corrections. The default is `meaning` once the extra's model has been downloaded."),
    ] = None


Trend = Literal["recurring", "stopped", "once"]


class LessonStep(TypedDict):
    session_id: str
    link_id: str
    step: str
    time: str | None
    quote: str


class Lesson(TypedDict):
    kind: Literal["correction", "failure"]
    text: str  # A draft line for an instruction file.
    sessions: int
    count: int
    fix: LessonStep | None
    first_at: str | None
    last_at: str | None
    sessions_since: int  # In the same projects, after the last occurrence.
    trend: Trend
    qualification: Known
    steps: list[LessonStep]  # The newest, one for each session.


class Lessons(TypedDict):
    lessons: list[Lesson]
    sessions: int  # How many sessions were read.
    has_more_sessions: bool
    grouped_by: Literal["words", "meaning"]
    next: str | None
