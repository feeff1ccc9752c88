"""Released names. Their code is in projections/checks."""

from asz_collector.projections.checks import RULES, Finding, Thresholds, Trajectory, evaluate, thresholds

__all__ = ["RULES", "Finding", "Thresholds", "Trajectory", "evaluate", "thresholds"]
