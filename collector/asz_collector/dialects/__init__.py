"""One module or package a runtime, each with a `DIALECT`."""

import functools
import importlib

from asz_collector.core.otlp_rules import OtlpRules
from asz_collector.dialects.base import Dialect

# By name, so that a command loads only the dialects of the runtimes that it meets.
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
    """A runtime with no dialect of its own is taken to write Records."""
    if runtime in OVER_OTLP:
        from asz_collector.dialects.otel.dialect import OtelDialect

        return OtelDialect(rules or OtlpRules())
    dialect: Dialect = importlib.import_module(f"{__name__}.{MODULES.get(runtime, 'session_data')}").DIALECT
    return dialect
