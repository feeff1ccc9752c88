"""The usage of versions that write it only when they exit, as sums by model."""

from msgspec.structs import astuple

from asz_assembler.records import ReportedUsage, Usage
from asz_collector.dialects.kit.decoding import count, label
from asz_collector.dialects.kit.loose import Object, as_object, at
from asz_collector.dialects.kit.usage import subtract, usage_of

Sums = dict[str | None, ReportedUsage]


def usage_in(counts: object) -> Usage | None:
    names = ("inputTokens", "outputTokens", "cacheReadTokens", "cacheWriteTokens", "reasoningTokens")
    return usage_of(*map(as_object(counts).get, names), input_holds_cache=True)


def sums_in(shutdown: Object, time: int | None) -> Sums:
    return {
        label(model): ReportedUsage(label(model), usage, time, count(at(metrics, "requests", "count")))
        for model, metrics in as_object(shutdown.get("modelMetrics")).items()
        if (usage := usage_in(at(metrics, "usage")))
    }


def calls_in(sums: Sums) -> int:
    return sum(it.calls or 0 for it in sums.values())


def added(sums: Sums, earlier: Sums, calls: int) -> Sums:
    """Returns what a process that made `calls` added. Some versions count from its start and others from the session's.

    Nothing says which, so it picks the reading whose number of calls is nearer to what the file shows.
    """
    since = {model: subtract(it, [earlier[model]] if model in earlier else []) for model, it in sums.items()}
    grew = all(model in sums and (sums[model].calls or 0) >= (it.calls or 0) for model, it in earlier.items())
    chosen = since if grew and abs(calls_in(since) - calls) < abs(calls_in(sums) - calls) else sums
    return {model: it for model, it in chosen.items() if any(astuple(it.usage))}
