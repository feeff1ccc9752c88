"""Formats numbers for people, in the same way in pages, exports and the terminal."""

from collections.abc import Mapping
from typing import Any

from asz_collector.core.counters import FAILURE_COUNTERS

UNKNOWN_USAGE = ("calls_without_usage", "calls_with_incomplete_usage", "missing_children")
TOKEN_KINDS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")


def compact(number: float) -> str:
    for unit in ("", "k", "M"):
        if number < 999.5:
            return f"{number:.{1 if unit and number < 99.95 else 0}f}{unit}"
        number /= 1000
    return f"{number:,.1f}B"


def tokens(totals: Mapping[str, Any]) -> int:
    return sum(totals[kind] for kind in TOKEN_KINDS)


def dollars(amount: float | None) -> str:
    if amount is None:
        return "unknown"
    return "<$0.01" if 0 < amount < 0.005 else f"${amount:,.2f}"


def cost(totals: Mapping[str, Any]) -> str:
    """Formats a cost. A plus sign says that some calls are missing from the sum, or are counted only in part."""
    if totals.get("tool_calls") and not (totals["llm_calls"] or totals["cost_usd"]):
        return "-"  # There are only tool calls, and a cost belongs to a model call.
    return bounded_dollars(totals["cost_usd"], is_cost_partial(totals))


def bounded_dollars(amount: float | None, is_partial: bool) -> str:
    return dollars(amount) + "+" * (is_partial and amount is not None)


def is_cost_partial(totals: Mapping[str, Any]) -> bool:
    return bool(totals["calls_without_price"]) or is_lower_bound(totals)


def is_lower_bound(totals: Mapping[str, Any]) -> bool:
    """Says whether some tokens are missing from the sums, and so from the cost."""
    return any(totals.get(name) for name in UNKNOWN_USAGE)


def token_sum(totals: Mapping[str, Any]) -> str:
    return compact(tokens(totals)) + "+" * is_lower_bound(totals)


def failures(totals: Mapping[str, Any]) -> int:
    """Counts failed tool calls, test runs, model requests and nodes, each once.
    projections/verdicts.py defines them.
    """
    return sum(totals[name] or 0 for name in FAILURE_COUNTERS.values())


def tests(status: Mapping[str, Any]) -> str | None:
    """Describes the test result after the last edit. Returns None if there was neither an edit nor a test run."""
    if status["result"] == "none":
        return "no tests after the last edit" if status["edited"] else None
    return test_result(status)


def test_result(run: Mapping[str, Any]) -> str:
    return (
        "test result unknown"
        if run["result"] == "unknown"
        else f"tests {run['result']}" + " (inferred)" * run["inferred"]
    )


def duration(milliseconds: float) -> str:
    if milliseconds < 1000:
        return f"{milliseconds:.0f} ms" if milliseconds else "0 s"
    minutes, seconds = divmod(round(milliseconds / 1000), 60)
    return f"{minutes // 60} h {minutes % 60} min" if minutes >= 60 else f"{minutes} min" if minutes else f"{seconds} s"


def latency(milliseconds: float | None) -> str:
    """Formats a measured duration, with more digits than `duration` gives."""
    if milliseconds is None:
        return "unavailable"
    if milliseconds < 1000:
        return f"{milliseconds:.0f} ms"
    return f"{milliseconds / 1000:.3g} s" if milliseconds < 600_000 else duration(milliseconds)


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def last_part(path: str | None) -> str:
    return (path or "").replace("\\", "/").rstrip("/").rpartition("/")[2] or path or ""


def one_line(text: str | None, length: int) -> str | None:
    line = " ".join((text or "").lstrip()[: 4 * length].split())
    return (line if len(line) <= length else line[: length - 1] + "…") or None
