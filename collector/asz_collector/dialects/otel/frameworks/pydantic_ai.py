"""Pydantic AI."""

from typing import Any, ClassVar

from asz_assembler.records import Outcome
from asz_collector.dialects.kit.decoding import count
from asz_collector.dialects.kit.loose import as_object, as_objects
from asz_collector.dialects.kit.refusals import Wording
from asz_collector.dialects.otel.conventions import NOT_RECORDED, Instrumentation, Runtime, identifier, json_of
from asz_collector.dialects.telemetry import Span

RUNTIME = Runtime("pydantic-ai")


class _PydanticAI(Instrumentation):
    content_setting = "InstrumentationSettings(include_content=True)"
    calls_hang_under_agent = True
    machine_texts = ("Validation feedback:",)
    failure_texts = ("Error", "Unknown tool name:")
    refusals = Wording(person=r"The tool call was denied")
    output_tools = ("final_result",)
    control_flow: ClassVar = {"ApprovalRequired": Outcome.PAUSED, "CallDeferred": Outcome.PAUSED}

    def outcome(self, span: Span) -> Outcome:
        return Outcome.PAUSED if _deferred(span) else super().outcome(span)

    def question(self, span: Span) -> Any:
        asked = [{"tool": it["tool_name"], "arguments": it.get("args")} for it in _deferred(span)]
        return asked or super().question(span)

    def thread(self, span: Span) -> str | None:
        # A child has a conversation id of its own.
        return identifier(span.attributes.get("pydantic_ai.root_conversation_id")) or super().thread(span)

    def input(self, span: Span) -> Any:
        """Returns the input. If the first request fails, only the agent's span has the prompt."""
        if "pydantic_ai.all_messages" not in span.attributes:
            return super().input(span)
        messages = json_of(span.attributes["pydantic_ai.all_messages"])
        first_new = count(span.attributes.get("pydantic_ai.new_message_index")) or 0
        if not isinstance(messages, list):
            return NOT_RECORDED
        return [it for it in messages[first_new:] if isinstance(it, dict) and it.get("role") != "system"][:1]


def _deferred(span: Span) -> list[dict[str, Any]]:
    """Returns the calls that a run left to its caller, to approve or to carry out."""
    result = as_object(json_of(span.attributes.get("final_result")))
    calls = as_objects(result.get("approvals")) + as_objects(result.get("calls"))
    return [it for it in calls if it.keys() >= {"tool_name", "tool_call_id"}]


_INSTRUMENTATION = _PydanticAI(RUNTIME)


def claim(span: Span) -> Instrumentation | None:
    return _INSTRUMENTATION if span.scope == "pydantic-ai" else None
