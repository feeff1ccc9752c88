"""Pydantic AI."""

from typing import Any, ClassVar

from asz_assembler.records import Outcome
from asz_collector.dialects.kit.decoding import count
from asz_collector.dialects.otel.conventions import NOT_RECORDED, Instrumentation, Runtime, identifier, json_of
from asz_collector.dialects.telemetry import Span

RUNTIME = Runtime("pydantic-ai")


class _PydanticAI(Instrumentation):
    content_setting = "InstrumentationSettings(include_content=True)"
    calls_hang_under_agent = True
    machine_texts = ("Validation feedback:",)
    output_tools = ("final_result",)
    control_flow: ClassVar = {"ApprovalRequired": Outcome.PAUSED, "CallDeferred": Outcome.PAUSED}

    def thread(self, span: Span) -> str | None:
        # A child has a conversation id of its own.
        return identifier(span.attributes.get("pydantic_ai.root_conversation_id")) or super().thread(span)

    def input(self, span: Span) -> Any:
        """Where the first request fails, only the agent's span has the prompt."""
        if "pydantic_ai.all_messages" not in span.attributes:
            return super().input(span)
        messages = json_of(span.attributes["pydantic_ai.all_messages"])
        first_new = count(span.attributes.get("pydantic_ai.new_message_index")) or 0
        if not isinstance(messages, list):
            return NOT_RECORDED
        return [it for it in messages[first_new:] if isinstance(it, dict) and it.get("role") != "system"][:1]


_INSTRUMENTATION = _PydanticAI(RUNTIME)


def claim(span: Span) -> Instrumentation | None:
    return _INSTRUMENTATION if span.scope == "pydantic-ai" else None
