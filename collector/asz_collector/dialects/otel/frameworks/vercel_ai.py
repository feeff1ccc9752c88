"""The Vercel AI SDK up to version 6, which names its spans by `ai.operationId`."""

from collections.abc import Iterator
from typing import Any, ClassVar

from asz_assembler.records import Usage
from asz_collector.dialects.kit.decoding import count, label
from asz_collector.dialects.kit.loose import as_object, as_objects, as_text
from asz_collector.dialects.otel.conventions import (
    NOT_RECORDED,
    OTEL,
    Context,
    Instrumentation,
    Role,
    identifier,
    json_of,
    json_or_text,
)
from asz_collector.dialects.otel.usage import counts_in, usage_from_counts, with_terms
from asz_collector.dialects.telemetry import Span

RUNTIME = OTEL

_OPERATION = "ai.operationId"
_METADATA = "ai.telemetry.metadata."
_THREAD_KEYS = ("sessionId", "session_id", "threadId", "thread_id", "conversationId")
_LABEL_NAMES = {"userId": "user.id", "tags": "tag"}


class _VercelAI(Instrumentation):
    content_setting = "recordInputs and recordOutputs in experimental_telemetry"
    roles: ClassVar = {
        **dict.fromkeys(("generateText", "streamText", "generateObject", "streamObject"), Role.GRAPH),
        **dict.fromkeys(("doGenerate", "doStream"), Role.MODEL),
        "doEmbed": Role.EMBEDDING,
        "toolCall": Role.TOOL,
    }

    def role(self, span: Span) -> Role:
        return self.roles.get(as_text(span.attributes[_OPERATION]).rpartition(".")[2], Role.CHAIN)

    def thread(self, span: Span) -> str | None:
        stated = (identifier(span.attributes.get(_METADATA + key)) for key in _THREAD_KEYS)
        return super().thread(span) or next(filter(None, stated), None)

    def context(self, span: Span) -> Context:
        get = span.attributes.get
        return Context(label(get("ai.telemetry.functionId")), label(get("ai.toolCall.id")))

    def labels(self, span: Span) -> Iterator[tuple[str, object]]:
        for key, value in span.attributes.items():
            if key.startswith(_METADATA) and (name := key.removeprefix(_METADATA)) not in _THREAD_KEYS:
                yield _LABEL_NAMES.get(name, name), value

    def name(self, span: Span) -> str | None:
        return label(span.attributes.get("ai.toolCall.name"))

    def has_input(self, span: Span) -> bool:
        return "ai.prompt" in span.attributes

    def input(self, span: Span) -> Any:
        get = span.attributes.get
        if self.role(span) is Role.TOOL:
            return json_or_text(get("ai.toolCall.args", get("ai.toolCall.input", NOT_RECORDED)))
        prompt = as_object(json_of(get("ai.prompt")))
        messages = prompt.get("messages") or prompt.get("prompt") or json_of(get("ai.prompt.messages"))
        return [{"role": "user", "content": messages}] if isinstance(messages, str) else messages

    def output(self, span: Span) -> Any:
        get = span.attributes.get
        if self.role(span) is Role.TOOL:
            return json_or_text(get("ai.toolCall.result", get("ai.toolCall.output", NOT_RECORDED)))
        text = get("ai.response.text") or get("ai.response.object") or get("ai.result.text")
        calls = as_objects(json_of(get("ai.response.toolCalls") or get("ai.result.toolCalls")))
        if not (text or calls):
            return NOT_RECORDED
        parts = [{"type": "reasoning", "content": get("ai.response.reasoning")}, {"type": "text", "content": text}]
        return [{"role": "assistant", "parts": [*parts, *(call | {"type": "tool-call"} for call in calls)]}]

    def model(self, span: Span) -> str | None:
        get = span.attributes.get
        return label(get("ai.response.model")) or super().model(span) or label(get("ai.model.id"))

    def provider(self, span: Span) -> object:
        return span.attributes.get("ai.model.provider")

    def response_id(self, span: Span) -> str | None:
        """Returns the provider's response id, and not one that the SDK made up because the provider gave none."""
        stated = label(span.attributes.get("ai.response.id")) or super().response_id(span)
        return None if stated and stated.startswith(("aitxt-", "aiobj-")) else stated

    def usage(self, span: Span) -> Usage | None:
        """Returns the usage. Before version 6 the counts are the provider's own, and some are only in its metadata."""
        get, counts = span.attributes.get, counts_in(span.attributes)
        by_provider = as_object(json_of(get("ai.response.providerMetadata")))
        anthropic, openai = as_object(by_provider.get("anthropic")), as_object(by_provider.get("openai"))
        read = count(anthropic.get("cacheReadInputTokens", openai.get("cachedPromptTokens")))
        counts = counts._replace(
            cache_read=read if counts.cache_read is None else counts.cache_read,
            cache_write=counts.cache_write or count(anthropic.get("cacheCreationInputTokens")),
        )
        uncached = count(get("ai.usage.inputTokenDetails.noCacheTokens"))
        if uncached is None:
            holds_cache = not any(name in as_text(self.provider(span)) for name in ("anthropic", "bedrock"))
        else:
            holds_cache = uncached != counts.prompt
        usage = usage_from_counts(counts, self.model(span), prompt_holds_cache=holds_cache)
        return with_terms(usage, {"service_tier": openai.get("serviceTier")})


_INSTRUMENTATION = _VercelAI(RUNTIME)


def claim(span: Span) -> Instrumentation | None:
    return _INSTRUMENTATION if _OPERATION in span.attributes else None
