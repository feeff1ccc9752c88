"""The totals that a session keeps when it is exported or forwarded, and read back."""

KEPT = (
    *("sessions", "talks", "child_streams", "llm_calls", "tool_calls", "tool_errors", "api_errors", "compactions"),
    *("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens", "cost_usd", "failed_talks"),
)
