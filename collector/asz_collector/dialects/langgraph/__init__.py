"""LangGraph and LangChain applications, as any of four OpenTelemetry instrumentations describes them.

A span becomes an Operation (`operations`), the operations of a trace become Invocations (`invocations`), and those
become Records (`transcript`, `dialogue`). Only `instrumentations` knows the names of attributes, and only `messages`
the shapes of LangChain's JSON.
"""

from collections.abc import Iterable

from asz_collector.core.sources import SessionName, Source, Unit
from asz_collector.dialects.base import Content, Dialect, Filing, SessionReader
from asz_collector.dialects.langgraph.content import content_of
from asz_collector.dialects.langgraph.reader import ThreadReader
from asz_collector.dialects.telemetry import span_of

RUNTIME = "langgraph"


class LangGraphDialect:
    def route(self, source: Source, current: frozenset[SessionName], units: Iterable[Unit]) -> Filing:
        """Traces are routed by the `otlp` dialect. A source that names this runtime itself is a session of its own."""
        return Filing(frozenset({SessionName(RUNTIME, source.name)}))

    def reader(self, session: SessionName) -> SessionReader:
        return ThreadReader(session.id)

    def content(self, source: Source, unit: Unit, part: str) -> Content:
        span = span_of(unit)
        return content_of(span, part) if span else Content()


DIALECT: Dialect = LangGraphDialect()
