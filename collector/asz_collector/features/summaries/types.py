"""The parameters and results of the questions on digests and briefs."""

from typing import Annotated, TypedDict

from msgspec import Struct

from asz_collector.features.code.types import Commit, PullRequest
from asz_collector.queries.arguments import about
from asz_collector.queries.types import Json, Known, Named, Note, Prompt, RanCommand, Task


class InZone(Struct, frozen=True, kw_only=True):
    tz: Annotated[str | None, about("The time zone of the times in the text.", metavar="ZONE")] = "UTC"


class ChangedFile(TypedDict):
    path: str  # From the session's folder, where it lies within.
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
    last_reply: Note | None
    left_open: list[Note]
    qualification: Known


class Brief(Facts):
    markdown: str


class Worked(Named):
    asked: list[Prompt]
    asked_left_out: int
    files: list[ChangedFile]
    commits: list[Commit]
    pull_requests: list[PullRequest]
    failed: list[Note]  # What the checks found.
    left_open: list[Note]  # At the session's end, if that lies in the period.


class Project(TypedDict):
    project: str | None
    totals: Json
    sessions: list[Worked]


class Digest(TypedDict):
    since: str | None
    until: str | None
    totals: Json
    projects: list[Project]
    has_more: bool  # More sessions were active than are told.
    qualification: Known
