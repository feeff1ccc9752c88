"""One module or package a runtime, each with a `DIALECT`."""

import functools
import importlib

from asz_collector.dialects.base import Dialect

# By name, so that a command loads only the dialects of the runtimes that it meets.
MODULES = {
    "claude-code": "claude_code",
    "codex": "codex",
    "copilot": "copilot",
    "gemini": "gemini",
    "hermes": "hermes",
    "langgraph": "langgraph",
    "opencode": "opencode",
    "otlp": "otlp",
    "session-data": "session_data",
}


@functools.lru_cache(maxsize=256)
def dialect_for(runtime: str) -> Dialect:
    """A runtime with no dialect of its own is taken to write Records."""
    dialect: Dialect = importlib.import_module(f"{__name__}.{MODULES.get(runtime, 'session_data')}").DIALECT
    return dialect
