"""Converts token counts to the one meaning that `Usage` has."""

from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
from msgspec.structs import replace

from asz_assembler.records import ReportedUsage, Usage
from asz_collector.dialects.kit.decoding import count, label
from asz_collector.dialects.providers import is_local_provider

_COUNTS = ("input", "output", "cache_read", "cache_write", "reasoning")


def usage_of(
    input: object,
    output: object,
    cache_read: object = None,
    cache_write: object = None,
    reasoning: object = None,
    *,
    input_holds_cache: bool = False,
    output_holds_reasoning: bool = True,
) -> Usage | None:
    """Builds a `Usage` from the values as they were recorded. Returns None if neither input nor output is a count."""
    recorded = input, output, cache_read, cache_write, reasoning
    prompt, completion, read, written, thinking = counts = tuple(map(count, recorded))
    if prompt is None and completion is None:
        return None
    if prompt is not None and input_holds_cache:
        prompt = max(0, prompt - (read or 0) - (written or 0))
    if completion is not None and not output_holds_reasoning:
        completion += thinking or 0
    has_unreadable = counts.count(None) > recorded.count(None)
    return Usage(prompt, completion, read, written, reasoning=thinking, incomplete=has_unreadable or None)


def usage_from_fields(values: Mapping[str, Any]) -> Usage | None:
    """Reads a `Usage` that another asz wrote by field name. Returns None if it is empty or has a wrong type."""
    stated = map(values.get, Usage.__struct_fields__)
    try:
        usage = msgspec.convert([it if isinstance(it, bool) else label(it) or count(it) for it in stated], Usage)
    except msgspec.ValidationError:
        return None
    return None if usage == Usage() else usage


def served_by(usage: Usage | None, provider: object) -> Usage | None:
    """Marks the usage as local if the provider is a server that people run themselves."""
    return replace(usage, local=True) if usage and is_local_provider(provider) else usage


def subtract(whole: ReportedUsage, parts: Sequence[ReportedUsage]) -> ReportedUsage:
    """Subtracts some of its parts from a sum."""
    counts: dict[str, Any] = {
        name: _remainder(getattr(whole.usage, name), [getattr(part.usage, name) for part in parts]) for name in _COUNTS
    }
    return ReportedUsage(
        whole.model,
        Usage(**counts, local=whole.usage.local),
        whole.time,
        _remainder(whole.calls, [part.calls for part in parts]),
    )


def _remainder(total: int | None, shares: list[int | None]) -> int | None:
    return None if total is None else max(0, total - sum(share or 0 for share in shares))
