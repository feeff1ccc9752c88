"""Token counts, under each name that instrumentations have given them."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from msgspec.structs import replace

from asz_assembler.records import Usage
from asz_collector.dialects.kit.decoding import count, label
from asz_collector.dialects.kit.loose import as_object, at


def _gen_ai(*names: str) -> tuple[str, ...]:
    return tuple(f"gen_ai.usage.{name}" for name in names)


class Counts(NamedTuple):
    """The counts as they were recorded. Providers differ in what `prompt` and `output` include."""

    prompt: int | None = None
    output: int | None = None
    cache_read: int | None = None
    cache_write: int | None = None
    cache_write_1h: int | None = None
    reasoning: int | None = None
    total: int | None = None
    audio_input: int | None = None
    audio_output: int | None = None
    audio_cache_read: int | None = None
    image_input: int | None = None
    image_output: int | None = None


# The attributes for each field of `Counts`, the preferred one first.
_ATTRIBUTES = {
    "prompt": (
        *_gen_ai("input_tokens", "prompt_tokens"),
        *("llm.token_count.prompt", "llm.usage.prompt_tokens"),
        *("ai.usage.inputTokens", "ai.usage.promptTokens", "ai.usage.tokens"),
    ),
    "output": (
        *_gen_ai("output_tokens", "completion_tokens"),
        *("llm.token_count.completion", "llm.usage.completion_tokens"),
        *("ai.usage.outputTokens", "ai.usage.completionTokens"),
    ),
    "cache_read": (
        *_gen_ai(
            "cache_read.input_tokens", "cache_read_input_tokens", "cache_read_tokens", "details.cache_read_tokens"
        ),
        *_gen_ai("cached_tokens", "cached_input_tokens", "input_tokens.cached", "input_tokens_details.cached_tokens"),
        *_gen_ai("prompt_tokens_details.cached_tokens", "details.cache_read_input_tokens"),
        *("llm.token_count.prompt_details.cache_read", "llm.usage.cache_read_input_tokens"),
        *("ai.usage.inputTokenDetails.cacheReadTokens", "ai.usage.cachedInputTokens"),
    ),
    "cache_write": (
        *_gen_ai("cache_write.input_tokens", "cache_creation.input_tokens", "cache_creation_input_tokens"),
        *_gen_ai("cache_write_input_tokens", "cache_write_tokens", "input_tokens.cache_write"),
        *_gen_ai("details.cache_write_tokens", "details.cache_creation_input_tokens"),
        *("llm.token_count.prompt_details.cache_write", "llm.usage.cache_creation_input_tokens"),
        "ai.usage.inputTokenDetails.cacheWriteTokens",
    ),
    "reasoning": (
        *_gen_ai("reasoning.output_tokens", "reasoning_tokens", "details.reasoning_tokens", "output_tokens.reasoning"),
        *("llm.token_count.completion_details.reasoning", "llm.usage.reasoning_tokens"),
        *("ai.usage.outputTokenDetails.reasoningTokens", "ai.usage.reasoningTokens"),
    ),
    "total": (*_gen_ai("total_tokens"), "llm.token_count.total", "llm.usage.total_tokens", "ai.usage.totalTokens"),
    "audio_input": (
        *_gen_ai("audio.input_tokens", "details.input_audio_tokens"),
        "llm.token_count.prompt_details.audio",
    ),
    "audio_output": (
        *_gen_ai("audio.output_tokens", "details.output_audio_tokens"),
        "llm.token_count.completion_details.audio",
    ),
    "audio_cache_read": _gen_ai("audio.cache_read.input_tokens", "details.cache_audio_read_tokens"),
    "image_input": (*_gen_ai("image.input_tokens"), "llm.token_count.prompt_details.image"),
    "image_output": (*_gen_ai("image.output_tokens"), "llm.token_count.completion_details.image"),
}
_TERMS = ("speed", "service_tier", "inference_geo", "server_tool_use")
_STANDARD = (None, "standard", "default", "auto", "global", "not_available", "on_demand")
# These models' APIs count thinking apart from the output, and some instrumentations keep it only in the total.
_THINKS_APART = re.compile("gemini|grok", re.IGNORECASE)


def counts_in(attributes: Mapping[str, Any]) -> Counts:
    return Counts(**{name: _first(attributes, keys) for name, keys in _ATTRIBUTES.items()})


def usage_from_metadata(value: object, model: str | None) -> Usage | None:
    """Reads LangChain's `usage_metadata`, which puts the service tier before the names of the details."""
    if not isinstance(value, dict):
        return None
    inputs, outputs = as_object(value.get("input_token_details")), as_object(value.get("output_token_details"))
    # Where the writes to the cache are split by lifetime, their sum can be left at 0.
    for_an_hour = count(inputs.get("ephemeral_1h_input_tokens"))
    by_lifetime = (for_an_hour or 0) + (count(inputs.get("ephemeral_5m_input_tokens")) or 0)
    counts = Counts(
        prompt=count(value.get("input_tokens")),
        output=count(value.get("output_tokens")),
        cache_read=_first(inputs, ("cache_read", "priority_cache_read", "flex_cache_read")),
        cache_write=by_lifetime or count(inputs.get("cache_creation")),
        cache_write_1h=for_an_hour,
        reasoning=_first(outputs, ("reasoning", "priority_reasoning", "flex_reasoning")),
        total=count(value.get("total_tokens")),
        audio_input=count(inputs.get("audio")),
        audio_output=count(outputs.get("audio")),
    )
    return usage_from_counts(counts, model)


