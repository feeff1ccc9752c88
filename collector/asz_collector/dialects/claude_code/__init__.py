"""Claude Code's files, from version 1.0 on, and its own telemetry. docs/claude-code.md has the rules."""

from asz_collector.core.sources import SessionName
from asz_collector.dialects.base import Dialect, SessionReader
from asz_collector.dialects.claude_code import content, sources
from asz_collector.dialects.claude_code.reader import Reader


class ClaudeCode:
    route = staticmethod(sources.route)
    content = staticmethod(content.content)

    def reader(self, session: SessionName) -> SessionReader:
        return Reader(session)


DIALECT: Dialect = ClaudeCode()
