"""The counters that totals are made of, and the quarters of an hour that they are kept by."""

COUNTERS = (
    "talks",
    "steps",
    "child_streams",
    "llm_calls",
    "tool_calls",
    "tool_errors",
    "api_errors",
    "interrupts",
    "compactions",
    "input_tokens",
    "output_tokens",
    "cache_read_tokens",
    "cache_write_tokens",
    "child_tokens",  # Of all four kinds, outside the main stream.
    "calls_without_usage",
    "calls_without_price",
    "cost",  # Billionths of a US dollar, so that sums are exact in any grouping.
    "active_ms",
    "unreadable_records",
)
NANO = 10**9
QUARTER_MS = 900_000


def quarter(time: int | None) -> int:
    return -1 if time is None else time // QUARTER_MS
