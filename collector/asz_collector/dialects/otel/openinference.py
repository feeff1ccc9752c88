"""Where the OpenInference conventions put things."""

import re
from collections.abc import Iterator
from typing import Any, ClassVar

from asz_assembler.records import Usage
from asz_collector.dialects.kit.decoding import label
from asz_collector.dialects.kit.loose import as_object, as_text
from asz_collector.dialects.otel.conventions import (
    HIDDEN,
    NOT_RECORDED,
    Context,
    Instrumentation,
    Role,
    flat_messages,
    identifier,
    json_of,
    json_or_text,
)
from asz_collector.dialects.otel.usage import with_terms
from asz_collector.dialects.telemetry import Attributes, Span

KIND = "openinference.span.kind"

_LEADING_ID = re.compile(r'\{\s*"id":\s*"([^"\\]{1,200})"')


def is_openinference(span: Span) -> bool:
    return KIND in span.attributes or span.scope.startswith("openinference.")


class OpenInference(Instrumentation):
    content_setting = "OPENINFERENCE_HIDE_INPUTS=false and OPENINFERENCE_HIDE_OUTPUTS=false"
    has_call_ids = False
    roles: ClassVar = {
        "LLM": Role.MODEL,
        "EMBEDDING": Role.EMBEDDING,
        "TOOL": Role.TOOL,
        "AGENT": Role.AGENT,
        "GUARDRAIL": Role.ASIDE,
        "EVALUATOR": Role.ASIDE,
    }

    def role(self, span: Span) -> Role:
        kind = span.attributes.get(KIND, "LLM" if "llm.model_name" in span.attributes else "")
        return self.roles.get(str(kind).upper(), Role.CHAIN)

    def thread(self, span: Span) -> str | None:
        return identifier(span.attributes.get("session.id"))

    def metadata(self, span: Span) -> Attributes:
        return as_object(json_of(span.attributes.get("metadata")))

    def context(self, span: Span) -> Context:
        get = span.attributes.get
        return Context(label(get("agent.name")), label(get("tool.id") or get("tool_call.id")))

    def labels(self, span: Span) -> Iterator[tuple[str, object]]:
        yield "tag", span.attributes.get("tag.tags")
        yield from self.metadata(span).items()

    def name(self, span: Span) -> str | None:
        return label(span.attributes.get("tool.name") or span.name)

    def has_input(self, span: Span) -> bool:
        return bool(span.attributes.get("input.value", HIDDEN) != HIDDEN)

    def input(self, span: Span) -> Any:
        return self._payload(span, "input")

    def output(self, span: Span) -> Any:
        return self._payload(span, "output")

    def is_whole(self, value: object, side: str) -> bool:
        """Says whether a model call's `input.value` or `output.value` is better read than its numbered messages."""
        return False

    def _payload(self, span: Span, side: str) -> Any:
        value = span.attributes.get(f"{side}.value", HIDDEN)
        if value == HIDDEN:
            value = NOT_RECORDED
        elif span.attributes.get(f"{side}.mime_type") == "application/json":
            value = json_of(value)
        elif isinstance(value, str) and (value.startswith(("{", "[")) or value == "null"):
            value = json_or_text(value)
        if self.role(span) is not Role.MODEL or self.is_whole(value, side):
            return value
        # Flat messages are the first to fall to the limit on attributes, and a part of them would pass for the whole.
        return value if span.dropped_attributes else flat_messages(span, f"llm.{side}_messages.") or value

    def model(self, span: Span) -> str | None:
        return label(span.attributes.get("llm.model_name") or span.attributes.get("embedding.model_name"))

    def provider(self, span: Span) -> object:
        return span.attributes.get("llm.provider") or span.attributes.get("llm.system")

    def response_id(self, span: Span) -> str | None:
        """Returns the response's id.

        The output of a model client's span is the provider's response, which begins with it.
        """
        found = _LEADING_ID.match(as_text(span.attributes.get("output.value")))
        return found[1] if found else super().response_id(span)

    def usage(self, span: Span) -> Usage | None:
        response = span.attributes.get("output.value")
        response = as_object(json_of(response)) if isinstance(response, str) and '"service_tier"' in response else {}
        return with_terms(super().usage(span), response | as_object(response.get("usage")))
