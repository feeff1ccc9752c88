"""Durations in logarithmic buckets. Histograms add up, so a percentile over any period comes from stored counts."""

import math
from collections.abc import Mapping

RELATIVE_ERROR = 0.02
NOT_RECORDED = 0  # The bucket of a run whose duration is not known.

_INSTANT, _FIRST = 1, 2  # The buckets of 0 ms and of 1 ms.
_GROWTH = (1 + RELATIVE_ERROR) / (1 - RELATIVE_ERROR)


def bucket_of(milliseconds: int | None) -> int:
    if milliseconds is None:
        return NOT_RECORDED
    return _INSTANT if milliseconds <= 0 else _FIRST + math.ceil(math.log(milliseconds, _GROWTH))


def percentile(counts: Mapping[int, int], percent: int) -> int | None:
    """Returns the nearest-rank percentile within RELATIVE_ERROR, rounded to a millisecond.

    None if nothing was measured.
    """
    measured = sorted(it for it in counts.items() if it[0] != NOT_RECORDED)
    rank = -(-percent * sum(count for _, count in measured) // 100)
    for bucket, count in measured:
        if (rank := rank - count) <= 0:
            return 0 if bucket == _INSTANT else round(2 * _GROWTH ** (bucket - _FIRST) / (_GROWTH + 1))
    return None
