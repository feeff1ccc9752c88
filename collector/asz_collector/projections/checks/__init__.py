"""Deterministic findings on what an agent did. `rules.py` holds the rules."""

from asz_collector.core.settings.checks import Thresholds, thresholds
from asz_collector.projections.checks import rules as _rules  # noqa: F401 - importing it fills RULES.
from asz_collector.projections.checks.engine import RULES, Finding, Trajectory, evaluate

__all__ = ["RULES", "Finding", "Thresholds", "Trajectory", "evaluate", "thresholds"]
