"""The Claude Agent SDK, as OpenInference describes it: a span for each run and each tool, and none for a model call."""

from typing import ClassVar

from asz_collector.dialects.otel.conventions import OTEL, Instrumentation, Role
from asz_collector.dialects.otel.openinference import OpenInference
from asz_collector.dialects.telemetry import Span

RUNTIME = OTEL


class _ClaudeAgentSdk(OpenInference):
    calls_hang_under_agent = True
    has_call_ids = True
    hides_model_calls = True
    roles: ClassVar = OpenInference.roles | {"AGENT": Role.GRAPH}


_INSTRUMENTATION = _ClaudeAgentSdk(RUNTIME)


def claim(span: Span) -> Instrumentation | None:
    return _INSTRUMENTATION if span.scope == "openinference.instrumentation.claude_agent_sdk" else None
