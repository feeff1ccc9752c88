"""LlamaIndex, as OpenInference describes it: a span for each method, with its arguments and result as Python reprs."""

import re
from typing import Any

from asz_assembler.records import Outcome
from asz_collector.dialects.kit.loose import as_object, texts_of
from asz_collector.dialects.otel.conventions import NOT_RECORDED, OTEL, Instrumentation, Role
from asz_collector.dialects.otel.openinference import OpenInference
from asz_collector.dialects.telemetry import Span

RUNTIME = OTEL

_CALLS_MODEL = re.compile(r"\._?a?(?:stream_)?(?:chat|complete)$")
_REPR = re.compile(r"[A-Z]\w*\((?:\w+=|\))|<[\w.]+ object")
_PROMPT_ARGUMENTS = ("user_msg", "message", "str_or_query_bundle", "query")


class _LlamaIndex(OpenInference):
    def role(self, span: Span) -> Role:
        """Returns the role.

        Every method of a model's class has the kind LLM, even one that only prepares or wraps a request.
        """
        role = super().role(span)
        if role is Role.MODEL and not (_CALLS_MODEL.search(span.name) or "llm.token_count.prompt" in span.attributes):
            return Role.CHAIN
        return Role.GRAPH if role is Role.CHAIN and span.name.endswith(".run") else role

    def outcome(self, span: Span) -> Outcome:
        has_failed = self.role(span) is Role.TOOL and as_object(super().output(span)).get("is_error") is True
        return Outcome.ERROR if has_failed else super().outcome(span)

    def has_input(self, span: Span) -> bool:
        return self.input(span) is not NOT_RECORDED

    def input(self, span: Span) -> Any:
        """Returns the input. A workflow's is a dump of its state, so its first model call has to supply the prompt."""
        role, value = self.role(span), super().input(span)
        if role is Role.TOOL:
            return value["kwargs"] if as_object(value).keys() == {"kwargs"} else value
        if role is Role.MODEL:
            return value
        arguments = (as_object(value).get(name) for name in _PROMPT_ARGUMENTS)
        return next(filter(_is_plain_text, (value, *arguments)), NOT_RECORDED)

    def output(self, span: Span) -> Any:
        role, value = self.role(span), super().output(span)
        if role is Role.TOOL and "raw_output" in as_object(value):
            return "\n".join(texts_of(value.get("blocks"))) or value.get("content") or value["raw_output"]
        if role is Role.MODEL and isinstance(value, str):
            return [{"role": "assistant", "content": value.removeprefix("assistant: ")}]
        if role in (Role.MODEL, Role.TOOL):
            return value
        return next(filter(_is_plain_text, (value, as_object(value).get("response"))), NOT_RECORDED)


def _is_plain_text(value: object) -> bool:
    return isinstance(value, str) and bool(value) and not _REPR.match(value)


_INSTRUMENTATION = _LlamaIndex(RUNTIME)


def claim(span: Span) -> Instrumentation | None:
    return _INSTRUMENTATION if span.scope == "openinference.instrumentation.llama_index" else None
