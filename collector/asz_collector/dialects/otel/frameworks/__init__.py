"""Each framework has a module here, with its `RUNTIME` and a function `claim` that recognises its spans."""

from asz_collector.dialects.otel.conventions import GEN_AI, OTEL, Instrumentation, Role, operation_name
from asz_collector.dialects.otel.frameworks import (
    claude_agent_sdk,
    google_adk,
    langgraph,
    llama_index,
    openai_agents,
    pydantic_ai,
    strands,
    vercel_ai,
)
from asz_collector.dialects.otel.openinference import OpenInference, is_openinference
from asz_collector.dialects.telemetry import CLAUDE_CODE_SCOPE, FORWARDED_SCOPE, Span

# If a trace holds several frameworks that name the same thread or none, the first one here names its runtime.
_FRAMEWORKS = (langgraph, google_adk, pydantic_ai, strands, openai_agents, claude_agent_sdk, llama_index, vercel_ai)
RUNTIMES = (*(framework.RUNTIME for framework in _FRAMEWORKS if framework.RUNTIME is not OTEL), OTEL)

_OPENINFERENCE = OpenInference()


def instrumentation_of(span: Span) -> Instrumentation | None:
    if span.scope == FORWARDED_SCOPE:
        return GEN_AI
    operation = operation_name(span)
    if operation == "create_agent" or span.scope.startswith(CLAUDE_CODE_SCOPE):
        return None
    # LangGraph comes last, since Traceloop writes its keys on the spans of other frameworks too.
    for framework in reversed(_FRAMEWORKS):
        claimed: Instrumentation | None = framework.claim(span)
        if claimed:
            return claimed
    if is_openinference(span):
        return _OPENINFERENCE
    return None if GEN_AI.role(span) is Role.CHAIN else GEN_AI
