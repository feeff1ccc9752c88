"""Token counts, under each name that instrumentations have given them."""

from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from asz_assembler.records import Usage
from asz_collector.dialects.kit.decoding import count, label
from asz_collector.dialects.kit.loose import as_object, at


def _gen_ai(*names: str) -> tuple[str, ...]:
    return tuple(f"gen_ai.usage.{name}" for name in names)


_PROMPT = (*_gen_ai("input_tokens", "prompt_tokens"), "llm.token_count.prompt", "llm.usage.prompt_tokens")
_OUTPUT = (*_gen_ai("output_tokens", "completion_tokens"), "llm.token_count.completion", "llm.usage.completion_tokens")
_CACHE_READ = (
    *_gen_ai("cache_read.input_tokens", "cache_read_input_tokens", "cache_read_tokens", "details.cache_read_tokens"),
    *_gen_ai("cached_tokens", "cached_input_tokens", "input_tokens.cached", "input_tokens_details.cached_tokens"),
    *_gen_ai("prompt_tokens_details.cached_tokens", "details.cache_read_input_tokens"),
    "llm.token_count.prompt_details.cache_read",
    "llm.usage.cache_read_input_tokens",
)
_CACHE_WRITE = (
    *_gen_ai("cache_write.input_tokens", "cache_creation.input_tokens", "cache_creation_input_tokens"),
    *_gen_ai("cache_write_input_tokens", "cache_write_tokens", "input_tokens.cache_write"),
    *_gen_ai("details.cache_write_tokens", "details.cache_creation_input_tokens"),
    "llm.token_count.prompt_details.cache_write",
    "llm.usage.cache_creation_input_tokens",
)
_REASONING = (
    *_gen_ai("reasoning.output_tokens", "reasoning_tokens", "details.reasoning_tokens", "output_tokens.reasoning"),
    "llm.token_count.completion_details.reasoning",
    "llm.usage.reasoning_tokens",
)
_TERMS = ("speed", "service_tier", "inference_geo", "server_tool_use")
_STANDARD = (None, "standard", "default", "auto", "global", "not_available")


def usage_in(attributes: Mapping[str, Any]) -> Usage | None:
    return _usage(*(_first(attributes, keys) for keys in (_PROMPT, _OUTPUT, _CACHE_READ, _CACHE_WRITE, _REASONING)))


def usage_from_metadata(value: object) -> Usage | None:
    """Reads LangChain's `usage_metadata`, which puts the service tier before the names of the details."""
    if not isinstance(value, dict):
        return None
    taken, given = as_object(value.get("input_token_details")), as_object(value.get("output_token_details"))
    # Where the writes to the cache are split by lifetime, their sum can be left at 0.
    for_an_hour = count(taken.get("ephemeral_1h_input_tokens"))
    by_lifetime = (for_an_hour or 0) + (count(taken.get("ephemeral_5m_input_tokens")) or 0)
    return _usage(
        count(value.get("input_tokens")),
        count(value.get("output_tokens")),
        _first(taken, ("cache_read", "priority_cache_read", "flex_cache_read")),
        by_lifetime or count(taken.get("cache_creation")),
        _first(given, ("reasoning", "priority_reasoning", "flex_reasoning")),
        for_an_hour,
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


def _usage(
    prompt: int | None,
    output: int | None,
    read: int | None,
    written: int | None,
    reasoning: int | None,
    for_an_hour: int | None = None,
) -> Usage | None:
    """`prompt` includes the cached tokens, unless it is too small for that. No real call has only zeros."""
    if not (prompt or output or read or written):
        return None
    cached = (read or 0) + (written or 0)
    if prompt is not None and prompt >= cached:
        prompt -= cached
    return Usage(prompt, output, read, written, for_an_hour, reasoning)
