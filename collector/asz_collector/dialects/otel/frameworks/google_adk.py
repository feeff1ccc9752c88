"""Google's Agent Development Kit, in its present schema and in the older one, which has `call_llm` spans."""

from typing import Any, ClassVar

from asz_assembler.records import Outcome
from asz_collector.dialects.kit.loose import as_object, as_text, at, embedded_json
from asz_collector.dialects.kit.refusals import Wording
from asz_collector.dialects.otel.conventions import (
    NOT_RECORDED,
    Instrumentation,
    Role,
    Runtime,
    identifier,
    json_of,
    json_or_text,
)
from asz_collector.dialects.telemetry import Span

RUNTIME = Runtime("google-adk")

_NEEDS_CONFIRMATION = "This tool call requires confirmation"


class _GoogleAdk(Instrumentation):
    children_have_own_threads = True
    has_call_ids = False
    refusals = Wording(person=r'\{"error": ?"This tool call is rejected')
    machine_texts = ("For context:",)
    output_tools = ("set_model_response",)
    roles: ClassVar = Instrumentation.roles | {"invoke_agent": Role.AGENT, "invoke_workflow": Role.AGENT}

    def role(self, span: Span) -> Role:
        if span.name == "execute_tool (merged)":
            return Role.CHAIN
        if span.name == "invocation":
            return Role.AGENT
        return Role.MODEL if span.name == "call_llm" else super().role(span)

    def outcome(self, span: Span) -> Outcome:
        is_held = self.role(span) is Role.TOOL and as_text(self.question(span)).startswith(_NEEDS_CONFIRMATION)
        return Outcome.PAUSED if is_held else super().outcome(span)

    def question(self, span: Span) -> Any:
        return at(embedded_json(self.output(span)), "error")

    def thread(self, span: Span) -> str | None:
        """Returns the thread.

        A child has its own conversation id, and only its outermost span shows that it is a child.
        """
        attributes = span.attributes
        is_workflow = attributes.get("gen_ai.operation.name") == "invoke_workflow"
        if span.parent is None or (is_workflow and not attributes.get("gen_ai.workflow.nested")):
            return super().thread(span)
        return identifier(attributes.get("gcp.vertex.agent.session_id"))

    def input(self, span: Span) -> Any:
        if (stated := super().input(span)) is not NOT_RECORDED:
            return stated
        if self.role(span) is Role.TOOL:
            return _older(span, "tool_call_args") or NOT_RECORDED
        return as_object(_older(span, "llm_request")).get("contents", NOT_RECORDED)

    def output(self, span: Span) -> Any:
        if (stated := super().output(span)) is not NOT_RECORDED:
            return stated
        if self.role(span) is Role.TOOL:
            return _older(span, "tool_response") or NOT_RECORDED
        return as_object(_older(span, "llm_response")).get("content", NOT_RECORDED)

    def instructions(self, span: Span) -> Any:
        older = at(json_of(span.attributes.get("gcp.vertex.agent.llm_request")), "config", "system_instruction")
        return older or super().instructions(span)


def _older(span: Span, key: str) -> Any:
    """Reads an attribute of the older schema. Where content is not recorded, it is an empty object."""
    return json_or_text(span.attributes.get(f"gcp.vertex.agent.{key}", "{}"))


_INSTRUMENTATION = _GoogleAdk(RUNTIME)


def claim(span: Span) -> Instrumentation | None:
    return _INSTRUMENTATION if span.scope == "gcp.vertex.agent" else None
