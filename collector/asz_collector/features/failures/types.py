"""The parameters and results of the questions on failures and findings."""

from typing import Annotated, TypedDict

from msgspec import Struct

from asz_collector.queries.arguments import about
from asz_collector.queries.parameters import MAX_LIMIT
from asz_collector.queries.types import Finding, Upgrade


class ErrorListing(Struct, frozen=True, kw_only=True):
    group: Annotated[str | None, about("Only the group whose id begins with this.")] = None
    steps: Annotated[int, about("How many of each group's steps to list, the newest first.", ge=1, le=MAX_LIMIT)] = 20


class Occurrence(TypedDict):
    session_id: str
    link_id: str
    title: str | None
    step: str
    tool: str
    time: str | None
    reason: str | None  # What the person said as they refused.


class Group(TypedDict):
    id: str
    message: str
    denied: bool  # By a permission rule.
    count: int
    sessions: int
    tools: list[str]
    first_at: str | None
    last_at: str | None
    steps: list[Occurrence]


class ErrorGroups(TypedDict):
    groups: list[Group]
    refusals: list[Group]
    upgrade: Upgrade | None
    next: str | None


class Findings(TypedDict):
    findings: list[Finding]
    next: str | None
