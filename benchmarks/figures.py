import statistics
import time
from typing import NamedTuple


class Figure(NamedTuple):
    name: str
    value: float
    unit: str
    at_most: float | None = None
    at_least: float | None = None

    def __str__(self):
        verdict = ""
        if self.at_most is not None:
            verdict = f"{'meets' if self.value <= self.at_most else 'MISSES'} at most {self.at_most:,}"
        elif self.at_least is not None:
            verdict = f"{'meets' if self.value >= self.at_least else 'MISSES'} at least {self.at_least:,}"
        return f"  {self.name:<58}{self.value:>10,.{0 if self.value >= 20 else 2}f} {self.unit:<8}{verdict}".rstrip()


def p95(values):
    return statistics.quantiles(values, n=20, method="inclusive")[-1]


def milliseconds(action, *arguments, **options):
    began = time.perf_counter()
    action(*arguments, **options)
    return (time.perf_counter() - began) * 1000
