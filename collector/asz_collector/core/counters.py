"""Names the counters that totals are made of, which are stored for each quarter of an hour."""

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
    "child_tokens",  # Tokens of all four kinds, used by sub-agents.
    "calls_without_usage",
    "calls_without_price",
    "cost",  # Billionths of a US dollar, so that sums are exact in any grouping.
    "active_ms",
    "unreadable_records",
    "tool_rejections",  # The `tool_errors` that a person refused.
    "tool_denials",  # The `tool_errors` that a rule denied.
    "calls_with_incomplete_usage",  # They make the tokens and the cost a lower bound.
    "failed_talks",
    "waiting_talks",
    "inner_calls",  # Commands and other calls that ran inside a script or a tool. They are not in `tool_calls`.
    "test_runs",
    "failed_test_runs",
    "tool_failures",  # With `failed_test_runs`, `api_errors` and `node_failures`, these count each failure once.
    "node_failures",
    "missing_children",  # Sub-agents whose own record is missing. They make the tokens and the cost a lower bound.
    "commands_without_text",  # They were collected with `content: none`, so any of them may have run tests.
)
FAILURE_COUNTERS = {"tool": "tool_failures", "test": "failed_test_runs", "model": "api_errors", "node": "node_failures"}
NANO = 10**9
QUARTER_MS = 900_000


def quarter(time: int | None) -> int:
    return -1 if time is None else time // QUARTER_MS
