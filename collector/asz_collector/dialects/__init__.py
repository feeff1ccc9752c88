"""Each runtime has a module or package here that defines `DIALECT`, which turns its evidence into Records."""

import functools
import importlib

from asz_collector.core.otlp_rules import OtlpRules
from asz_collector.dialects.base import Dialect

# They are imported by name, so that a command loads only the dialects that it needs.
MODULES = {
    "atif": "atif",
    "claude-code": "claude_code",
    "codex": "codex",
    "copilot": "copilot",
    "cursor": "cursor",
    "gemini": "gemini",
    "hermes": "hermes",
    "opencode": "opencode",
    "pi": "pi",
    "session-data": "session_data",
    "vscode": "vscode",
}
# One dialect reads all that come over OTLP. An adapter may also write Records under the names of the first group.
OPEN_TO_RECORDS = ("otel", "pydantic-ai", "openai-agents", "strands", "google-adk")
# So it may under these, which adapters used before they had dialects.
SHARED_WITH_RECORDS = ("cursor", "pi", "vscode")
OVER_OTLP = (*OPEN_TO_RECORDS, "langgraph", "otlp")


@functools.lru_cache(maxsize=256)
def dialect_for(runtime: str, rules: OtlpRules | None = None) -> Dialect:
    """Returns a runtime's dialect. A runtime with no dialect of its own is assumed to write Records."""
    if runtime in OVER_OTLP:
        from asz_collector.dialects.otel.dialect import OtelDialect

        return OtelDialect(rules or OtlpRules())
    dialect: Dialect = importlib.import_module(f"{__name__}.{MODULES.get(runtime, 'session_data')}").DIALECT
    return dialect