def usage_from_counts(counts: Counts, model: str | None, *, prompt_holds_cache: bool = True) -> Usage | None:
    """Builds a `Usage`. By the conventions, the prompt includes cached tokens and the output includes reasoning.

    A total that exceeds their sum shows which of the two they leave out. No real call has only zeros.
    """
    prompt, output, reasoning = counts.prompt, counts.output, counts.reasoning
    cached = (counts.cache_read or 0) + (counts.cache_write or 0)
    if not (prompt or output or cached):
        return None
    surplus = 0 if None in (counts.total, prompt, output) else (counts.total or 0) - (prompt or 0) - (output or 0)
    if cached and surplus - cached in (0, reasoning):
        prompt_holds_cache, surplus = False, surplus - cached
    if surplus > 0 and (surplus == reasoning or (reasoning is None and _THINKS_APART.search(model or ""))):
        output, reasoning, surplus = (output or 0) + surplus, surplus, 0
    elif output is not None and reasoning is not None and reasoning > output:
        output += reasoning
    if prompt is not None and prompt_holds_cache and prompt >= cached:
        prompt -= cached
    return Usage(
        prompt,
        output,
        counts.cache_read,
        counts.cache_write,
        counts.cache_write_1h,
        reasoning,
        incomplete=surplus > 0 or None,
        audio_input=max((counts.audio_input or 0) - (counts.audio_cache_read or 0), 0) or None,
        audio_output=counts.audio_output or None,
        audio_cache_read=counts.audio_cache_read or None,
        image_input=counts.image_input or None,
        image_output=counts.image_output or None,
    )


def with_terms(usage: Usage | None, response: Mapping[str, Any]) -> Usage | None:
    """Adds what else decides the price, from the fields of a provider's response."""
    if usage is None or not any(map(response.get, _TERMS)):
        return usage
    speed, tier, region = (label(response.get(key)) for key in _TERMS[:3])
    terms: dict[str, Any] = {"speed": speed, "tier": tier, "region": region}
    terms["web_searches"] = count(at(response, "server_tool_use", "web_search_requests")) or None
    return replace(usage, **{name: value for name, value in terms.items() if value not in _STANDARD})


def _first(values: Mapping[str, Any], keys: tuple[str, ...]) -> int | None:
    for key in keys:
        if key in values and (found := count(values[key])) is not None:
            return found
    return None
