"""Lists the runtimes that asz knows, and which dialect reads each."""

# The dialects are imported by name, so that a command loads only the dialects that it needs.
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
# One dialect reads all runtimes that report over OTLP. An adapter may also write Records under these names.
OPEN_TO_RECORDS = ("otel", "pydantic-ai", "openai-agents", "strands", "google-adk")
# An adapter may write Records under these names too, as some did before these runtimes had dialects.
SHARED_WITH_RECORDS = ("cursor", "pi", "vscode")
OVER_OTLP = (*OPEN_TO_RECORDS, "langgraph", "otlp")


def accepts_records(runtime: str) -> bool:
    """Says whether an adapter may write Records under this runtime's name."""
    if runtime in OPEN_TO_RECORDS or runtime in SHARED_WITH_RECORDS:
        return True
    return runtime not in OVER_OTLP and MODULES.get(runtime, "session_data") == "session_data"
