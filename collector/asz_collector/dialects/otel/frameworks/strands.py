"""Strands Agents, which puts messages into the events of its spans."""

from typing import Any, ClassVar

from asz_assembler.records import Outcome
from asz_collector.dialects.kit.loose import as_object, as_objects, embedded_json
from asz_collector.dialects.otel.conventions import NOT_RECORDED, Instrumentation, Role, Runtime, json_or_text
from asz_collector.dialects.otel.messages import newest_first, result_text
from asz_collector.dialects.telemetry import Span

RUNTIME = Runtime("strands", takes_app_session=True)


class _Strands(Instrumentation):
    roles: ClassVar = Instrumentation.roles | {"invoke_graph": Role.WORKFLOW, "invoke_swarm": Role.WORKFLOW}

    def outcome(self, span: Span) -> Outcome:
        """Returns the outcome. A tool that interrupts has neither a status nor a result."""
        role = self.role(span)
        if role is Role.TOOL and not (span.failed or "gen_ai.tool.status" in span.attributes):
            is_paused = bool(span.events) and self.output(span) is NOT_RECORDED
        else:
            endings = (_event(span, "gen_ai.choice"), *as_objects(self.output(span))) if role is Role.GRAPH else ()
            is_paused = any(it.get("finish_reason") == "interrupt" for it in endings)
        return Outcome.PAUSED if is_paused else super().outcome(span)

    def question(self, span: Span) -> Any:
        return next((message.text for message in newest_first(self.output(span))), "")

    def event_content(self, value: object) -> Any:
        """Decodes an event's content, which is a list of blocks as JSON, or plain text."""
        blocks = embedded_json(value)
        is_blocks = isinstance(blocks, list) and all(isinstance(block, dict) for block in blocks)
        return blocks if is_blocks else value

    def input(self, span: Span) -> Any:
        if self.role(span) is Role.TOOL and not self.has_input(span):
            return json_or_text(_event(span, "gen_ai.tool.message").get("content", NOT_RECORDED))
        return super().input(span)

    def output(self, span: Span) -> Any:
        role = self.role(span)
        if role is Role.TOOL:
            result = span.attributes.get("gen_ai.tool.call.result", _event(span, "gen_ai.choice").get("message"))
            return NOT_RECORDED if result is None else result_text(self.event_content(result))
        # The span of a cycle only repeats its calls and their results.
        return NOT_RECORDED if role is Role.CHAIN else super().output(span)


def _event(span: Span, name: str) -> dict[str, Any]:
    return as_object(next((event.attributes for event in span.events if event.name == name), None))


_INSTRUMENTATION = _Strands(RUNTIME)


def claim(span: Span) -> Instrumentation | None:
    return _INSTRUMENTATION if span.scope == "strands.telemetry.tracer" else None
