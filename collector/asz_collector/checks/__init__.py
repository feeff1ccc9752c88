"""Deterministic findings on what an agent did. `rules.py` holds the rules."""

from asz_collector.checks import rules as _rules  # noqa: F401 - importing it fills RULES.
from asz_collector.checks.engine import RULES, Finding, Thresholds, Trajectory, evaluate, thresholds

__all__ = ["RULES", "Finding", "Thresholds", "Trajectory", "evaluate", "thresholds"]
