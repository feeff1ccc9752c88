"""Claude Code's files, from version 1.0 on, and its own telemetry. docs/claude-code.md has the rules."""

from asz_collector.core.sources import SessionName
from asz_collector.dialects.base import Dialect, SessionReader
from asz_collector.dialects.claude_code import content, originals, sources
from asz_collector.dialects.claude_code.reader import Reader


class ClaudeCode:
    route = staticmethod(sources.route)
    content = staticmethod(content.content)
    recorded_edits = staticmethod(originals.recorded_edits)

    def reader(self, session: SessionName) -> SessionReader:
        return Reader(session)


DIALECT: Dialect = ClaudeCode()
