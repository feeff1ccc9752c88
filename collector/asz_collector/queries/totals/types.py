"""The totals that answers hold. docs/measuring.md defines each of them."""

from typing import Literal, NotRequired, TypedDict


class Totals(TypedDict):
    talks: int
    steps: int
    child_streams: int
    llm_calls: int
    tool_calls: int
    tool_errors: int
    api_errors: int
    interrupts: int
    compactions: int
    input_tokens: int
    output_tokens: int
    cache_read_tokens: int
    cache_write_tokens: int
    child_tokens: int | None  # None if there were sub-agents, and none of them has a record.
    calls_without_usage: int
    calls_without_price: int
    active_ms: int
    unreadable_records: int
    tool_rejections: int
    tool_denials: int
    calls_with_incomplete_usage: int
    failed_talks: int
    waiting_talks: int
    inner_calls: int
    test_runs: int | None  # None if none is known, and some commands were collected without their text.
    failed_test_runs: int | None
    tool_failures: int
    node_failures: int
    missing_children: int
    commands_without_text: int
    failures: int
    cost_usd: float | None


class TestStatus(TypedDict):
    """The last test run after the last edit."""

    result: Literal["passed", "failed", "unknown", "none"]
    inferred: bool  # The result was read from the output, and no exit code confirms it.
    step: str | None
    time: str | None
    edited: bool  # Whether there was an edit at all.


class RunFigures(TypedDict):
    runs: int
    failures: int
    failure_rate: float | None
    retries: int
    p50_ms: int | None  # None where the runtime records no durations.
    p95_ms: int | None


class RatedTotals(Totals):
    tool_error_rate: float | None
    cache_hit_rate: float | None
    child_share: float | None


class PeriodTotals(RatedTotals):
    sessions: int


class KeyedTotals(RatedTotals):
    key: str | None  # None for what has no value for the grouping.


class StatsGroup(KeyedTotals):
    # A session counts in one group only, so that these add up. Groups by node have neither key.
    sessions: NotRequired[int]
    sessions_involved: NotRequired[int]
    # By node, tool and model. `failures` then counts the runs that failed.
    runs: NotRequired[int]
    failure_rate: NotRequired[float | None]
    retries: NotRequired[int]
    p50_ms: NotRequired[int | None]
    p95_ms: NotRequired[int | None]
    # By session and by Talk.
    link_id: NotRequired[str | None]
    title: NotRequired[str | None]
    stream: NotRequired[str | None]
    talk: NotRequired[int | None]
    talk_id: NotRequired[str | None]
    # By skill and by MCP server. `tokens` and `cost_usd` are then those of the context that it added.
    uses: NotRequired[int]
    sessions_listed: NotRequired[int]
    # By kind of token. Such a group holds only those tokens and their cost.
    tokens: NotRequired[int | None]


class Stats(PeriodTotals):
    failed_sessions: NotRequired[int]  # Those that could not be assembled, which make the totals partial.
    by: NotRequired[str]
    groups: NotRequired[list[StatsGroup]]
    talk_runs: NotRequired[RunFigures]
    notes: NotRequired[list[str]]


class PreviousTotals(PeriodTotals):
    since: str
    until: str


class CostlySession(RatedTotals):
    id: str
    link_id: str
    title: str | None


class Dashboard(TypedDict):
    totals: PeriodTotals
    previous: PreviousTotals | None  # The period of the same length that ends where this one begins.
    day: list[StatsGroup]
    undated: StatsGroup | None
    model: list[KeyedTotals]
    unpriced: list[KeyedTotals]
    tool: list[KeyedTotals]
    project: list[KeyedTotals]
    runtime: list[KeyedTotals]
    owner: list[KeyedTotals]
    costliest: list[CostlySession]


class ModelPrice(TypedDict):
    model: str
    calls: int
    calls_without_price: int
    cost_usd: float | None
    cost_is_lower_bound: bool
    per_million: dict[str, float] | None  # Today's, at the standard speed and for a short context.
    source: str | None


class Prices(TypedDict):
    models: list[ModelPrice]
    edition: str  # Of the list prices.
    lines_to_add: list[str]  # Under `prices:` in the settings, with each `?` filled in.
    warnings: list[str]
