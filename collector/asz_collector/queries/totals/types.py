"""The totals that answers hold. docs/measuring.md defines each of them."""

from typing import Literal, TypedDict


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
    test_runs: int
    failed_test_runs: int
    tool_failures: int
    node_failures: int
    missing_children: int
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
