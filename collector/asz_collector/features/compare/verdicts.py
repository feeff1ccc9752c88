"""Says in one sentence how B differs from A, and whether B passes a gate."""

from collections.abc import Sequence

from asz_collector.core.figures import counted
from asz_collector.features.compare.intervals import MIN_VALUES
from asz_collector.features.compare.text import written
from asz_collector.features.compare.types import NOUNS, Compared, Gate, Unit

MAX_NAMED = 3

# A change in other measures, such as the number of calls, is not good or bad in itself.
_OUTCOMES = ("failed_talks", "errors", "failed_test_runs", "cost", "latency", "tool_rejections")


def summary(measures: Sequence[Compared], sizes: tuple[int, int], unit: Unit) -> str:
    noun = NOUNS[unit]
    if min(sizes) < MIN_VALUES:
        return f"There is too little for a verdict: {_sizes(sizes, unit)}."
    outcomes = [it for it in measures if it["key"] in _OUTCOMES or it["key"].startswith("score:")]
    worse, better = ([it for it in outcomes if it["is_worse"] is wanted] for wanted in (True, False))
    if not worse and not better:
        return f"B is not clearly better or worse than A, over {counted(sum(sizes), noun)}."
    changes = [f"{word} in {_changes(found)}" for word, found in (("worse", worse), ("better", better)) if found]
    return f"Per {noun}, B is {', but '.join(changes)}."


def gate(measures: Sequence[Compared], unit: Unit) -> Gate:
    if worse := [it for it in measures if it["is_worse"]]:
        return {"passed": False, "reason": f"B is worse in {_changes(worse)}."}
    if small := next((it for it in measures if it["interval"] is None), None):
        sizes = small["a"]["sessions"], small["b"]["sessions"]
        return {"passed": False, "reason": f"There is too little to compare {_name(small)}: {_sizes(sizes, unit)}."}
    return {"passed": True, "reason": f"B is not clearly worse in {_changes(measures)}."}


def _sizes(sizes: tuple[int, int], unit: Unit) -> str:
    return f"A has {counted(sizes[0], NOUNS[unit])} and B has {sizes[1]}, and each needs {MIN_VALUES}"


def _changes(measures: Sequence[Compared]) -> str:
    *others, last = (
        f"{_name(it)} (from {written(it['key'], it['a']['mean'])} to {written(it['key'], it['b']['mean'])})"
        for it in measures[:MAX_NAMED]
    )
    return f"{', '.join(others)} and {last}" if others else last


def _name(measure: Compared) -> str:
    return measure["name"][0].lower() + measure["name"][1:]
