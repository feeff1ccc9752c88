"""The parameters and results of the questions on failures and findings."""

from typing import Annotated, Literal, TypedDict

from msgspec import Struct

from asz_collector.queries.arguments import about
from asz_collector.queries.parameters import MAX_LIMIT
from asz_collector.queries.types import Finding, Upgrade

Kind = Literal["tool", "test", "model", "node"]


class ErrorListing(Struct, frozen=True, kw_only=True):
    group: Annotated[str | None, about("Only the group whose id begins with this.")] = None
    kind: Annotated[Kind | None, about("Only failed tool calls, test runs, model requests or nodes.")] = None
    all: Annotated[bool, about("Also list the causes that only one or two sessions had.")] = True
    steps: Annotated[int, about("How many of each group's steps to list, the newest first.", ge=1, le=MAX_LIMIT)] = 20


class Occurrence(TypedDict):
    session_id: str
    link_id: str
    title: str | None
    step: str
    tool: str
    time: str | None
    asked: str | None  # The command, the path or the arguments of the call.
    error: str | None  # The line that names the cause, as it was printed.
    reason: str | None  # What the person said as they refused.


class Group(TypedDict):
    id: str
    kind: Kind
    message: str
    denied: bool  # It was denied by a permission rule.
    count: int
    sessions: int
    tools: list[str]
    models: list[str]  # Those whose requests failed.
    nodes: list[str]
    first_at: str | None
    last_at: str | None
    steps: list[Occurrence]


class Unlisted(TypedDict):
    groups: int
    count: int


class ErrorGroups(TypedDict):
    groups: list[Group]
    refusals: list[Group]  # By tool. They come with the first page.
    counts: dict[str, int]  # All failures, by kind.
    unlisted: Unlisted  # The causes that only one or two sessions had. `all` lists them.
    upgrade: Upgrade | None  # Sessions that are behind may not be counted yet.
    next: str | None


class Findings(TypedDict):
    findings: list[Finding]
    next: str | None


class RuleSummary(TypedDict):
    rule: str
    findings: int
    sessions: int


class CheckReport(Findings):
    rules: list[RuleSummary]  # The rule with the most findings comes first.
    checked_sessions: int
