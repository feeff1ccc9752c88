"""How far a mean, or the difference of two, can be from the truth. By Student's t, and Welch's for a difference."""

import math
from collections.abc import Sequence
from statistics import NormalDist, fmean

# With fewer, a few sessions that happen to be alike would look like certainty.
MIN_VALUES = 5

Interval = tuple[float, float]


def of_mean(values: Sequence[float], confidence: float) -> Interval | None:
    if len(values) < MIN_VALUES:
        return None
    return _around(fmean(values), _variance_of_mean(values), len(values) - 1, confidence)


def of_difference(before: Sequence[float], after: Sequence[float], confidence: float) -> Interval | None:
    if min(len(before), len(after)) < MIN_VALUES:
        return None
    one, other = _variance_of_mean(before), _variance_of_mean(after)
    share = one / (one + other) if one + other else 0
    freedom = 1 / (share**2 / (len(before) - 1) + (1 - share) ** 2 / (len(after) - 1))
    return _around(fmean(after) - fmean(before), one + other, freedom, confidence)


def _variance_of_mean(values: Sequence[float]) -> float:
    mean = fmean(values)
    return math.fsum((it - mean) * (it - mean) for it in values) / (len(values) - 1) / len(values)


def _around(middle: float, variance: float, freedom: float, confidence: float) -> Interval:
    width = t_quantile((1 + confidence) / 2, freedom) * math.sqrt(variance)
    return middle - width, middle + width


def t_quantile(share: float, freedom: float) -> float:
    """Approximates the quantile by Abramowitz and Stegun, 26.7.5, to about 1% from four degrees of freedom on."""
    z = NormalDist().inv_cdf(share)
    terms = (
        z,
        (z**3 + z) / 4,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
        (79 * z**9 + 776 * z**7 + 1482 * z**5 - 1920 * z**3 - 945 * z) / 92160,
    )
    return sum(term / freedom**power for power, term in enumerate(terms))
