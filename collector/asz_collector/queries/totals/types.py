"""The totals that answers hold. docs/measuring.md defines each of them."""

from typing import TypedDict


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
    child_tokens: int
    calls_without_usage: int
    calls_without_price: int
    active_ms: int
    unreadable_records: int
    tool_rejections: int
    tool_denials: int
    calls_with_incomplete_usage: int
    failed_talks: int
    waiting_talks: int
    cost_usd: float | None


class ModelPrice(TypedDict):
    model: str
    calls: int
    calls_without_price: int
    cost_usd: float | None
    per_million: dict[str, float] | None  # Today's, at the standard speed and for a short context.
    source: str | None


class Prices(TypedDict):
    models: list[ModelPrice]
    edition: str  # Of the list prices.
    lines_to_add: list[str]  # Under `prices:` in the settings, with each `?` filled in.
    warnings: list[str]
