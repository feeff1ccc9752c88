"""Names the checks, and the threshold at which each reports a finding."""

from collections.abc import Mapping

Thresholds = Mapping[str, float]
"""The rules that are on, each with its threshold."""

DEFAULTS: dict[str, float] = {
    "repeated_failure": 3,
    "error_run": 5,
    "undone_edit": 2,
    "never_returned": 1,
    "no_reply": 1,
    "repeated_denial": 3,
    "repeated_refusal": 3,
    "still_failing": 2,
    "repeated_compaction": 2,
    "cache_collapse": 3,
    "over_budget": 50,
}


def thresholds(configured: Mapping[str, float | bool]) -> Thresholds:
    for name, value in configured.items():
        if name not in DEFAULTS:
            raise ValueError(f"checks: {name!r} is not a rule; expected one of {', '.join(DEFAULTS)}")
        if not isinstance(value, bool) and not value > 0:
            raise ValueError(f"checks: {name} must be a number above 0, or false to turn the rule off")
    chosen = {name: configured.get(name, True) for name in DEFAULTS}
    return {name: float(DEFAULTS[name] if it is True else it) for name, it in chosen.items() if it is not False}
