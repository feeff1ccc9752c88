"""Defines what a number on a page can count. Each is a sum of counters, so its parts add up in any grouping."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from asz_collector.core import figures
from asz_collector.core.counters import FAILURE_COUNTERS, NANO
from asz_collector.core.errors import BadRequest
from asz_collector.core.figures import UNKNOWN_USAGE


class Measure(NamedTuple):
    key: str
    name: str
    weights: Mapping[str, int]
    gaps: tuple[str, ...] = ()  # Counters of the calls that belong in it, but whose amount is not known.
    written: Callable[[Any], str] = "{:,}".format

    @property
    def counters(self) -> tuple[str, ...]:
        return (*self.weights, *self.gaps)

    def amount(self, sums: Mapping[str, Any]) -> float:
        """Returns the amount, from counters as they are stored or as the API gives them. A cost is in dollars."""
        if self.key == "cost":
            return (sums["cost_usd"] or 0) if "cost_usd" in sums else sums.get("cost", 0) / NANO
        return sum(weight * (sums.get(name) or 0) for name, weight in self.weights.items())

    def concerns(self, sums: Mapping[str, Any]) -> bool:
        return bool(self.amount(sums)) or self.has_gaps(sums)

    def text(self, sums: Mapping[str, Any]) -> str:
        """Formats the amount. A plus marks a lower bound."""
        amount = self.amount(sums)
        if not self.has_gaps(sums):
            return self.written(amount or 0)
        if amount:
            return f"{self.written(amount)}+"
        return "unknown" if self.key in ("cost", "tokens") else "unavailable"

    def has_gaps(self, sums: Mapping[str, Any]) -> bool:
        return any(sums.get(name) for name in self.gaps)


def _counter(key: str, name: str, written: Callable[[Any], str] = "{:,}".format) -> Measure:
    return Measure(key, name, {key: 1}, written=written)


_NO_USAGE = ("calls_without_usage", "missing_children")
_NO_TEXT = ("commands_without_text",)
MEASURES = {
    it.key: it
    for it in (
        Measure("cost", "Estimated cost", {"cost": 1}, (*UNKNOWN_USAGE, "calls_without_price"), figures.dollars),
        Measure("tokens", "Tokens", dict.fromkeys(figures.TOKEN_KINDS, 1), UNKNOWN_USAGE, figures.compact),
        _counter("sessions", "Sessions"),
        _counter("talks", "Talks"),
        _counter("steps", "Steps"),
        _counter("llm_calls", "Model calls"),
        _counter("tool_calls", "Tool calls"),
        _counter("tool_errors", "Tool errors, with refusals"),
        Measure("errors", "Failures", dict.fromkeys(FAILURE_COUNTERS.values(), 1)),
        _counter("tool_failures", "Failed tool calls"),
        Measure("test_runs", "Test runs", {"test_runs": 1}, _NO_TEXT),
        Measure("failed_test_runs", "Failed test runs", {"failed_test_runs": 1}, _NO_TEXT),
        _counter("api_errors", "Failed model requests"),
        _counter("node_failures", "Failed nodes"),
        _counter("failed_talks", "Failed Talks"),
        _counter("tool_rejections", "Refused tool calls"),
        _counter("active_ms", "Active time", figures.duration),
        Measure("cache_read_tokens", "Read from cache", {"cache_read_tokens": 1}, _NO_USAGE, figures.compact),
        Measure("child_tokens", "Tokens in sub-agents", {"child_tokens": 1}, ("missing_children",), figures.compact),
        _counter("missing_children", "Sub-agents without a record"),
        _counter("calls_without_price", "Calls without a price"),
        _counter("calls_without_usage", "Calls without usage"),
        _counter("calls_with_incomplete_usage", "Calls with incomplete usage"),
    )
}


def find_measure(key: str) -> Measure:
    if key not in MEASURES:
        raise BadRequest(f"measure: expected one of {', '.join(MEASURES)}")
    return MEASURES[key]
