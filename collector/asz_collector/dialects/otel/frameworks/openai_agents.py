"""The OpenAI Agents SDK, as OpenInference describes it."""

import re
from typing import Any

from asz_collector.dialects.kit.decoding import label
from asz_collector.dialects.kit.refusals import Wording
from asz_collector.dialects.otel.conventions import NOT_RECORDED, Instrumentation, Runtime
from asz_collector.dialects.otel.openinference import OpenInference
from asz_collector.dialects.telemetry import Span

RUNTIME = Runtime("openai-agents", takes_app_session=True)

_HAND_OFF = "handoff to "


class _OpenAIAgents(OpenInference):
    has_run_spans = True
    refusals = Wording(person=r"Tool execution was not approved")

    def name(self, span: Span) -> str | None:
        """Returns the name. A hand-off gets the name of the tool by which the model asks for it."""
        if _is_hand_off(span):
            return label("transfer_to_" + re.sub("[^a-zA-Z0-9]", "_", span.name.removeprefix(_HAND_OFF)).lower())
        return super().name(span)

    def input(self, span: Span) -> Any:
        """Returns the input. A hand-off's is the name of the outgoing agent, which is not an argument."""
        return NOT_RECORDED if _is_hand_off(span) else super().input(span)


def _is_hand_off(span: Span) -> bool:
    return span.name.startswith(_HAND_OFF) and "tool.name" not in span.attributes


_INSTRUMENTATION = _OpenAIAgents(RUNTIME)


def claim(span: Span) -> Instrumentation | None:
    return _INSTRUMENTATION if span.scope == "openinference.instrumentation.openai_agents" else None
